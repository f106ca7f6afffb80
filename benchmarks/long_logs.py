"""logcat2json on a gigabyte: of other apps' lines, and of nothing but the DSP's."""

import sys
import tempfile
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks import builds, hexagon_apps

HEADING = ("lines that are the DSP's", "size", "time", "memory")
_SIZE = 10**9
_PREFIX = b"03-01 10:00:00.123  4321  4321 I halide  : "
_NOISE = b"03-01 10:00:00.123   900   901 D WifiService: scan of 14 networks took 1208 ms\n"


def _endless(log: str) -> Iterator[bytes]:
    """A real log, which goes on sending its figures under ever higher numbers."""
    lines = [line.split(":")[:-1] for line in log.splitlines() if line.startswith("IHX1:")]
    last = [line for line in lines if line[3] in "Ss" and line[5] == lines[-1][5]]
    sequence = count()
    for again in count():
        for mark, name, _, kind, pipeline, number, index, piece in last if again else lines:
            fields = (f"{next(sequence):x}", kind, pipeline, f"{int(number, 16) + again:x}")
            body = ":".join((mark, name, *fields, index, piece)).encode()
            yield b"%s%s:%08x\n" % (_PREFIX, body, zlib.crc32(body))


def rows() -> Iterator[list[str]]:
    log, _ = hexagon_apps.run(builds.OURS, "camera_pipe", "whole program", 1)
    for share, others in (("1%", 99), ("all", 0)):
        with tempfile.NamedTemporaryFile() as file:
            lines = _endless(log)
            while file.tell() < _SIZE:
                file.write(next(lines) + _NOISE * others)
            file.flush()
            with builds.Job(builds.PLAIN, Path(sys.prefix, "bin/logcat2json"), [file.name]) as run:
                if '"processed"' not in run.output or "damaged" in run.output:
                    raise SystemExit("logcat2json misread the log")
                yield [share, "1 GB", f"{run.seconds:.1f} s", f"{run.peak_bytes / 1e6:.0f} MB"]

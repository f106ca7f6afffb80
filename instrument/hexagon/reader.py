"""The reader of logs."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

from instrument.cortex_m.profiles import FirmwareReader
from instrument.errors import InstrumentError
from instrument.hexagon.lines import FIRMWARE, Log
from instrument.hexagon.profiles import profile_of
from instrument.profile.model import Profile
from instrument.readers.interface import Reading
from instrument.views.text import byte_size

_CHUNK = 2 << 20
_PATIENCE = 0.5  # seconds between signs of progress


def read_into(
    log: Log, stream: BufferedIOBase, on_progress: Callable[[], object] | None = None
) -> None:
    """To the end of a file or a live pipe, with progress on a terminal."""
    size, start = os.fstat(stream.fileno()).st_size, log.size
    shown_at = started_at = time.monotonic()
    try:
        while chunk := stream.read1(_CHUNK):
            log.feed(chunk)
            if on_progress:
                on_progress()
            if sys.stderr.isatty() and time.monotonic() > shown_at + _PATIENCE:
                shown_at = time.monotonic()
                done = byte_size(log.size - start) + (f" of {byte_size(size)}" if size else "")
                sys.stderr.write(
                    f"\r\033[Kinstrument: read {done}, {log.lines:,} lines of the DSP's"
                )
    finally:
        log.feed(b"")
        if shown_at != started_at:
            sys.stderr.write("\r\033[K")


def read_logs(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """As one log, because a run may go on from one file into the next."""
    log = Log()
    for path in paths:
        with path.open("rb") as stream:
            read_into(log, stream)
    try:
        firmware = FirmwareReader(reading, paths[0])
        profile = profile_of(log, str(paths[0]), reading.options.get("dsp_frequency"), firmware)
    except InstrumentError as error:
        reading.failures[paths[0]] = error
        return
    if any(FIRMWARE in stream.pipelines for stream in log.streams.values()):
        from instrument.cortex_m.dumps import with_dumps
        from instrument.executorch.serial import dumps_in

        dumps = (dump for path in paths for dump in dumps_in(path.read_bytes()))
        profile = with_dumps(profile, dumps, paths[0], reading)
    yield profile

"""Reads the files that come from firmware. Each may hold call trees, ETDumps or both."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.log_reading import read_logs
from instrument.formats.reader import LogDevice, Reading
from instrument.modules.etdump.base64_dumps import dumps_in_log
from instrument.platforms.cortex_m.etdumps import dumps_in_memory, has_trailer, with_dumps
from instrument.platforms.cortex_m.reading import FirmwareReader
from instrument.platforms.cortex_m.state import parse_memory
from instrument.profile.model import Profile

# A line of a board's snapshot has zeros where a DSP's names a pipeline: see formats/device_log.py.
_SNAPSHOT_LINE = re.compile(rb"IHX1:\w+:\w+:[Ss]:0{8}:")
_DUMP_LINE_START = b"ETDump: "


def read_saved_memory(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """Reads what GDB's `instrument-save` wrote: the runtime's state, and then any ETDumps."""
    for path in paths:
        data = path.read_bytes()
        try:
            state = parse_memory(data)
        except ValueError as error:
            cause = f"{path} cannot be read, because {error}"
            reading.failures[path] = InstrumentError(cause, "save it again with instrument-save")
            continue
        profile = Profile()
        FirmwareReader(reading, path).add_state(profile, state, run=path.name)
        yield with_dumps(profile, dumps_in_memory(data[state.size :]), path, reading)


def _log_text(path: Path) -> bytes:
    return path.read_bytes().replace(b"\0", b"")  # which leaves the ASCII of a UTF-16 log


def is_firmware_log(path: Path) -> bool:
    """Says whether a log that has ETDumps in it was printed by our runtime on a board."""
    text = _log_text(path)
    if _SNAPSHOT_LINE.search(text):
        return True
    return _DUMP_LINE_START in text and any(map(has_trailer, dumps_in_log(text)))


def with_logged_dumps(profile: Profile, paths: Sequence[Path], reading: Reading) -> Profile:
    """Returns the profile with the ETDumps that the files of one log have."""
    dumps: list[bytes] = []
    for path in paths:
        dumps += dumps_in_log(path.read_bytes())
    return with_dumps(profile, dumps, paths[0], reading)


def read_logs_with_dumps(
    paths: Sequence[Path], reading: Reading, device: LogDevice
) -> Iterator[Profile]:
    """Reads logs that have a board's ETDumps, and perhaps the records of its functions too."""
    with_functions = []
    for path in paths:
        if _SNAPSHOT_LINE.search(_log_text(path)):
            with_functions.append(path)
        else:
            yield with_logged_dumps(Profile(), [path], reading)
    if with_functions:
        yield from read_logs(with_functions, reading, [device])  # which adds their dumps too

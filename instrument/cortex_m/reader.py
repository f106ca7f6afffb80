"""The reader of what GDB's `instrument-save` wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.errors import InstrumentError
from instrument.readers.interface import Reader, Reading

if TYPE_CHECKING:
    from instrument.profile.model import Profile


def _read(paths: Sequence[Path], reading: Reading) -> Iterator["Profile"]:
    from instrument.cortex_m.dumps import dumps_in_memory, with_dumps
    from instrument.cortex_m.profiles import FirmwareReader
    from instrument.cortex_m.state import parse_memory
    from instrument.profile.model import Profile

    for path in paths:
        data, profile = path.read_bytes(), Profile()
        try:
            state = parse_memory(data)
        except ValueError as error:
            reading.failures[path] = InstrumentError(
                f"{path} cannot be read, because {error}; save it again with instrument-save"
            )
            continue
        FirmwareReader(reading, path).add(profile, state, path.name)
        yield with_dumps(profile, dumps_in_memory(data[state.size :]), path, reading)


SAVED = Reader("Cortex-M memory", lambda head: head.startswith(b"ICM1"), _read)

"""The readers of firmware's records: its serial log, and what GDB's `instrument-save` wrote."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.base.errors import InstrumentError
from instrument.formats.reader import LogDevice, Reader, Reading, StreamDecoder
from instrument.modules.etdump import MARKS as ETDUMP_MARKS
from instrument.platforms.cortex_m.settings import CPU_FREQUENCY

if TYPE_CHECKING:
    from instrument.formats.device_log import Stream
    from instrument.profile.model import Profile


def _read(paths: Sequence[Path], reading: Reading) -> Iterator["Profile"]:
    from instrument.platforms.cortex_m.dumps import dumps_in_memory, with_dumps
    from instrument.platforms.cortex_m.profiles import FirmwareReader
    from instrument.platforms.cortex_m.state import parse_memory
    from instrument.profile.model import Profile

    for path in paths:
        data, profile = path.read_bytes(), Profile()
        try:
            state = parse_memory(data)
        except ValueError as error:
            reading.failures[path] = InstrumentError(
                f"{path} cannot be read, because {error}", "save it again with instrument-save"
            )
            continue
        FirmwareReader(reading, path).add(profile, state, path.name)
        yield with_dumps(profile, dumps_in_memory(data[state.size :]), path, reading)


class _FirmwareLog(LogDevice):
    noun = "board"
    options = (CPU_FREQUENCY,)
    advice_on_no_records = (
        "(for Cortex-M firmware, `instrument explain` says how its records leave)"
    )

    def printed(self, stream: "Stream") -> bool:
        return stream.is_from_firmware

    def decoder(self, reading: Reading, log: Path) -> StreamDecoder:
        from instrument.platforms.cortex_m.profiles import FirmwareReader

        return FirmwareReader(reading, log).add_stream

    def add_other_records(
        self, profile: "Profile", paths: Sequence[Path], reading: Reading
    ) -> "Profile":
        from instrument.modules.etdump.serial import dumps_in
        from instrument.platforms.cortex_m.dumps import with_dumps

        dumps: list[bytes] = []
        for path in paths:
            dumps += dumps_in(path.read_bytes())
        return with_dumps(profile, dumps, paths[0], reading)


def _is_firmware_log(path: Path) -> bool:
    from instrument.platforms.cortex_m.dumps import is_firmware_log

    return is_firmware_log(path)


def _read_logs_with_dumps(paths: Sequence[Path], reading: Reading) -> Iterator["Profile"]:
    from instrument.platforms.cortex_m.dumps import read_firmware_logs

    return read_firmware_logs(paths, reading, FIRMWARE_LOG)


SAVED = Reader("Cortex-M memory", lambda head: head.startswith(b"ICM1"), _read)
FIRMWARE_LOG = _FirmwareLog()
# A board's ETDumps have its clock and its method names after them, which only this reader knows.
LOG_WITH_DUMPS = Reader(
    "Cortex-M log",
    recognises=lambda head: False,
    read=_read_logs_with_dumps,
    marks=ETDUMP_MARKS,
    confirms=_is_firmware_log,
)

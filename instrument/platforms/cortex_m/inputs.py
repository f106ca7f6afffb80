"""Declares the inputs that come from firmware: its serial log, and the memory that GDB saved.

Every command loads this file, so the work is in files.py, which is imported only when it is needed.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.formats.reader import LogDevice, Reader
from instrument.modules.etdump.dump_header import BASE64_MARKS
from instrument.platforms.cortex_m.settings import CPU_FREQUENCY

if TYPE_CHECKING:
    from instrument.formats.device_log import Stream
    from instrument.formats.reader import Reading, StreamDecoder
    from instrument.profile.model import Profile

MAGIC = b"ICM1"  # how the runtime's state starts


class _FirmwareLog(LogDevice):
    """Tells the reader of logs how to decode a board's lines."""

    noun = "board"
    options = (CPU_FREQUENCY,)
    advice_on_no_records = (
        "(for Cortex-M firmware, `instrument explain` says how its records leave)"
    )

    def printed(self, stream: Stream) -> bool:
        return stream.is_from_firmware

    def decoder(self, reading: Reading, log: Path) -> StreamDecoder:
        from instrument.platforms.cortex_m.reading import FirmwareReader

        return FirmwareReader(reading, log).add_stream

    def add_other_records(
        self, profile: Profile, paths: Sequence[Path], reading: Reading
    ) -> Profile:
        from instrument.platforms.cortex_m.files import with_logged_dumps

        return with_logged_dumps(profile, paths, reading)


def _read_saved_memory(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    from instrument.platforms.cortex_m.files import read_saved_memory

    return read_saved_memory(paths, reading)


def _is_firmware_log(path: Path) -> bool:
    from instrument.platforms.cortex_m.files import is_firmware_log

    return is_firmware_log(path)


def _read_logs_with_dumps(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    from instrument.platforms.cortex_m.files import read_logs_with_dumps

    return read_logs_with_dumps(paths, reading, FIRMWARE_LOG)


FIRMWARE_LOG = _FirmwareLog()
SAVED_MEMORY = Reader(
    "Cortex-M memory", recognises=lambda head: head.startswith(MAGIC), read=_read_saved_memory
)
# The etdump module could read these logs too, but only this reader knows the dumps' trailers.
LOG_WITH_DUMPS = Reader(
    "Cortex-M log",
    recognises=lambda head: False,
    read=_read_logs_with_dumps,
    marks=tuple(BASE64_MARKS),
    confirms=_is_firmware_log,
)

"""The ETDumps that a board printed or kept: one for each run, from runtime_modules/etdump/board."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.log_reading import read_logs
from instrument.formats.reader import LogDevice, Reading
from instrument.modules.etdump.dump_reader import methods_of, profile_of_dump
from instrument.modules.etdump.dumps import stated_size
from instrument.modules.etdump.events import Method
from instrument.modules.etdump.serial import dumps_in
from instrument.modules.etdump.settings import Unit
from instrument.platforms.cortex_m.profiles import unit_of
from instrument.platforms.cortex_m.settings import CPU_FREQUENCY
from instrument.profile.merge import merge
from instrument.profile.model import Profile

_TRAILER = struct.Struct("<8sII32s")
_MARK = b"ICM1DUMP"
_FIRMWARE_LINE = re.compile(rb"IHX1:\w+:\w+:[Ss]:0{8}:")


def is_a_boards(dump: bytes) -> bool:
    return dump[-_TRAILER.size :].startswith(_MARK)


def dumps_in_memory(data: bytes) -> list[bytes]:
    """Oldest first."""
    found = []
    while data:
        size = stated_size(data) or len(data)
        found.append(data[:size])
        data = data[size:]
    return found[::-1]


def _add_run(into: Method, run: Method) -> None:
    for event, more in zip(into.events, run.events, strict=True):
        event.values = [*event.values, *more.values]
        event.runs, event.total = event.runs + more.runs, event.total + more.total
        event.least, event.most = min(event.least, more.least), max(event.most, more.most)


def _profiles(dumps: Iterable[bytes], path: Path, reading: Reading) -> Iterator[Profile]:
    by_unit: dict[Unit, dict[object, Method]] = {}
    for dump in dumps:
        try:
            methods = methods_of(dump, f"an ETDump in {path}")
        except InstrumentError as error:
            yield Profile(complete=False, warnings=[str(error)])
            continue
        if not is_a_boards(dump):
            yield profile_of_dump(methods, path, reading)
            continue
        _, hertz, clock, name = _TRAILER.unpack(dump[-_TRAILER.size :])
        unit = Unit(*unit_of(clock, reading.options.get(CPU_FREQUENCY.name) or hertz))
        for run in methods:
            run.name, run.is_named = name.partition(b"\0")[0].decode(errors="replace"), True
            key = run.name, *((event.place, event.name) for event in run.events)
            if (known := by_unit.setdefault(unit, {}).setdefault(key, run)) is not run:
                _add_run(known, run)
    for unit, runs in by_unit.items():
        with_unit = replace(reading, options={**reading.options, "time_unit": unit})
        yield profile_of_dump([*runs.values()], path, with_unit)


def with_dumps(profile: Profile, dumps: Iterable[bytes], path: Path, reading: Reading) -> Profile:
    """The firmware's functions, and its ETDumps, under the lists that it was built with."""
    return merge([*_profiles(dumps, path, reading), profile])


def _log_text(path: Path) -> bytes:
    return path.read_bytes().replace(b"\0", b"")  # which leaves the ASCII of any UTF-16


def is_firmware_log(path: Path) -> bool:
    """Says whether a log that has ETDumps in it was printed by our runtime on a board."""
    text = _log_text(path)
    if _FIRMWARE_LINE.search(text):
        return True
    return b"ETDump: " in text and any(map(is_a_boards, dumps_in(text)))


def read_firmware_logs(
    paths: Sequence[Path], reading: Reading, device: LogDevice
) -> Iterator[Profile]:
    """Reads logs that have a board's ETDumps, and perhaps the records of its functions too."""
    with_functions = []
    for path in paths:
        text = _log_text(path)
        if _FIRMWARE_LINE.search(text):
            with_functions.append(path)
        else:
            yield with_dumps(Profile(), dumps_in(text), path, reading)
    if with_functions:
        yield from read_logs(with_functions, reading, [device])

"""The ETDumps that a board printed or kept: one for each run, from runtime_modules/etdump/board."""

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from instrument.cortex_m.profiles import unit_of
from instrument.cortex_m.settings import CPU_FREQUENCY
from instrument.errors import InstrumentError
from instrument.executorch.dumps import start_of, stated_size
from instrument.executorch.events import Method
from instrument.executorch.options import Unit
from instrument.executorch.reader import methods_of, profile_of_dump, read_dumps
from instrument.executorch.serial import dumps_in
from instrument.hexagon.reader import read_logs
from instrument.profile.merge import merge
from instrument.profile.model import Profile
from instrument.readers.interface import Reading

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


def read_any_dumps(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """A file has only one reader, but a board's log may hold its functions' records too."""
    logs, others = [], []
    for path in paths:
        with path.open("rb") as stream:
            head = stream.read(12)
            text = b"" if start_of(head) is not None else (head + stream.read()).replace(b"\0", b"")
        if _FIRMWARE_LINE.search(text):
            logs.append(path)
        elif b"ETDump: " in text and any(map(is_a_boards, dumps_in(text))):
            yield with_dumps(Profile(), dumps_in(text), path, reading)
        else:
            others.append(path)
    yield from read_dumps(others, reading)
    yield from read_logs(logs, reading) if logs else ()

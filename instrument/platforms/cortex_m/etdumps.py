"""Reads the ETDumps that the board's ExecuTorch tracer printed, or kept in memory.

runtime_modules/etdump/board writes one dump for each run of a method. Each is a standard ETDump,
followed by a trailer with what that has no field for: the method's name, and the clock.
"""

import struct
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from instrument.base.errors import InstrumentError
from instrument.formats.reader import Reading
from instrument.modules.etdump.dump_header import stated_size
from instrument.modules.etdump.dump_reader import methods_of, profile_of_dump
from instrument.modules.etdump.events import Method
from instrument.modules.etdump.settings import TIME_UNIT, Unit
from instrument.platforms.cortex_m.settings import CPU_FREQUENCY
from instrument.platforms.cortex_m.state import unit_of
from instrument.profile.merge import merge
from instrument.profile.model import Profile

_TRAILER = struct.Struct("<8sII32s")
_TRAILER_MARK = b"ICM1DUMP"


class _Trailer(NamedTuple):
    hertz: int  # 0 if the build did not say
    clock: int
    method_name: str


def has_trailer(dump: bytes) -> bool:
    """Says whether an ETDump was written by our tracer on a board."""
    return dump[-_TRAILER.size :].startswith(_TRAILER_MARK)


def _parse_trailer(dump: bytes) -> _Trailer:
    _, hertz, clock, padded_name = _TRAILER.unpack(dump[-_TRAILER.size :])
    return _Trailer(hertz, clock, padded_name.partition(b"\0")[0].decode(errors="replace"))


def dumps_in_memory(data: bytes) -> list[bytes]:
    """Splits the tracer's buffer, which has the latest dump first. Returns the oldest first."""
    dumps = []
    while data:
        size = stated_size(data) or len(data)
        dumps.append(data[:size])
        data = data[size:]
    dumps.reverse()
    return dumps


def _add_run(total: Method, run: Method) -> None:
    for event, more in zip(total.events, run.events, strict=True):
        event.durations = [*event.durations, *more.durations]
        event.runs += more.runs
        event.total += more.total
        event.shortest = min(event.shortest, more.shortest)
        event.longest = max(event.longest, more.longest)


def _combine_runs(runs: Sequence[Method]) -> list[Method]:
    """Returns one method for all the runs that have the same name and the same events."""
    combined: dict[object, Method] = {}
    for run in runs:
        key = (run.name, tuple((event.place, event.name) for event in run.events))
        if key in combined:
            _add_run(combined[key], run)
        else:
            combined[key] = run
    return list(combined.values())


def _profiles(dumps: Iterable[bytes], path: Path, reading: Reading) -> list[Profile]:
    profiles = []
    runs_by_unit: dict[Unit, list[Method]] = {}
    for dump in dumps:
        try:
            methods = methods_of(dump, f"an ETDump in {path}")
        except InstrumentError as error:
            profiles.append(Profile(complete=False, warnings=[str(error)]))
            continue
        if not has_trailer(dump):  # the program printed it from a tracer of its own
            profiles.append(profile_of_dump(methods, path, reading))
            continue
        trailer = _parse_trailer(dump)
        unit = unit_of(trailer.clock, reading.options.get(CPU_FREQUENCY.name) or trailer.hertz)
        for method in methods:
            method.name = trailer.method_name
            method.is_named = True
            runs_by_unit.setdefault(unit, []).append(method)
    for unit, runs in runs_by_unit.items():
        reading_with_unit = replace(reading, options={**reading.options, TIME_UNIT.name: unit})
        profiles.append(profile_of_dump(_combine_runs(runs), path, reading_with_unit))
    return profiles


def with_dumps(profile: Profile, dumps: Iterable[bytes], path: Path, reading: Reading) -> Profile:
    """Merges ETDumps with the profile of the firmware's functions, whose lists apply to both."""
    return merge([*_profiles(dumps, path, reading), profile])

"""Finds the files that match a recorded build id, and names the addresses in them."""

import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from instrument.profile.names import inline_mark
from instrument.symbols.elf import Binary, functions_at, may_have_runtime, read_binary
from instrument.symbols.tools import demangle, inlined_calls, source_lines

SYSTEM_DEBUG_FOLDER = Path("/usr/lib/debug")
_CLOSEST_PROBES = 2  # bytes apart
_MOST_PROBES = 50_000  # in one binary


class Fate(Enum):
    FOUND = "found"
    REBUILT = "was rebuilt since the run"
    MISSING = "is gone since the run"


class Symbol(NamedTuple):
    name: str
    linkage_name: str = ""
    file: str | None = None
    line: int | None = None
    inlined: tuple[str, ...] = ()


@dataclass
class Resolved:
    fate: Fate
    symbols: dict[int, Symbol] = field(default_factory=dict)
    has_symbols: bool = False
    has_lines: bool = False
    binary: Binary | None = None  # the one that ran


def _candidates(
    path: Path, build_id: str, link: str | None, folders: Sequence[Path]
) -> Iterator[Path]:
    yield from (folder / path.relative_to("/") for folder in folders)
    names = [path.name, f"{path.name}.debug", *([link] if link else [])]
    for folder in (*folders, SYSTEM_DEBUG_FOLDER):
        yield folder / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    for folder in (
        path.parent,
        path.parent / ".debug",
        Path(f"{SYSTEM_DEBUG_FOLDER}{path.parent}"),
    ):
        yield from (folder / name for name in names[1:])
    for folder in folders:
        for above, _, files in os.walk(folder):
            yield from (Path(above, name) for name in names if name in files)


@cache
def _profiled_under(folder: Path) -> list[Binary]:
    """Whatever their names. A folder may be a whole sysroot, so few of its files are parsed."""
    paths = (Path(above, name) for above, _, names in os.walk(folder) for name in names)
    return [binary for path in paths if may_have_runtime(path) and (binary := read_binary(path))]


def _unidentified(path: Path, ran_at: float, folders: Sequence[Path]) -> list[Binary]:
    """Without a build id, only its place and its age speak for a file."""
    for place in (*(folder / path.relative_to("/") for folder in folders), path):
        binary = read_binary(place)
        if binary and not binary.build_id and (place != path or place.stat().st_mtime <= ran_at):
            return [binary]
    return []


def _matching_files(
    path: Path, build_id: str, ran_at: float, folders: Sequence[Path]
) -> tuple[Fate, list[Binary]]:
    """The binary that ran, and its debug file if it is stripped."""
    binary = read_binary(path)
    if build_id:
        found = [binary] if binary and binary.build_id.startswith(build_id) else []
    else:
        found = _unidentified(path, ran_at, folders)
    others = _candidates(path, build_id, binary.debug_link if found and binary else None, folders)
    while build_id and not any(file.has_lines for file in found) and (other := next(others, None)):
        if (file := read_binary(other)) and file.build_id.startswith(build_id):
            found.append(file)
    if build_id and not any(file.has_lines for file in found):
        profiled = (file for folder in folders for file in _profiled_under(folder))
        found += (file for file in profiled if file.build_id.startswith(build_id))
    return Fate.FOUND if found else Fate.REBUILT if binary else Fate.MISSING, found


def _inlined(path: Path, functions: dict[int, int]) -> dict[int, tuple[str, ...]]:
    """Probes the code between each start and end, more thinly the more there is of it."""
    size = sum(end - start for start, end in functions.items())
    step = max(_CLOSEST_PROBES, size // _MOST_PROBES)
    owners = {at: start for start, end in functions.items() for at in range(start, end, step)}
    found: dict[int, set[tuple[str, str]]] = {}
    for address, calls in inlined_calls(path, set(owners)).items():
        found.setdefault(owners[address], set()).update(calls)
    every = {call for calls in found.values() for call in calls}
    readable = demangle(name for name, _ in every)
    marks = {(name, file): inline_mark(readable.get(name, name), file) for name, file in every}
    return {start: tuple(sorted({marks[call] for call in calls})) for start, calls in found.items()}


def resolve(
    path: Path,
    build_id: str,
    ran_at: float,
    addresses: set[int],
    folders: Sequence[Path] = (),
    looked_into: Collection[int] = (),
) -> Resolved:
    """An address that no matching file names is left out: a name is never a guess.

    The functions at `looked_into` also get the names of those that were inlined into them.
    """
    fate, files = _matching_files(path, build_id, ran_at, folders)
    if not files:
        return Resolved(fate)
    best = max(files, key=lambda file: (file.has_symbols, file.has_lines))
    with ThreadPoolExecutor() as pool:  # the work is in other programs
        finding = pool.submit(source_lines, best.path, addresses if best.has_lines else set())
        functions = functions_at(best.path, addresses)
        ends = {start: functions[start][1] for start in looked_into if start in functions}
        probing = pool.submit(_inlined, best.path, ends if best.has_lines else {})
        readable = demangle(name for name, _ in functions.values())
    lines, inlined = finding.result(), probing.result()
    symbols = {}
    for at, (name, _) in functions.items():
        file, line = lines.get(at, (None, None))
        symbols[at] = Symbol(readable.get(name, name), name, file, line, inlined.get(at, ()))
    for stubs in best.stubs:
        symbols |= {address: Symbol("[plt]") for address in addresses if address in stubs}
    return Resolved(fate, symbols, best.has_symbols, bool(lines), files[0])

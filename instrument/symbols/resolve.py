"""Finds the files that match a recorded build id, and names the addresses in them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from instrument.symbols.elf import Binary, function_names, read_binary
from instrument.symbols.tools import demangle, source_lines

SYSTEM_DEBUG_FOLDER = Path("/usr/lib/debug")


class Fate(Enum):
    FOUND = "found"
    REBUILT = "was rebuilt since the run"
    MISSING = "is gone since the run"


@dataclass(frozen=True)
class Symbol:
    name: str
    linkage_name: str = ""
    file: str | None = None
    line: int | None = None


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


def _matching_files(
    path: Path, build_id: str, ran_at: float, folders: Sequence[Path]
) -> tuple[Fate, list[Binary]]:
    """The binary that ran, and its debug file if it is stripped."""
    binary = read_binary(path)
    found = []
    if binary and (
        binary.build_id.startswith(build_id) if build_id else path.stat().st_mtime <= ran_at
    ):
        found.append(binary)
    others = _candidates(path, build_id, binary.debug_link if found and binary else None, folders)
    while build_id and not any(file.has_lines for file in found) and (other := next(others, None)):
        if (file := read_binary(other)) and file.build_id.startswith(build_id):
            found.append(file)
    return Fate.FOUND if found else Fate.REBUILT if binary else Fate.MISSING, found


def resolve(
    path: Path, build_id: str, ran_at: float, addresses: set[int], folders: Sequence[Path] = ()
) -> Resolved:
    """An address that no matching file names is left out: a name is never a guess."""
    fate, files = _matching_files(path, build_id, ran_at, folders)
    if not files:
        return Resolved(fate)
    best = max(files, key=lambda file: (file.has_symbols, file.has_lines))
    names = function_names(best.path, addresses)
    readable = demangle(names.values())
    lines = source_lines(best.path, set(names)) if best.has_lines and names else {}
    symbols = {
        address: Symbol(readable.get(name, name), name, *lines.get(address, (None, None)))
        for address, name in names.items()
    }
    for address in addresses:
        if any(address in stubs for stubs in best.stubs):
            symbols[address] = Symbol("[plt]")
    return Resolved(fate, symbols, best.has_symbols, bool(lines), files[0])

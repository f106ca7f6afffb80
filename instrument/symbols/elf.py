"""Notes, symbols and debug links of an ELF file."""

import json
import struct
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

_NOTE_OWNER = "instrument"  # runtime_modules/core/note.c
_FUNCTION_TYPES = (2, 10)  # STT_FUNC, STT_GNU_IFUNC
_LOCAL = 0
_NOTES_WITHIN = 4096


@dataclass(frozen=True)
class Binary:
    path: Path
    build_id: str
    has_symbols: bool
    has_lines: bool
    debug_link: str | None
    stubs: tuple[range, ...]  # the procedure linkage tables
    runtime: dict[str, Any] | None  # what our note says, if it has one


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield ELFFile(stream)


def read_binary(path: Path) -> Binary | None:
    """None if there is no readable ELF file at `path`."""
    try:
        if not path.is_file():
            return None
        with _opened(path) as elf:
            return _describe(path, elf)
    except (OSError, ELFError, ValueError):
        return None


def may_have_runtime(path: Path) -> bool:
    """A quick look. Linkers put the notes at the start of a program or library."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(_NOTES_WITHIN)
    except OSError:
        return False
    return head.startswith(b"\x7fELF") and _NOTE_OWNER.encode() + b"\0" in head


def read_notes(elf: Any) -> tuple[str, dict[str, Any] | None]:
    """The build id, and what our note says. A file may have lost its section headers."""
    holders = [*elf.iter_sections("SHT_NOTE")] or [*elf.iter_segments("PT_NOTE")]
    build_id, runtime = "", None
    for note in (note for holder in holders for note in holder.iter_notes()):
        if note["n_name"] == _NOTE_OWNER:
            runtime = json.loads(note["n_descdata"].rstrip(b"\0"))
        elif note["n_type"] == "NT_GNU_BUILD_ID" and note["n_name"] == "GNU":
            build_id = note["n_desc"]
    return build_id, runtime


def _describe(path: Path, elf: Any) -> Binary:
    sections = {section.name: section for section in elf.iter_sections()}
    build_id, runtime = read_notes(elf)
    link = sections.get(".gnu_debuglink")
    return Binary(
        path,
        build_id,
        has_symbols=".symtab" in sections,
        has_lines=".debug_line" in sections or ".zdebug_line" in sections,
        debug_link=link.data().partition(b"\0")[0].decode(errors="replace") if link else None,
        stubs=tuple(
            range(section["sh_addr"], section["sh_addr"] + section["sh_size"])
            for name, section in sections.items()
            if name.startswith((".plt", ".iplt"))
        ),
        runtime=runtime,
    )


def _function_symbols(elf: Any) -> Iterator[tuple[int, int, bool, bytes]]:
    """(address, size, is local, name). The table is unpacked whole: pyelftools is slow by entry."""
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    if table is None or table["sh_type"] == "SHT_NOBITS":
        return
    names = elf.get_section(table["sh_link"]).data()
    order = "<" if elf.little_endian else ">"
    if elf.elfclass == 64:
        entries = struct.iter_unpack(order + "IBxHQQ", table.data())
    else:
        unpacked = struct.iter_unpack(order + "IIIBxH", table.data())
        entries = ((name, info, index, at, size) for name, at, size, info, index in unpacked)
    for name, info, section, address, size in entries:
        if info & 0xF in _FUNCTION_TYPES and section:
            yield (
                address,
                size,
                info >> 4 == _LOCAL,
                names[name : names.index(0, name)].partition(b"@")[0],
            )


def addresses_of(elf: Any, names: set[bytes]) -> dict[bytes, int]:
    return {name: address for address, *_, name in _function_symbols(elf) if name in names}


def defined_functions(path: Path) -> set[bytes]:
    with _opened(path) as elf:
        return {name for *_, name in _function_symbols(elf)}


def functions_at(path: Path, addresses: set[int]) -> dict[int, tuple[str, int]]:
    """The linkage name and the end of the function around each address, where the file has one."""
    symbols: dict[int, tuple[int, bool, bytes]] = {}
    with _opened(path) as elf:
        for start, size, is_local, name in _function_symbols(elf):
            symbol = size, is_local, name
            symbols[start] = max(symbols[start], symbol, key=_rank) if start in symbols else symbol
    starts = sorted(symbols)
    found = {}
    for address in addresses:
        if index := bisect_right(starts, address):
            size, _, name = symbols[starts[index - 1]]
            end = starts[index - 1] + max(size, 1)
            if address < end:
                found[address] = name.decode(errors="replace"), end
    return found


def _rank(symbol: tuple[int, bool, bytes]) -> tuple[object, ...]:
    """Of aliases, the one that a programmer would write is last: `malloc`, not `__libc_malloc`."""
    size, is_local, name = symbol
    return size > 0, not is_local, not name.startswith(b"__"), -len(name), name

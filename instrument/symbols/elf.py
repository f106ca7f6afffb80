"""Reads the notes, the symbols and the debug link of an ELF file."""

import json
import os
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from instrument.symbols.extents import CodeSymbol, functions_among

_NOTE_OWNER = b"instrument"  # of the note that runtime_modules/core/note.c adds
_BUILD_ID_NOTE = (b"GNU", 3)  # its owner, and NT_GNU_BUILD_ID
_NOTES_WITHIN = 4096  # bytes from the start of a linked file
_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_VARIABLE_TYPES = (1,)  # STT_OBJECT
_LOCAL_BINDING = 0  # STB_LOCAL
_NO_TYPE = 0  # STT_NOTYPE
_FILE_TYPE = 4  # STT_FILE
_LOCAL_FUNCTION = 2  # the st_info of STB_LOCAL and STT_FUNC
_VISIBILITY_BITS = 3  # of st_other
# These start Arm's and RISC-V's mapping symbols, such as $x, and the assemblers' own labels.
_MARKER_PREFIXES = (b"$", b".")

# A symbol's address, size and name. A plain tuple, because there are so many.
_Symbol = tuple[int, int, bytes]


@dataclass(frozen=True)
class Binary:
    """A program, a library or a separate debug file."""

    path: Path
    build_id: str
    has_symbols: bool
    has_lines: bool
    debug_link: str | None  # the name of its separate debug file
    plt_ranges: tuple[range, ...]  # the addresses of its procedure linkage tables
    runtime: dict[str, Any] | None  # what our runtime's note says, if it has one
    shares_dwarf: bool  # dwz moved a part of its debug information to a file that others use too


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as stream:
        yield ELFFile(stream)


def read_binary(path: Path) -> Binary | None:
    """Describes the ELF file at `path`. Returns None if there is no readable one."""
    try:
        if not path.is_file():
            return None
        with _opened(path) as elf:
            return _describe(path, elf)
    except (OSError, ELFError, ValueError):
        return None


def may_have_runtime(path: Path) -> bool:
    """Takes a quick look for our runtime's note, without parsing the file."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(_NOTES_WITHIN)
    except OSError:
        return False
    return head.startswith(b"\x7fELF") and _NOTE_OWNER + b"\0" in head


def _content_of(holder: Any) -> bytes:
    """Returns the bytes of a section or a segment. Raises ELFError if the file lacks some."""
    if "sh_offset" in holder.header:
        start, size = holder["sh_offset"], holder["sh_size"]
    else:
        start, size = holder["p_offset"], holder["p_filesz"]
    if start + size > holder.stream.seek(0, os.SEEK_END):
        raise ELFError("its notes are cut off")
    holder.stream.seek(start)
    return bytes(holder.stream.read(size))


def _padded(size: int) -> int:
    return size + -size % 4


def _notes_in(data: bytes, is_little_endian: bool) -> Iterator[tuple[bytes, int, bytes]]:
    """Yields each note's owner, type and content.

    Debian 12's pyelftools goes by a note's type alone, and fails on ours, whose types GNU uses too.
    """
    header = struct.Struct("<III" if is_little_endian else ">III")
    offset = 0
    while offset + header.size <= len(data):
        owner_size, content_size, note_type = header.unpack_from(data, offset)
        owner_start = offset + header.size
        content_start = owner_start + _padded(owner_size)
        owner = data[owner_start : owner_start + owner_size].rstrip(b"\0")
        yield owner, note_type, data[content_start : content_start + content_size]
        offset = content_start + _padded(content_size)


def read_notes(elf: Any) -> tuple[str, dict[str, Any] | None]:
    """Returns a file's build id, and what our runtime's note says."""
    # A file that has lost its section headers still has its segments.
    holders = list(elf.iter_sections("SHT_NOTE")) or list(elf.iter_segments("PT_NOTE"))
    build_id = ""
    runtime = None
    for holder in holders:
        for owner, note_type, content in _notes_in(_content_of(holder), elf.little_endian):
            if owner == _NOTE_OWNER:
                runtime = json.loads(content.rstrip(b"\0"))
            elif (owner, note_type) == _BUILD_ID_NOTE:
                build_id = content.hex()
    return build_id, runtime


def _describe(path: Path, elf: Any) -> Binary:
    sections = {section.name: section for section in elf.iter_sections()}
    build_id, runtime = read_notes(elf)
    debug_link = None
    if ".gnu_debuglink" in sections:
        debug_link = sections[".gnu_debuglink"].data().partition(b"\0")[0].decode(errors="replace")
    plt_ranges = []
    for name, section in sections.items():
        if name.startswith((".plt", ".iplt")):
            plt_ranges.append(range(section["sh_addr"], section["sh_addr"] + section["sh_size"]))
    return Binary(
        path,
        build_id,
        has_symbols=".symtab" in sections,
        has_lines=".debug_line" in sections or ".zdebug_line" in sections,
        debug_link=debug_link,
        plt_ranges=tuple(plt_ranges),
        runtime=runtime,
        shares_dwarf=".gnu_debugaltlink" in sections,
    )


def _symbol_table(elf: Any) -> tuple[Iterable[tuple[int, ...]], bytes]:
    """Returns the entries and their strings. pyelftools is too slow for this.

    An entry has st_name, st_info, st_other, st_shndx, st_value and st_size.
    """
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    if table is None or table["sh_type"] == "SHT_NOBITS":
        return [], b""
    strings = elf.get_section(table["sh_link"]).data()
    order = "<" if elf.little_endian else ">"
    if elf.elfclass == 64:
        return struct.iter_unpack(order + "IBBHQQ", table.data()), strings
    entries = struct.iter_unpack(order + "IIIBBH", table.data())
    return [(name, *rest, value, size) for name, value, size, *rest in entries], strings


def _name_at(strings: bytes, offset: int) -> bytes:
    """Returns a symbol's name without its version."""
    return strings[offset : strings.index(0, offset)].partition(b"@")[0]


def _symbols(elf: Any, types: tuple[int, ...] = _FUNCTION_TYPES) -> Iterator[_Symbol]:
    """Yields each symbol of these types that the file defines."""
    entries, strings = _symbol_table(elf)
    for name_offset, info, _, section, address, size in entries:
        if info & 0xF in types and section:
            yield address, size, _name_at(strings, name_offset)


def addresses_of(elf: Any, names: set[bytes]) -> dict[bytes, int]:
    """Returns the address of each of the named functions that the file defines."""
    return {name: address for address, _, name in _symbols(elf) if name in names}


def defined_functions(path: Path) -> set[bytes]:
    """Returns the linkage names of the functions that the file defines."""
    with _opened(path) as elf:
        return {name for _, _, name in _symbols(elf)}


def _code_section_ends(elf: Any) -> dict[int, int]:
    """Returns the end of each section of code, by the section's number."""
    ends = {}
    for number, section in enumerate(elf.iter_sections()):
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
            ends[number] = section["sh_addr"] + section["sh_size"]
    return ends


def _code_symbols(elf: Any) -> Iterator[CodeSymbol]:
    """Yields the symbols that are functions, or that may be."""
    entries, _ = _symbol_table(elf)
    # Without the local functions, there is no telling where a function without a size ends.
    is_whole = any(info == _LOCAL_FUNCTION for _, info, _, _, _, _ in entries)
    entries, strings = _symbol_table(elf)
    section_ends = _code_section_ends(elf)
    were_global = False
    for name_offset, info, other, section, start, size in entries:
        kind = info & 0xF
        if kind == _FILE_TYPE:
            # GNU ld lists the symbols that it has made local under a file without a name.
            were_global = strings[name_offset] == 0
        is_typed = kind in _FUNCTION_TYPES
        if not section or not (is_typed or (kind == _NO_TYPE and section in section_ends)):
            continue
        name = _name_at(strings, name_offset)
        if not is_typed and (not name or name.startswith(_MARKER_PREFIXES)):
            continue
        is_exported = info >> 4 != _LOCAL_BINDING
        is_public = is_exported or were_global or other & _VISIBILITY_BITS != 0
        if size:
            end = start + size
        else:
            end = section_ends.get(section, start + 1) if is_whole else start + 1
        yield CodeSymbol(start, size, end, name, is_typed, is_exported, is_public)


def functions_at(path: Path, addresses: set[int]) -> dict[int, tuple[str, int]]:
    """Returns the linkage name and the end of the function around each address that is in one."""
    with _opened(path) as elf:
        functions = functions_among(_code_symbols(elf))
    starts = [function.start for function in functions]
    found = {}
    for address in sorted(addresses):  # in order, which is far kinder to the processor's caches
        following = bisect_right(starts, address)
        if following and address < functions[following - 1].end:
            function = functions[following - 1]
            found[address] = function.name.decode(errors="replace"), function.end
    return found


def variables_at(path: Path, addresses: set[int]) -> dict[int, tuple[str, int]]:
    """Returns the linkage name and the start of the variable around each address that is in one."""
    found: dict[int, tuple[str, int]] = {}
    if not addresses:
        return found
    wanted = sorted(addresses)
    with _opened(path) as elf:
        for start, size, name in _symbols(elf, _VARIABLE_TYPES):
            for address in wanted[bisect_left(wanted, start) : bisect_left(wanted, start + size)]:
                found[address] = name.decode(errors="replace"), start
    return found

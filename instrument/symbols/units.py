"""Reads the first DWARF entry of each compile unit, which says what was compiled, and by what.

pyelftools would take seconds for a large program, because it parses each unit's abbreviations.
"""

import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

_NUMBER = rb"[\x80-\xff]*[\x00-\x7f]"  # LEB128
_IMPLICIT_CONSTANT = rb"\x21" + _NUMBER  # the one form whose value is in the abbreviation
_ATTRIBUTE = re.compile(rb"(?!\0)(%s)(%s|(?!\x21)%s)" % (_NUMBER, _IMPLICIT_CONSTANT, _NUMBER))
_ABBREVIATION = re.compile(
    rb"(?!\0)(?P<code>%s)(?P<tag>%s)[\0\1](?P<attributes>(?:%s)*)\0\0"
    % (_NUMBER, _NUMBER, _ATTRIBUTE.pattern)
)
_ONE_NUMBER = re.compile(_NUMBER)
_STRING = re.compile(rb"[^\0]*")

# DWARF's numbers, as they are encoded.
_TAG_SUBPROGRAM, _TAG_INLINED_CALL = b"\x2e", b"\x1d"
_ORIGIN_IN_OTHER_UNIT = (b"\x31", b"\x10")  # abstract_origin, with the form ref_addr
_NAME, _PRODUCER, _STRING_OFFSETS_BASE = b"\x03", b"\x25", b"\x72"
_FORM_STRING = b"\x08"
_FORM_ADDRESS = b"\x01"
_SECTIONS_OF_FORMS = {b"\x0e": ".debug_str", b"\x1f": ".debug_line_str"}
_INDEX_FORMS = {b"\x25": 1, b"\x26": 2, b"\x27": 3, b"\x28": 4}  # strx1 to strx4, with their sizes
_NUMBER_FORMS = (b"\x0d", b"\x0f", b"\x1b", b"\x23")  # sdata, udata, addrx and rnglistx
_FORM_SIZES = {
    b"\x0b": 1,
    b"\x05": 2,
    b"\x06": 4,
    b"\x07": 8,  # data1 to data8
    b"\x0c": 1,
    b"\x19": 0,
    b"\x17": 4,  # flag, flag_present and sec_offset
    **dict.fromkeys(_SECTIONS_OF_FORMS, 4),
    **_INDEX_FORMS,
}
_OFFSET_SIZE = 4
_MARK_OF_64_BITS = 0xFFFFFFFF


class _Value(NamedTuple):
    form: bytes
    position: int  # in .debug_info


class Unit(NamedTuple):
    """A compile unit."""

    source: str
    producer: str
    version: int  # of DWARF
    abbreviations: memoryview  # from its own on

    def function_attributes(self) -> set[bytes]:
        """Returns the encoded numbers of the attributes that any of its functions has."""
        found: set[bytes] = set()
        for abbreviation in _abbreviations(self.abbreviations):
            if abbreviation["tag"] == _TAG_SUBPROGRAM:
                found.update(name for name, _ in _ATTRIBUTE.findall(abbreviation["attributes"]))
        return found

    def inlines_from_other_units(self) -> bool:
        """Says whether a function of another unit is inlined, as with link-time optimisation."""
        for abbreviation in _abbreviations(self.abbreviations):
            if abbreviation["tag"] != _TAG_INLINED_CALL:
                continue
            if _ORIGIN_IN_OTHER_UNIT in _ATTRIBUTE.findall(abbreviation["attributes"]):
                return True
        return False


def _abbreviations(table: memoryview) -> Iterator[re.Match[bytes]]:
    position = 0
    while match := _ABBREVIATION.match(table, position):
        yield match
        position = match.end()


def _bytes_at(pattern: re.Pattern[bytes], data: memoryview, position: int) -> bytes:
    match = pattern.match(data, position)
    return bytes(match[0]) if match else b""


class _Reader:
    def __init__(self, elf: Any) -> None:
        self._is_little_endian = elf.little_endian
        self._sections: dict[str, memoryview] = {}
        mapped = memoryview(mmap.mmap(elf.stream.fileno(), 0, access=mmap.ACCESS_READ))
        wanted = (".debug_info", ".debug_abbrev", ".debug_str_offsets")
        for name in (*wanted, *_SECTIONS_OF_FORMS.values()):
            section = elf.get_section_by_name(name)
            if section is None:
                self._sections[name] = memoryview(b"")
            elif section["sh_flags"] & SH_FLAGS.SHF_COMPRESSED:
                self._sections[name] = memoryview(section.data())
            else:
                self._sections[name] = mapped[section["sh_offset"] :][: section["sh_size"]]
        self._info = self._sections[".debug_info"]

    def _integer(self, position: int, size: int, section: str = ".debug_info") -> int:
        data = self._sections[section][position : position + size]
        return int.from_bytes(data, "little" if self._is_little_endian else "big")

    def _size_of(self, value: _Value, address_size: int) -> int | None:
        if value.form == _FORM_STRING:
            return len(_bytes_at(_STRING, self._info, value.position)) + 1
        if value.form == _FORM_ADDRESS:
            return address_size
        if value.form in _NUMBER_FORMS:
            return len(_bytes_at(_ONE_NUMBER, self._info, value.position))
        return _FORM_SIZES.get(value.form)

    def _values(self, position: int, table: memoryview, address_size: int) -> dict[bytes, _Value]:
        """Returns the attributes of the entry at `position`, up to the first of an unknown form."""
        code = _bytes_at(_ONE_NUMBER, self._info, position)
        position += len(code)
        own = next((match for match in _abbreviations(table) if match["code"] == code), None)
        values = {}
        for name, form in _ATTRIBUTE.findall(own["attributes"] if own else b""):
            value = _Value(form, position)
            size = self._size_of(value, address_size)
            if size is None:
                break
            values[name] = value
            position += size
        return values

    def _text(self, values: dict[bytes, _Value], name: bytes) -> str:
        form, position = values.get(name, (b"", 0))
        if form == _FORM_STRING:
            section, offset = ".debug_info", position
        elif form in _SECTIONS_OF_FORMS:
            section, offset = _SECTIONS_OF_FORMS[form], self._integer(position, _OFFSET_SIZE)
        elif form in _INDEX_FORMS and _STRING_OFFSETS_BASE in values:
            base = self._integer(values[_STRING_OFFSETS_BASE].position, _OFFSET_SIZE)
            entry = base + _OFFSET_SIZE * self._integer(position, _INDEX_FORMS[form])
            section, offset = ".debug_str", self._integer(entry, _OFFSET_SIZE, ".debug_str_offsets")
        else:
            return ""
        return _bytes_at(_STRING, self._sections[section], offset).decode(errors="replace")

    def _unit_at(self, start: int) -> Unit:
        """`start` is where the header goes on after the unit's length."""
        version = self._integer(start, 2)
        if version < 5:
            table_at, address_size_at, entry_at = start + 2, start + 6, start + 7
        else:
            address_size_at, table_at, entry_at = start + 3, start + 4, start + 8
        table = self._sections[".debug_abbrev"][self._integer(table_at, _OFFSET_SIZE) :]
        values = self._values(entry_at, table, self._integer(address_size_at, 1))
        return Unit(self._text(values, _NAME), self._text(values, _PRODUCER), version, table)

    def units(self) -> Iterator[Unit]:
        position = 0
        while (length := self._integer(position, _OFFSET_SIZE)) not in (0, _MARK_OF_64_BITS):
            yield self._unit_at(position + _OFFSET_SIZE)
            position += _OFFSET_SIZE + length


def compile_units(path: Path) -> Iterator[Unit]:
    """Yields a linked file's units. What one does not say in a usual form is an empty string."""
    with path.open("rb") as stream:
        yield from _Reader(ELFFile(stream)).units()

"""Finds Clang's XRay sleds in a linked file, from the table that the compiler leaves there."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from elftools.elf.constants import P_FLAGS

# An entry of the section xray_instr_map: the sled's distance from the entry, its kind, a version.
_MAP_ENTRY = struct.Struct("<q8xBxB13x")
_MAP_VERSION = 2
ENTRY, EXIT, TAIL_CALL = range(3)

Distances = Mapping[bytes, int]  # from a sled to each hook, by the hook's name


class Sled(NamedTuple):
    """The idle bytes at one entry or exit of a function."""

    address: int
    offset: int  # in the file
    kind: int


def find_sleds(elf: Any) -> list[Sled]:
    """Returns the sleds in the code of an ELFFile."""
    code = [each.header for each in elf.iter_segments("PT_LOAD") if each["p_flags"] & P_FLAGS.PF_X]
    sleds = []
    for section in elf.iter_sections():
        if section.name != "xray_instr_map":
            continue
        for index, (distance, kind, version) in enumerate(_MAP_ENTRY.iter_unpack(section.data())):
            if version != _MAP_VERSION or kind > TAIL_CALL:
                continue
            address = section["sh_addr"] + index * _MAP_ENTRY.size + distance
            for segment in code:
                if 0 <= address - segment.p_vaddr < segment.p_filesz:
                    sleds.append(Sled(address, address - segment.p_vaddr + segment.p_offset, kind))
    return sleds

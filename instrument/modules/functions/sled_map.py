"""Finds Clang's XRay sleds in a linked file, from the table that the compiler leaves there."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from elftools.elf.constants import P_FLAGS

# An entry of the section xray_instr_map has the distances to the sled and to its function, each
# from its own field. Then come the sled's kind and a version.
_MAP_ENTRY = struct.Struct("<qqBxB13x")
_FUNCTION_FIELD = 8
_MAP_VERSION = 2
ENTRY, EXIT, TAIL_CALL = range(3)

Distances = Mapping[bytes, int]  # from a sled to each hook, by the hook's name


class Sled(NamedTuple):
    """The idle bytes at one entry or exit of a function."""

    address: int
    offset: int  # in the file
    kind: int
    function: int  # its address


def find_sleds(elf: Any) -> list[Sled]:
    """Returns the sleds in the code of an ELFFile."""
    code = [each.header for each in elf.iter_segments("PT_LOAD") if each["p_flags"] & P_FLAGS.PF_X]
    sleds = []
    for section in elf.iter_sections():
        if section.name != "xray_instr_map":
            continue
        for index, entry in enumerate(_MAP_ENTRY.iter_unpack(section.data())):
            to_sled, to_function, kind, version = entry
            if version != _MAP_VERSION or kind > TAIL_CALL:
                continue
            entry_address = section["sh_addr"] + index * _MAP_ENTRY.size
            address = entry_address + to_sled
            function = entry_address + _FUNCTION_FIELD + to_function
            for segment in code:
                if 0 <= address - segment.p_vaddr < segment.p_filesz:
                    offset = address - segment.p_vaddr + segment.p_offset
                    sleds.append(Sled(address, offset, kind, function))
    return sleds

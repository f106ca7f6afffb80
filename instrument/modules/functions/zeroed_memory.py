"""Gives a file that is already linked more zeroed memory, by making its .bss longer."""

import struct
from typing import Any, BinaryIO

from elftools.elf.constants import P_FLAGS, SH_FLAGS

_ALIGNMENT = 128  # so that the new memory shares no cache line with the program's variables
_SIZE = struct.Struct("<Q")
_SEGMENT_SIZE_FIELD = 40  # p_memsz, in a program header
_SECTION_SIZE_FIELD = 32  # sh_size, in a section header


def _last_segment(elf: Any) -> int:
    """Returns the number of the loaded segment that has the highest address."""
    addresses = {}
    for number, segment in enumerate(elf.iter_segments()):
        if segment["p_type"] == "PT_LOAD":
            addresses[segment["p_vaddr"]] = number
    return addresses[max(addresses)]


def _zeroed_section_ending_at(elf: Any, end: int) -> int | None:
    for number, section in enumerate(elf.iter_sections()):
        is_variables = section["sh_flags"] == SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_WRITE
        is_zeroed = section["sh_type"] == "SHT_NOBITS"
        if is_variables and is_zeroed and section["sh_addr"] + section["sh_size"] == end:
            return number
    return None


def add_zeroed_memory(stream: BinaryIO, elf: Any, size: int) -> int | None:
    """Adds `size` writable bytes after all the others of a 64-bit ELFFile, which `stream` holds.

    Returns their address, or None if a linker script has put something other than .bss last.
    """
    segment_number = _last_segment(elf)
    segment = elf.get_segment(segment_number)
    end: int = segment["p_vaddr"] + segment["p_memsz"]
    section_number = _zeroed_section_ending_at(elf, end)
    if section_number is None or not segment["p_flags"] & P_FLAGS.PF_W:
        return None
    start = end + -end % _ALIGNMENT

    stream.seek(elf["e_phoff"] + segment_number * elf["e_phentsize"] + _SEGMENT_SIZE_FIELD)
    stream.write(_SIZE.pack(start + size - segment["p_vaddr"]))
    # The section grows too, because strip works out the segments again from the sections.
    section_start = elf.get_section(section_number)["sh_addr"]
    stream.seek(elf["e_shoff"] + section_number * elf["e_shentsize"] + _SECTION_SIZE_FIELD)
    stream.write(_SIZE.pack(start + size - section_start))
    return start

"""Finds the image, which is the ELF file, of the firmware that ran.

Firmware has no build id. So the runtime adds up a hash of the first instructions of each function
that it records, and the right image is the one whose code gives the same sum: the fingerprint.
"""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from instrument.base.folders import build_tree_above
from instrument.formats.reader import Reading
from instrument.formats.run_search import build_trees_for
from instrument.plan.stored import target_files
from instrument.symbols.elf import Binary, read_binary

_ELF_32_BIT = b"\x7fELF\x01"  # how the file starts
_TYPE_OFFSET = 16
_ARM_EXECUTABLE = b"\x02\x00\x28\x00"  # its type and its machine, which are at that offset
# The hash is as in code_hash() of runtime_modules/cortex_m/tree.c.
_HASHED_CODE = struct.Struct("<6H")
_HASH_FACTOR = 31


class _Section(NamedTuple):
    address: int
    data: bytes


class Image:
    """An ELF file that may be the firmware that ran."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary

    @cached_property
    def _loaded_sections(self) -> list[_Section]:
        sections = []
        with self.binary.path.open("rb") as stream:
            try:
                elf: Any = ELFFile(stream)
                for section in elf.iter_sections("SHT_PROGBITS"):
                    if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
                        sections.append(_Section(section["sh_addr"], section.data()))
            except ELFError:
                return []
        return sections

    def _code_hash(self, function: int) -> int | None:
        """Returns None if the file has no code at that address."""
        address = function - 1  # without the Thumb bit
        for section in self._loaded_sections:
            offset = address - section.address
            if 0 <= offset <= len(section.data) - _HASHED_CODE.size:
                result = 0
                for halfword in _HASHED_CODE.unpack_from(section.data, offset):
                    result = result * _HASH_FACTOR + halfword
                return result
        return None

    def matches(self, functions: Sequence[int], fingerprint: int) -> bool:
        """Says whether the file's code gives the fingerprint. `functions` has one for each node."""
        hashes = []
        for function in functions:
            code_hash = self._code_hash(function)
            if code_hash is None:
                return False
            hashes.append(code_hash)
        if sum(hashes) % 2**32 == fingerprint:
            return True
        # A debugger may have stopped the board just before it added the last node's hash.
        return len(hashes) > 1 and sum(hashes[:-1]) % 2**32 == fingerprint


def _candidate_files(reading: Reading, log: Path) -> Iterator[Path]:
    for symbol_folder in reading.symbol_folders:
        for folder, _, names in os.walk(symbol_folder):
            for name in sorted(names):
                yield Path(folder, name)
    log_folder = log.absolute().parent
    for tree in (build_tree_above(log_folder), *reading.build_trees, *build_trees_for([])):
        if tree:
            yield from target_files(tree).values()
    with suppress(OSError):
        yield from sorted(log_folder.iterdir())


def _is_arm_executable(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            head = stream.read(_TYPE_OFFSET + len(_ARM_EXECUTABLE))
    except OSError:
        return False
    return head.startswith(_ELF_32_BIT) and head[_TYPE_OFFSET:] == _ARM_EXECUTABLE


def find_images(reading: Reading, log: Path) -> list[Image]:
    """Returns the Arm programs under --symbols, in build trees nearby, and beside the log.

    Those that have symbols and source lines come first.
    """
    paths = [path.resolve() for path in _candidate_files(reading, log) if _is_arm_executable(path)]
    binaries = []
    for path in dict.fromkeys(paths):
        binary = read_binary(path)
        if binary:
            binaries.append(binary)
    binaries.sort(key=lambda binary: (not binary.has_symbols, not binary.has_lines))
    return [Image(binary) for binary in binaries]

"""Finds the ELF file of the firmware that ran. It has no build id, so its code must match."""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from instrument.base.folders import build_tree_above
from instrument.formats.reader import Reading
from instrument.formats.run_search import build_trees_for
from instrument.plan.stored import target_files
from instrument.symbols.elf import Binary, read_binary

_ARM_PROGRAM = b"\x7fELF\x01", b"\x02\0\x28\0"
_CODE = struct.Struct("<6H")  # of each function, as in tree.c


@dataclass
class Image:
    binary: Binary

    @cached_property
    def _sections(self) -> list[tuple[int, bytes]]:
        with self.binary.path.open("rb") as stream, suppress(ELFError):
            elf: Any = ELFFile(stream)
            loaded = (s for s in elf.iter_sections("SHT_PROGBITS") if s["sh_flags"] & 2)
            return [(section["sh_addr"], section.data()) for section in loaded]
        return []

    def _hash(self, address: int) -> int | None:
        for start, data in self._sections:
            if 0 <= address - 1 - start <= len(data) - _CODE.size:
                result = 0
                for halfword in _CODE.unpack_from(data, address - 1 - start):
                    result = result * 31 + halfword
                return result
        return None

    def has_code(self, addresses: Sequence[int], fingerprint: int) -> bool:
        """A debugger may have stopped the board before it added the last function's share."""
        hashes = [value for value in map(self._hash, addresses) if value is not None]
        sums = [sum(hashes), *([sum(hashes[:-1])] if hashes[1:] else [])]
        return len(hashes) == len(addresses) and fingerprint in (total % 2**32 for total in sums)


def _files(reading: Reading, log: Path) -> Iterator[Path]:
    for folder in reading.symbol_folders:
        for above, _, names in os.walk(folder):
            yield from (Path(above, name) for name in sorted(names))
    own = build_tree_above(log.absolute().parent)
    for tree in (*filter(None, [own]), *reading.build_trees, *build_trees_for([])):
        yield from target_files(tree).values()
    with suppress(OSError):
        yield from sorted(log.absolute().parent.iterdir())


def _is_arm_program(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                head = stream.read(20)
            return (head[:5], head[16:]) == _ARM_PROGRAM
    return False


def find_images(reading: Reading, log: Path) -> list[Image]:
    """Under --symbols, in build trees nearby, and beside the log. Those with names come first."""
    paths = dict.fromkeys(path.resolve() for path in _files(reading, log) if _is_arm_program(path))
    binaries = [binary for binary in map(read_binary, paths) if binary]
    return [*map(Image, sorted(binaries, key=lambda b: (not b.has_symbols, not b.has_lines)))]

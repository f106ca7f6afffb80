"""Chooses how much RAM the call tree takes, when INSTRUMENT_CORTEX_M_MEMORY is auto."""

import re
from pathlib import Path

from instrument.platforms.cortex_m.board import Board

_KIB = 1024
_FRACTION_OF_RAM = 8  # an eighth
_SMALLEST_BUFFER = 1 * _KIB
_LARGEST_BUFFER = 32 * _KIB
# These are used if no linker script gives the size of the RAM.
_DEFAULT_BUFFER = 8 * _KIB
_DEFAULT_BASELINE_BUFFER = 2 * _KIB

_SCRIPT_OPTION = re.compile(r"""(?:-T|--script=)[ ;,]?(?:"([^"]+)"|([^\s;,>"]+))""")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
# This matches `.bss : { ... } > RAM`.
_BSS_REGION = re.compile(r"^\s*\.bss\b[^{};]*\{[^}]*\}\s*>\s*(\w+)", re.MULTILINE)
# After a region's name, this matches ` (rwx) : ORIGIN = 0x20000000, LENGTH = 64K`.
_REGION_DECLARATION = (
    r"\s*(?:\([^)]*\))?\s*:[^,]*,\s*(?:LENGTH|len|l)\s*=\s*"
    r"(?P<number>0[xX][\da-fA-F]+|[1-9]\d*)(?P<suffix>[kKmM]?)\s*$"
)
_SUFFIX_FACTORS = {"": 1, "k": _KIB, "m": _KIB * _KIB}


def ram_size(script: str) -> int | None:
    """Returns the size of the region that holds .bss, if a linker script has it as a number."""
    script = _COMMENT.sub("", script)
    region = _BSS_REGION.search(script)
    if not region:
        return None
    length = re.search(rf"\b{region[1]}{_REGION_DECLARATION}", script, re.MULTILINE)
    if not length:
        return None
    return int(length["number"], 0) * _SUFFIX_FACTORS[length["suffix"].lower()]


def _linker_scripts(board: Board) -> set[Path]:
    scripts = set()
    for quoted, unquoted in _SCRIPT_OPTION.findall(board.options):
        scripts.add(board.build.binary_dir / (quoted or unquoted))
    return {script for script in scripts if script.is_file()}


def buffer_size(board: Board) -> int:
    """Returns the bytes for the call tree, to suit the firmware in the build with the least RAM."""
    ram_sizes = []
    for script in _linker_scripts(board):
        size = ram_size(script.read_text(errors="replace"))
        if size:
            ram_sizes.append(size)
    if not ram_sizes:
        return _DEFAULT_BASELINE_BUFFER if board.has_baseline_processor else _DEFAULT_BUFFER
    share = min(ram_sizes) // _FRACTION_OF_RAM
    share -= share % _KIB
    return min(max(share, _SMALLEST_BUFFER), _LARGEST_BUFFER)

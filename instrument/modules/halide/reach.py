"""Checks that the pipelines in a built file really went through the pass."""

import mmap
import re
from pathlib import Path

from instrument.base.folders import build_tree_above
from instrument.modules.halide.planning import FOLDER

# Halide gives each pipeline an `_argv` and a `_metadata` function, whose names may be mangled.
_COMPANION = re.compile(
    rb"(?:_Z\w*?\d+(?=[A-Za-z_]))?([A-Za-z_]\w*?)_(metadata(?:E?v)?|argv(?:E?PPv)?)"
)
_DESCRIBED = re.compile(rb"instrument\.halide \d+ (?:\w+::)*(\w+)\n")
_UNSEEN = (
    "its generator ran without the pass; if a command of the project's own runs a generator that "
    "this build does not link, build with `instrument run --module halide -- cmake --build`"
)


def missed_pipelines(binary: Path) -> dict[str, str]:
    """Each with the reason. Those that the lists leave out do not count."""
    from elftools.elf.elffile import ELFFile

    from instrument.modules.halide.helper import LEFT_OUT, read_receipts
    from instrument.symbols.elf import defined_functions

    with binary.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data.find(b"halide_error_") < 0 and data.find(b"_halide_buffer") < 0:
            return {}
        constants = ELFFile(stream).get_section_by_name(".rodata")
        if constants and constants["sh_type"] == "SHT_NOBITS":  # a debug file has no descriptions
            return {}
        described = set(_DESCRIBED.findall(data))
    likely = (
        name for name in defined_functions(binary) if b"_metadata" in name or b"_argv" in name
    )
    found = {(match[1], match[2][:4]) for match in map(_COMPANION.fullmatch, likely) if match}
    names = {name for name, _ in found if {(name, b"meta"), (name, b"argv")} <= found}
    missed = sorted(name.decode() for name in names - described)
    tree = build_tree_above(binary.parent) if missed else None
    receipts = read_receipts(tree / FOLDER) if tree else {}
    reasons = {name: receipts.get(name) or receipts.get("*") or _UNSEEN for name in missed}
    return {name: reason for name, reason in reasons.items() if reason != LEFT_OUT}

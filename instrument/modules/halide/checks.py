"""Checks that the pipelines in a built file really went through the lowering pass."""

import mmap
import re
from pathlib import Path

from elftools.elf.elffile import ELFFile

from instrument.base.errors import Code, Problem
from instrument.base.folders import build_tree_above
from instrument.modules.halide.status_files import (
    ALL_PIPELINES,
    BUILD_FOLDER,
    not_profiled,
    read_statuses,
)
from instrument.symbols.elf import defined_functions

# Halide gives each pipeline a function NAME_argv and a function NAME_metadata. Their names may be
# mangled, which puts namespaces and lengths before them, and their parameters' types after them.
_PIPELINE_NAME = rb"(?:_Z\w*?\d+(?=[A-Za-z_]))?([A-Za-z_]\w*?)"
_ARGV_FUNCTION = re.compile(_PIPELINE_NAME + rb"_argv(?:E?PPv)?")
_METADATA_FUNCTION = re.compile(_PIPELINE_NAME + rb"_metadata(?:E?v)?")
# The pass gives each pipeline a description that starts like this: see description.py.
_DESCRIPTION_START = re.compile(rb"instrument\.halide \d+ (?:\w+::)*(\w+)\n")

_PASS_DID_NOT_RUN = Problem(
    Code.NOT_PROFILED,
    "its generator ran without the pass",
    "if a command of the project's own runs a generator that this build does not link, build with "
    "`instrument run --module halide -- cmake --build`",
)


def _profiled_pipelines(binary: Path) -> set[bytes] | None:
    """Returns the names of the pipelines that the pass described, or None if none is expected."""
    with binary.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        has_halide_code = data.find(b"halide_error_") >= 0 or data.find(b"_halide_buffer") >= 0
        if not has_halide_code:
            return None
        constants = ELFFile(stream).get_section_by_name(".rodata")
        if constants and constants["sh_type"] == "SHT_NOBITS":  # a debug file has no descriptions
            return None
        return set(_DESCRIPTION_START.findall(data))


def _all_pipelines(binary: Path) -> set[bytes]:
    """Returns the names of a file's pipelines, whether they are profiled or not."""
    with_argv = set()
    with_metadata = set()
    for function in defined_functions(binary):
        if b"_argv" not in function and b"_metadata" not in function:  # quicker than the patterns
            continue
        match = _ARGV_FUNCTION.fullmatch(function)
        if match:
            with_argv.add(match[1])
        match = _METADATA_FUNCTION.fullmatch(function)
        if match:
            with_metadata.add(match[1])
    return with_argv & with_metadata


def missed_pipelines(binary: Path) -> list[Problem]:
    """Returns a problem for each unprofiled pipeline, unless the target lists leave it out."""
    profiled = _profiled_pipelines(binary)
    if profiled is None:
        return []
    missed = sorted(name.decode() for name in _all_pipelines(binary) - profiled)
    if not missed:
        return []
    tree = build_tree_above(binary.parent)
    statuses = read_statuses(tree / BUILD_FOLDER) if tree else {}
    problems = []
    for pipeline in missed:
        reason = statuses.get(pipeline) or statuses.get(ALL_PIPELINES) or _PASS_DID_NOT_RUN
        if reason.code is not Code.NOT_APPLICABLE:
            problems.append(not_profiled(pipeline, reason))
    return problems

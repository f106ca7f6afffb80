"""Plans the functions module for firmware: the compiler options that put hooks into each function.

Clang has an option that calls hooks on entry and on exit. GCC has none for Arm that works after
inlining. So its -p only marks the functions, and a wrapper around the assembler adds the hooks.
"""

from collections.abc import Mapping, Sequence

from instrument.base.settings import Settings
from instrument.modules.functions.options import (
    KEEP_TWINS,
    add_debug_options,
    add_hook_options,
    add_lto_options,
)
from instrument.modules.functions.sources import (
    choose_sources,
    leave_out_sources,
    why_no_source_is_hooked,
)
from instrument.modules.functions.wrapper import AssemblerWrapper, assembler_wrapper
from instrument.plan.build import LINKED_TYPES, Build, Target
from instrument.plan.model import Contribution, GeneratedFile, RuntimePart, TargetChange
from instrument.plan.prefixes import prefix_maps
from instrument.platforms.cortex_m.board import compiler_problem
from instrument.platforms.cortex_m.runtime import RUNTIME_SOURCES

_CLANG_HOOKS = "-finstrument-functions-after-inlining"


def _wrapper(assembler: str) -> AssemblerWrapper:
    return assembler_wrapper(assembler, RUNTIME_SOURCES / "as.in", RUNTIME_SOURCES / "assembler.py")


def _wrapper_files(build: Build) -> list[GeneratedFile]:
    """Returns the files of a wrapper for each assembler that GCC uses in the build."""
    assemblers = {compiler.assembler for compiler in build.all_compilers() if compiler.id == "GNU"}
    files: list[GeneratedFile] = []
    for assembler in sorted(assemblers):
        files += _wrapper(assembler).files
    return files


def _link_change(build: Build, target: Target, maps: Mapping[str, str]) -> TargetChange:
    """Returns what a target needs to link code with hooks. With LTO, GCC's link makes the code."""
    change = TargetChange()
    if target.type not in LINKED_TYPES:
        return change
    for language, compiler in build.compilers_of(target).items():
        if compiler.id == "GNU":
            options = ["-fprofile", KEEP_TWINS, _wrapper(compiler.assembler).option(build)]
            add_lto_options(change, build, target, language, options, maps)
    return change


def _hooks_change(
    build: Build, target: Target, maps: Mapping[str, str], left_out: set[str]
) -> TargetChange:
    """Returns what gives a target hooks, in all its sources but those in `left_out`."""
    change = _link_change(build, target, maps)
    for language, compiler in build.compilers_of(target).items():
        problem = compiler_problem(compiler)
        if problem:
            change.notes.append(f"its {language} sources have no hooks: {problem}")
            continue
        options = [_CLANG_HOOKS]
        if compiler.id == "GNU":
            options = ["-p", KEEP_TWINS, _wrapper(compiler.assembler).option(build)]
        add_hook_options(change, language, options)
        add_debug_options(change, language, maps)
    leave_out_sources(change, build, target, left_out)
    return change


def _add_indirect_changes(result: Contribution, build: Build, maps: Mapping[str, str]) -> None:
    """Changes the targets that share a precompiled header with a profiled one, or link its code."""
    hooked = build.sharing_precompiled_headers(result.injected)
    linking_hooks = build.embedding(hooked)
    for target in build.targets:
        if target.name in result.injected:
            continue
        if target.name in hooked:
            result.indirect_changes[target.name] = _hooks_change(
                build, target, maps, left_out=set()
            )
        elif target.name in linking_hooks:
            result.indirect_changes[target.name] = _link_change(build, target, maps)


def plan_hooks(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that give `targets` their hooks."""
    left_out, warnings = choose_sources(build, settings.selection.of_kind("file"))
    result = Contribution(
        runtime=RuntimePart(RUNTIME_SOURCES),
        files=_wrapper_files(build),
        footprint=["hooks that read a clock and mask interrupts"],
        warnings=warnings,
    )
    maps = prefix_maps(build)
    for target in targets:
        reason = why_no_source_is_hooked(target, left_out)
        if reason:
            result.skipped[target.name] = reason
        else:
            result.injected[target.name] = _hooks_change(build, target, maps, left_out)
    _add_indirect_changes(result, build, maps)
    return result

"""Plans the functions module for firmware: the compiler options that put hooks into each function.

Clang has an option that calls hooks on entry and on exit. GCC has none for Arm that works after
inlining. So its -p only marks the functions, and a wrapper around the assembler adds the hooks.
"""

from collections.abc import Sequence

from instrument.base.settings import Settings
from instrument.modules.functions.options import debug_options, turn_off_linters
from instrument.modules.functions.sources import choose_sources, why_no_source_is_hooked
from instrument.modules.functions.wrapper import AssemblerWrapper, assembler_wrapper
from instrument.plan.build import LINKED_TYPES, Build, Target, language_of
from instrument.plan.model import Contribution, GeneratedFile, RuntimePart, TargetChange
from instrument.plan.prefixes import prefix_maps, prefix_options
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


def _link_change(build: Build, target: Target) -> TargetChange:
    """Returns what a target needs to link code with hooks. With LTO, GCC's link makes the code."""
    change = TargetChange()
    if target.type not in LINKED_TYPES:
        return change
    for language, compiler in build.compilers_of(target).items():
        if compiler.id == "GNU":
            change.link_options[language] = [
                "-fprofile",
                _wrapper(compiler.assembler).option(build),
                *prefix_options(prefix_maps(build), target.compile_flags(language)),
            ]
    return change


def _add_gcc_hooks(
    change: TargetChange, build: Build, target: Target, language: str, left_out: set[str]
) -> None:
    assembler = build.compilers_of(target)[language].assembler
    change.compile_options[language] += ["-p", _wrapper(assembler).option(build)]
    for source in target.sources:
        if language_of(source) == language and source in left_out:
            change.source_options[source] = ["-fno-profile"]
    turn_off_linters(change, target, language)


def _add_clang_hooks(
    change: TargetChange, target: Target, language: str, left_out: set[str]
) -> None:
    sources = [source for source in target.sources if language_of(source) == language]
    if left_out.isdisjoint(sources):
        change.compile_options[language].append(_CLANG_HOOKS)
        return
    # Clang has no option that takes hooks out again, so each of the other sources gets them.
    for source in sources:
        if source not in left_out:
            change.source_options[source] = [_CLANG_HOOKS]


def _hooks_change(build: Build, target: Target, left_out: set[str]) -> TargetChange:
    """Returns what gives a target hooks, in all its sources but those in `left_out`."""
    change = _link_change(build, target)
    if left_out.intersection(target.sources) and build.may_precompile_headers(target):
        change.notes.append("all its sources have hooks, to match a precompiled header")
        left_out = set()
    for language, compiler in build.compilers_of(target).items():
        problem = compiler_problem(compiler)
        if problem:
            change.notes.append(f"its {language} sources have no hooks: {problem}")
            continue
        own_flags = target.compile_flags(language)
        change.compile_options[language] = debug_options(own_flags, prefix_maps(build))
        if compiler.id == "GNU":
            _add_gcc_hooks(change, build, target, language, left_out)
        else:
            _add_clang_hooks(change, target, language, left_out)
    return change


def _add_indirect_changes(result: Contribution, build: Build) -> None:
    """Changes the targets that share a precompiled header with a profiled one, or link its code."""
    hooked = build.sharing_precompiled_headers(result.injected)
    linking_hooks = build.embedding(hooked)
    for target in build.targets:
        if target.name in result.injected:
            continue
        if target.name in hooked:
            result.indirect_changes[target.name] = _hooks_change(build, target, left_out=set())
        elif target.name in linking_hooks:
            result.indirect_changes[target.name] = _link_change(build, target)


def plan_hooks(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that give `targets` their hooks."""
    left_out, warnings = choose_sources(build, settings.selection.of_kind("file"))
    result = Contribution(
        runtime=RuntimePart(RUNTIME_SOURCES),
        files=_wrapper_files(build),
        footprint=["hooks that read a clock and mask interrupts"],
        warnings=warnings,
    )
    for target in targets:
        reason = why_no_source_is_hooked(target, left_out)
        if reason:
            result.skipped[target.name] = reason
        else:
            result.injected[target.name] = _hooks_change(build, target, left_out)
    _add_indirect_changes(result, build)
    return result

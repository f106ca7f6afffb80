"""The compiler options that put function hooks into firmware."""

from collections.abc import Sequence

from instrument.base.settings import Settings
from instrument.modules.functions.sources import choose_sources
from instrument.modules.functions.wrapper import AssemblerWrapper, assembler_wrapper
from instrument.plan.build import LANGUAGES, LINKED_TYPES, Build, Target, language_of
from instrument.plan.model import Contribution, RuntimePart, TargetChange
from instrument.plan.prefixes import prefix_maps, prefix_options
from instrument.platforms.cortex_m.board import compiler_problem
from instrument.platforms.cortex_m.runtime import FOLDER

_CLANG_HOOKS = ["-finstrument-functions-after-inlining"]
# These run Clang's parser with the compiler's flags, and it rejects GCC's -p.
_LINTERS = ("CLANG_TIDY", "INCLUDE_WHAT_YOU_USE")


def _wrapper(assembler: str) -> AssemblerWrapper:
    return assembler_wrapper(assembler, FOLDER / "as.in", FOLDER / "assembler.py")


def _link_change(build: Build, target: Target) -> TargetChange:
    """With LTO, the code is made by the link."""
    change = TargetChange()
    for language, compiler in build.compilers_of(target).items():
        if compiler.id == "GNU" and target.type in LINKED_TYPES:
            change.link_options[language] = [
                "-fprofile",
                _wrapper(compiler.assembler).option(build),
                *prefix_options(prefix_maps(build), target.compile_flags(language)),
            ]
    return change


def _change(build: Build, target: Target, left_out: set[str]) -> TargetChange:
    change = _link_change(build, target)
    if left_out.intersection(target.sources) and build.may_precompile_headers(target):
        change.notes.append("all its sources have hooks, to match a precompiled header")
        left_out = set()
    for language, compiler in build.compilers_of(target).items():
        if problem := compiler_problem(compiler):
            change.notes.append(f"its {language} sources have no hooks: {problem}")
            continue
        flags = target.compile_flags(language)
        sources = [source for source in target.sources if language_of(source) == language]
        options = ["-g", *([] if any("-gdwarf-" in flag for flag in flags) else ["-gdwarf-4"])]
        options += prefix_options(prefix_maps(build), flags)
        if compiler.id == "GNU":
            options += ["-p", _wrapper(compiler.assembler).option(build)]
            change.source_options |= {s: ["-fno-profile"] for s in sources if s in left_out}
            for linter in (f"{language}_{name}" for name in _LINTERS):
                if linter in target.properties:
                    change.properties[linter] = ""
                    change.notes.append(f"{linter} is off, because it rejects GCC's hook flags")
        elif left_out.intersection(sources):  # Clang has no option that takes hooks out again
            change.source_options |= {s: _CLANG_HOOKS for s in sources if s not in left_out}
        else:
            options += _CLANG_HOOKS
        change.compile_options[language] = options
    return change


def plan_hooks(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    left_out, warnings = choose_sources(build, settings.selection.of_kind("file"))
    result = Contribution(RuntimePart(FOLDER), warnings=warnings)
    for target in targets:
        compiled = [source for source in target.sources if language_of(source)]
        ours = [source for source in compiled if language_of(source) in LANGUAGES]
        if compiled and not ours:
            result.skipped[target.name] = "it has no C or C++ source"
        elif ours and left_out.issuperset(ours):
            result.skipped[target.name] = "the file lists leave out all its sources"
        else:
            result.injected[target.name] = _change(build, target, left_out)
    hooked = build.sharing_precompiled_headers(result.injected)
    carriers = build.embedding(hooked)
    for target in (target for target in build.targets if target.name not in result.injected):
        if target.name in hooked:
            result.indirect_changes[target.name] = _change(build, target, set())
        elif target.name in carriers:
            result.indirect_changes[target.name] = _link_change(build, target)
    compilers = {c for folder in build.directories for c in folder.compilers.values()}
    assemblers = sorted({compiler.assembler for compiler in compilers if compiler.id == "GNU"})
    result.files = [file for assembler in assemblers for file in _wrapper(assembler).files]
    result.footprint = ["hooks that read a clock and mask interrupts"]
    return result

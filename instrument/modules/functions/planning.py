"""C and C++ function hooks, placed by the compiler after inlining."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from instrument.base.errors import Problem
from instrument.base.folders import GENERATED, RUNTIME_MODULES, project_path, short_hash
from instrument.base.selection import Chooser, Pattern, Selection
from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.modules.functions.settings import PATCHING
from instrument.plan.build import LANGUAGES, LINKED_TYPES, Build, Compiler, Target, language_of
from instrument.plan.files import step_script
from instrument.plan.machines import AARCH64, PORTABLE, X86_64, hook_kind, language_problem
from instrument.plan.model import (
    Contribution,
    GeneratedFile,
    TargetChange,
    object_name,
)
from instrument.plan.prefixes import prefix_maps, prefix_options
from instrument.plan.runtime import SAMPLER

FOLDER = RUNTIME_MODULES / "functions"

# What only some programs are linked with.
_EARLY_START, _STATIC_FUNCTIONS = "early.S", "static.S"

# For the report's lines, and for the sampler's walk. Neither changes the code.
_DESCRIPTION = ["-g", "-fasynchronous-unwind-tables"]
# With version 5, addr2line can put GCC's functions in the wrong file, and Valgrind 3.19 gives up
# on Clang's.
_DWARF = "-gdwarf-4"


@dataclass(frozen=True)
class _Hooks:
    """The options for one compiler and one kind of machine."""

    on: Sequence[str]
    off: Sequence[str]
    link: Sequence[str] = ()  # with LTO the code is made by the link
    wrapper: str = ""  # of the assembler


_XRAY = ["-fxray-instrument", "-fxray-instruction-threshold=1"]
_NO_XRAY = ["-fno-xray-instrument", "-Qunused-arguments"]
_FENTRY = ["-mfentry", "-minstrument-return=call"]
_MARKS = ["-fpatchable-function-entry=1", "-dp"]
_HOOKS = {
    # Not -pg, an error beside -fomit-frame-pointer. At a link -p would bring in gprof's start-up.
    (X86_64, "GNU"): _Hooks(
        ["-p", *_FENTRY], ["-fno-profile"], ["-fprofile", *_FENTRY], "as-x86_64.in"
    ),
    # Alignment keeps each sled replaceable in one store.
    (X86_64, "Clang"): _Hooks([*_XRAY, "-falign-functions=16"], _NO_XRAY),
    (AARCH64, "GNU"): _Hooks(
        _MARKS, ["-fno-profile", "-fpatchable-function-entry=0"], _MARKS, "as-aarch64.in"
    ),
    (AARCH64, "Clang"): _Hooks(_XRAY, _NO_XRAY),
    # These come before inlining, where the C++ library's would be most of all calls.
    (PORTABLE, "GNU"): _Hooks(
        ["-finstrument-functions", "-finstrument-functions-exclude-file-list=/include/c++/"],
        ["-fno-profile", "-fno-instrument-functions"],
    ),
    # Clang cannot take this option back, so the file lists apply when reporting.
    (PORTABLE, "Clang"): _Hooks(["-finstrument-functions-after-inlining"], []),
}
# The runtime's references to these are weak, so a static link would leave them out.
_STATIC_NEEDS = ("pthread_key_create", "pthread_setspecific")
_SAME_AS_HEADER = "to match a precompiled header; the lists apply when reporting"
# These run Clang's parser with the compiler's flags, and it rejects GCC's hook flags.
_LINTERS = ("CLANG_TIDY", "INCLUDE_WHAT_YOU_USE")


def _hooks(compiler: Compiler) -> _Hooks:
    return _HOOKS[hook_kind(compiler.machine), compiler.id]


@cache
def _wrapper(template: Path, assembler: str, empty_hooks: bool, may_patch: bool) -> GeneratedFile:
    """Named by its content, so that a build tool or ccache sees a new wrapper as a new flag."""
    values = {"assembler": assembler, "empty_hooks": empty_hooks, "may_patch": may_patch}
    folder = f"assembler-{short_hash(values, template.read_bytes())[:8]}"
    return GeneratedFile(f"{folder}/as", template, values, executable=True)


@cache
def _sled_step(name: str) -> GeneratedFile:
    return step_script(f"{name}-sleds", "instrument.modules.functions.sleds", [name], FOLDER)


def _files_under(folder: str) -> Iterator[str]:
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.join(above, name) for name in names)


def choose_sources(build: Build, lists: Selection) -> tuple[set[str], list[str]]:
    """The sources to leave without hooks, and warnings about the lists."""
    if not lists:
        return set(), []
    chooser = Chooser(lists)

    def spellings(path: str) -> list[str]:
        return [project_path(path, str(build.source_dir), str(build.binary_dir)), path]

    sources = {s for target in build.targets for s in target.sources if language_of(s) in LANGUAGES}
    left_out = {s for s in sorted(sources) if not chooser.chooses("file", spellings(s))}

    def names_a_file(pattern: Pattern) -> bool:
        return any(pattern.matches(spellings(p)) for p in _files_under(str(build.source_dir)))

    # Such a pattern is about headers, which are chosen when reporting.
    for_headers = {
        pattern
        for pattern in chooser.unmatched()
        if pattern.glob.startswith("/") or names_a_file(pattern)
    }
    if any(p in lists.allow and not p.negated and not language_of(p.glob) for p in for_headers):
        left_out = set()  # any source may hold that header's functions
    return left_out, chooser.warnings(p for p in chooser.unmatched() if p not in for_headers)


@dataclass(frozen=True)
class _TargetPlanner:
    build: Build
    target: Target
    prefix_maps: Mapping[str, str]
    may_patch: bool
    is_dormant: bool

    @cached_property
    def problems(self) -> dict[str, Problem | None]:
        compilers = self.build.compilers_of(self.target)
        return {name: language_problem(self.build, self.target, name) for name in compilers}

    @cached_property
    def compilers(self) -> dict[str, Compiler]:
        """Those that can add hooks."""
        every = self.build.compilers_of(self.target)
        return {name: every[name] for name, problem in self.problems.items() if not problem}

    def reason_to_skip(self, left_out: set[str]) -> str | None:
        compiled = [source for source in self.target.sources if language_of(source)]
        ours = [source for source in compiled if language_of(source) in LANGUAGES]
        languages = {language_of(source) or "" for source in ours} or set(self.problems)
        problems = [self.problems.get(language) for language in sorted(languages)]
        if all(problems):
            return str(problems[0])
        if compiled and not ours:
            return "it has no C or C++ source"
        if ours and left_out.issuperset(ours):
            return "the file lists leave out all its sources"
        return None

    @cached_property
    def wrappers(self) -> dict[str, GeneratedFile]:
        """For each language whose assembler has one."""
        is_objects = self.target.type == "OBJECT_LIBRARY"
        return {
            language: _wrapper(
                FOLDER / _hooks(compiler).wrapper, compiler.assembler, is_objects, self.may_patch
            )
            for language, compiler in self.compilers.items()
            if _hooks(compiler).wrapper
        }

    @cached_property
    def kinds(self) -> set[str]:
        return {hook_kind(compiler.machine) for compiler in self.compilers.values()}

    @cached_property
    def sled_step(self) -> GeneratedFile | None:
        """What follows the link."""
        has_clang = any(compiler.id == "Clang" for compiler in self.compilers.values())
        if not has_clang or self.target.type not in LINKED_TYPES or PORTABLE in self.kinds:
            return None
        if not self.may_patch:
            return _sled_step("connect")
        return _sled_step("rest") if self.is_dormant and self.kinds == {X86_64} else None

    @property
    def files(self) -> list[GeneratedFile]:
        return [*self.wrappers.values(), *filter(None, [self.sled_step])]

    def _path(self, file: GeneratedFile) -> Path:
        return self.build.binary_dir / GENERATED / file.path

    def _wrapper_options(self, language: str) -> list[str]:
        wrapper = self.wrappers.get(language)
        return [f"-B{self._path(wrapper).parent}/"] if wrapper else []

    def _runtime_link_options(self) -> list[str]:
        options = ["-pthread"] if PORTABLE in self.kinds else []
        if self.target.type != "EXECUTABLE":
            # The runtime cannot copy its handlers out of the library, so the library must stay.
            stays = not self.may_patch or PORTABLE in self.kinds
            return options + ["LINKER:-z,nodelete"] * stays
        if AARCH64 in self.kinds and self._is_linked_with("-static", "-static-pie"):
            options += [f"LINKER:--undefined={name}" for name in _STATIC_NEEDS]
        return options

    @cached_property
    def _link_text(self) -> str:
        inherited = (f for t in ("C", "CXX", "EXE_LINKER") for f in self.target.directory.flags(t))
        own = self.target.properties.values()
        return " ".join([*inherited, *own, self.build.links_of(self.target)])

    def _is_linked_with(self, *flags: str) -> bool:
        names = "|".join(flags)
        return re.search(rf"(?<!\w)(?:{names})(?![\w-])", self._link_text) is not None

    def _companions(self) -> list[str]:
        # Bionic runs a program's earliest constructors before it can read a property.
        if self.target.type != "EXECUTABLE" or self.build.system == "Android":
            return []
        if self._is_linked_with("-static", "-static-pie"):
            return [object_name(_STATIC_FUNCTIONS)]
        if self._is_linked_with("-shared", "-r"):
            return []  # it is a program in name only
        return [object_name(_EARLY_START)]

    def link_change(self) -> TargetChange:
        change = TargetChange()
        if self.target.type not in LINKED_TYPES:
            return change
        change.extra_objects = self._companions()
        for name in self.wrappers:
            change.link_options[name] = [
                *_hooks(self.compilers[name]).link,
                *self._wrapper_options(name),
                # For the debug information that LTO makes.
                *prefix_options(self.prefix_maps, self.target.compile_flags(name)),
            ]
        if options := self._runtime_link_options():
            change.link_options[""] = options
        if self.sled_step:
            for launcher in (f"{name}_LINKER_LAUNCHER" for name in self.compilers):
                launchers = str(self._path(self.sled_step)), self.target.properties.get(launcher)
                change.properties[launcher] = ";".join(filter(None, launchers))
            if not self.may_patch:
                change.notes.append("its hooks are connected after the link, not as it loads")
        return change

    def change(self, left_out: set[str]) -> TargetChange:
        change = self.link_change()
        compilers = self.compilers
        for language, compiler in compilers.items():
            flags = self.target.compile_flags(language)
            description = _DESCRIPTION + ([] if any("-gdwarf-" in f for f in flags) else [_DWARF])
            description += prefix_options(self.prefix_maps, flags)
            hooks = [*_hooks(compiler).on, *self._wrapper_options(language)]
            change.compile_options[language] = hooks + description
            if compiler.id == "Clang":
                continue
            for linter in (f"{language}_{name}" for name in _LINTERS):
                if linter in self.target.properties:
                    change.properties[linter] = ""
                    change.notes.append(f"{linter} is off, because it rejects GCC's hook flags")
        if left_out.intersection(self.target.sources) and self.build.may_precompile_headers(
            self.target
        ):
            change.notes.append(f"all its sources have hooks, {_SAME_AS_HEADER}")
            left_out = set()
        skipped = set()
        for source in self.target.sources:
            language = language_of(source) or ""
            if language in compilers and source in left_out:
                if options := _hooks(compilers[language]).off:
                    change.source_options[source] = list(options)
            elif language and language not in compilers:
                skipped.add(language)
        for language in sorted(skipped):
            reason = self.problems.get(language) or "hooks exist for C and C++ only"
            change.notes.append(f"its {language} sources are only sampled: {reason}")
        return change


def plan_hooks(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    compilers = {c for directory in build.directories for c in directory.compilers.values()}
    slow = {c.machine for c in compilers if c.machine and hook_kind(c.machine) == PORTABLE}
    has_sleds = not slow and any(c.id == "Clang" for c in compilers)
    may_patch = settings[PATCHING]
    part = replace(
        SAMPLER,
        extra_objects=("hide_sleds.S",) if has_sleds else (),
        optional_objects=(_EARLY_START, _STATIC_FUNCTIONS),
        defines={} if may_patch else {"INSTRUMENT_NO_PATCHING": "1"},
    )
    left_out, warnings = choose_sources(build, settings.selection.of_kind("file"))
    warnings += [
        f"{machine} has only the portable hooks, which time every call, so programs run much "
        "slower; leave hot sources out with INSTRUMENT_BLOCK"
        for machine in sorted(slow)
    ]
    result = Contribution(part, warnings=warnings)
    maps = prefix_maps(build)
    how = maps, may_patch, settings[DEFAULT_MODE] == "off"
    planners = {t.name: _TargetPlanner(build, t, *how) for t in build.targets}
    for name in (target.name for target in targets):
        if reason := planners[name].reason_to_skip(left_out):
            result.skipped[name] = reason
        else:
            result.injected[name] = planners[name].change(left_out)
    hooked = build.sharing_precompiled_headers(result.injected).intersection(planners)
    for name in hooked.difference(result.injected):
        result.indirect_changes[name] = planners[name].change(set())
        result.indirect_changes[name].notes.append(f"it has hooks, {_SAME_AS_HEADER}")
    for name in build.embedding(hooked) - hooked:
        result.indirect_changes[name] = planners[name].link_change()
    changed = (planners[name] for name in (*result.injected, *result.indirect_changes))
    result.files = list({f.path: f for p in changed for f in p.files}.values())
    return result

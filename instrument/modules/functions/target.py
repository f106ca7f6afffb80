"""Decides the compile and link options that give one target its function hooks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from instrument.base.errors import Problem
from instrument.base.folders import GENERATED
from instrument.modules.functions.options import debug_options, hook_options, turn_off_linters
from instrument.modules.functions.sources import hookable_sources, why_no_source_is_hooked
from instrument.modules.functions.wrapper import AssemblerWrapper, assembler_wrapper
from instrument.plan.build import LINKED_TYPES, Build, Compiler, Target, language_of
from instrument.plan.files import step_script
from instrument.plan.machines import AARCH64, PORTABLE, X86_64, hook_kind, language_problem
from instrument.plan.model import ANY_LANGUAGE, GeneratedFile, TargetChange, object_name
from instrument.plan.prefixes import prefix_options
from instrument.plan.runtime import SAMPLER

# Sources of the runtime that only programs are linked with: dynamic ones, and static ones.
EARLY_START = "early.S"
STATIC_FUNCTIONS = "static.S"
FIRST_ENTRY = "entry.S"  # for static ones that have an entry point of their own
TO_MATCH_HEADER = "to match a precompiled header; the lists apply when reporting"

# The runtime's references to these are weak, so a static link would leave them out.
_NEEDED_WHEN_STATIC = ("pthread_key_create", "pthread_setspecific")
# -e NAME, -eNAME and --entry=NAME, given to the compiler or passed on to the linker.
_ENTRY_OPTION = re.compile(
    r"(?<![\w-])(?:--entry[=,; ]+|-e[,; ]*)(?:-Wl,|-Xlinker[; ])?([\w.$]+)(?![\w-])"
)
_SCRIPT_OPTION = re.compile(r"(?<![\w-])(?:-T(?!text|data|bss)|--script)|\.lds?\b")


@cache
def _sled_script(step: str) -> GeneratedFile:
    module = "instrument.modules.functions.sleds"
    return step_script(f"{step}-sleds", module, [step], SAMPLER.folder)


@dataclass(frozen=True)
class TargetPlanner:
    """Plans one target."""

    build: Build
    target: Target
    prefix_maps: Mapping[str, str]
    may_patch: bool  # whether the program may change its own code
    is_dormant: bool  # whether it records nothing unless the environment asks for it

    @cached_property
    def _problems(self) -> dict[str, Problem | None]:
        """For each language that the target's folder enables, why it can have no hooks."""
        languages = self.build.compilers_of(self.target)
        return {name: language_problem(self.build, self.target, name) for name in languages}

    @cached_property
    def _compilers(self) -> dict[str, Compiler]:
        """The compilers that can add hooks, by language."""
        compilers = self.build.compilers_of(self.target)
        return {name: each for name, each in compilers.items() if not self._problems[name]}

    @cached_property
    def _hook_kinds(self) -> set[str]:
        return {hook_kind(compiler.machine) for compiler in self._compilers.values()}

    @cached_property
    def _wrappers(self) -> dict[str, AssemblerWrapper]:
        """The assembler's wrapper, for each language that needs one."""
        is_object_library = self.target.type == "OBJECT_LIBRARY"
        wrappers = {}
        for language, compiler in self._compilers.items():
            template = hook_options(compiler).wrapper
            if template:
                wrappers[language] = assembler_wrapper(
                    compiler.assembler,
                    SAMPLER.folder / template,
                    empty_hooks=is_object_library,
                    may_patch=self.may_patch,
                )
        return wrappers

    @cached_property
    def _link_launcher(self) -> GeneratedFile | None:
        """The script that rewrites Clang's XRay sleds after the link: see sleds.py."""
        has_clang = any(compiler.id == "Clang" for compiler in self._compilers.values())
        if not has_clang or self.target.type not in LINKED_TYPES or PORTABLE in self._hook_kinds:
            return None
        if not self.may_patch:
            return _sled_script("connect")
        if self.is_dormant and self._hook_kinds == {X86_64}:
            return _sled_script("disable")
        return None

    @cached_property
    def _link_text(self) -> str:
        """Everything that may hold one of the target's link options."""
        directory = self.target.directory
        inherited = directory.flags("C") + directory.flags("CXX") + directory.flags("EXE_LINKER")
        own = self.target.properties.values()
        return " ".join([*inherited, *own, self.build.links_of(self.target)])

    def _is_linked_with(self, *flags: str) -> bool:
        alternatives = "|".join(flags)
        return re.search(rf"(?<!\w)(?:{alternatives})(?![\w-])", self._link_text) is not None

    def _is_static(self) -> bool:
        return self._is_linked_with("-static", "-static-pie")

    def _may_lack_libc(self) -> bool:
        return self._is_linked_with("-nostdlib", "-nostartfiles", "-nodefaultlibs", "-nolibc")

    def _own_entry_point(self) -> str | None:
        """Returns the entry point of a static program without libc's start files, or else None.

        Nothing runs the constructors of such a program, so entry.S has to start the runtime.
        """
        if self.target.type != "EXECUTABLE" or PORTABLE in self._hook_kinds:
            return None
        if not self._is_linked_with("-nostdlib", "-nostartfiles"):
            return None
        if not self._is_linked_with("-static") or self._is_linked_with("-shared", "-r"):
            return None
        if self.build.system == "Android" or _SCRIPT_OPTION.search(self._link_text):
            return None  # a linker script may name any entry point
        named = _ENTRY_OPTION.findall(self._link_text)
        return str(named[-1]) if named else "_start"

    def _path_of(self, file: GeneratedFile) -> Path:
        return self.build.binary_dir / GENERATED / file.path

    def _wrapper_options(self, language: str) -> list[str]:
        if language not in self._wrappers:
            return []
        return [self._wrappers[language].option(self.build)]

    def _runtime_link_options(self) -> list[str]:
        options = []
        if PORTABLE in self._hook_kinds:
            options.append("-pthread")
        if self.target.type != "EXECUTABLE":
            # Where the runtime cannot copy its handlers out of a library, dlclose must leave it.
            if not self.may_patch or PORTABLE in self._hook_kinds:
                options.append("LINKER:-z,nodelete")
        elif AARCH64 in self._hook_kinds and self._is_static() and not self._may_lack_libc():
            options += [f"LINKER:--undefined={name}" for name in _NEEDED_WHEN_STATIC]
        entry_point = self._own_entry_point()
        if entry_point:
            options.append(f"LINKER:--undefined={entry_point}")
            options.append(f"LINKER:--defsym=__instrument_program_entry={entry_point}")
            options.append("LINKER:--entry=__instrument_first_entry")
        return options

    def _extra_objects(self) -> list[str]:
        if self.target.type != "EXECUTABLE":
            return []
        if self.build.system == "Android":
            return []  # Bionic runs the earliest constructors before it can read a property
        if self._own_entry_point():
            return [object_name(STATIC_FUNCTIONS), object_name(FIRST_ENTRY)]
        if self._is_static():
            return [object_name(STATIC_FUNCTIONS)]
        if self._is_linked_with("-shared", "-r"):
            return []  # it is a program in name only
        return [object_name(EARLY_START)]

    def _add_link_launcher(self, change: TargetChange, script: GeneratedFile) -> None:
        for language in self._compilers:
            name = f"{language}_LINKER_LAUNCHER"
            launchers = [str(self._path_of(script))]
            if self.target.properties.get(name):
                launchers.append(self.target.properties[name])
            change.properties[name] = ";".join(launchers)
        if not self.may_patch:
            change.notes.append("its hooks are connected after the link, not as it loads")

    def _add_source_options(self, change: TargetChange, left_out: set[str]) -> None:
        """Takes the hooks out of the sources that the lists leave out."""
        left_out = left_out.intersection(self.target.sources)
        if left_out and self.build.may_precompile_headers(self.target):
            change.notes.append(f"all its sources have hooks, {TO_MATCH_HEADER}")
            return
        for source in self.target.sources:
            compiler = self._compilers.get(language_of(source) or "")
            if compiler and source in left_out and hook_options(compiler).off:
                change.source_options[source] = list(hook_options(compiler).off)

    def _note_unhooked_languages(self, change: TargetChange) -> None:
        languages = {language_of(source) or "" for source in self.target.sources}
        for language in sorted(languages):
            if language and language not in self._compilers:
                reason = self._problems.get(language) or "hooks exist for C and C++ only"
                change.notes.append(f"its {language} sources are only sampled: {reason}")

    def reason_to_skip(self, left_out: set[str]) -> str | None:
        """Returns why the target gets no hooks. `left_out` are the sources that the lists block."""
        languages = {language_of(source) or "" for source in hookable_sources(self.target)}
        problems = [self._problems.get(name) for name in sorted(languages or self._problems)]
        if all(problems):
            return str(problems[0])
        return why_no_source_is_hooked(self.target, left_out)

    def files(self) -> list[GeneratedFile]:
        """Returns the scripts that the target's options name."""
        files: list[GeneratedFile] = []
        for wrapper in self._wrappers.values():
            files += wrapper.files
        if self._link_launcher:
            files.append(self._link_launcher)
        return files

    def link_change(self) -> TargetChange:
        """Returns what the target needs to link code that has hooks."""
        change = TargetChange()
        if self.target.type not in LINKED_TYPES:
            return change
        change.extra_objects = self._extra_objects()
        for language in self._wrappers:
            change.link_options[language] = [
                *hook_options(self._compilers[language]).link,
                *self._wrapper_options(language),
                # For the debug information that LTO makes.
                *prefix_options(self.prefix_maps, self.target.compile_flags(language)),
            ]
        runtime_options = self._runtime_link_options()
        if runtime_options:
            change.link_options[ANY_LANGUAGE] = runtime_options
        if self._link_launcher:
            self._add_link_launcher(change, self._link_launcher)
        return change

    def change(self, left_out: set[str]) -> TargetChange:
        """Returns what gives the target hooks, in all its sources but those in `left_out`."""
        change = self.link_change()
        for language, compiler in self._compilers.items():
            change.compile_options[language] = [
                *hook_options(compiler).on,
                *self._wrapper_options(language),
                "-fasynchronous-unwind-tables",  # for the sampler; it does not change the code
                *debug_options(self.target.compile_flags(language), self.prefix_maps),
            ]
            if compiler.id != "Clang":
                turn_off_linters(change, self.target, language)
        self._add_source_options(change, left_out)
        self._note_unhooked_languages(change)
        return change

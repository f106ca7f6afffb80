"""Decides the compile and link options that give one target its function hooks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from instrument.base.errors import Code, Problem
from instrument.base.folders import GENERATED
from instrument.modules.functions.options import (
    add_debug_options,
    add_hook_options,
    add_lto_options,
    hook_options,
)
from instrument.modules.functions.probe import Probe, probe, untested_flags
from instrument.modules.functions.sources import (
    hookable_sources,
    leave_out_sources,
    why_no_source_is_hooked,
)
from instrument.modules.functions.startup import add_startup
from instrument.modules.functions.wrapper import AssemblerWrapper, hook_wrapper
from instrument.plan import flags
from instrument.plan.build import LINKED_TYPES, Build, Compiler, Target
from instrument.plan.files import step_script
from instrument.plan.machines import PORTABLE, hook_kind, language_problem
from instrument.plan.model import GeneratedFile, TargetChange
from instrument.plan.runtime import SAMPLER

_ANCHOR = GeneratedFile("anchor.h", SAMPLER.folder / "anchor.h", is_verbatim=True)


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
    def _probes(self) -> dict[str, Probe]:
        """For each language that the target's folder enables, whether it can compile hooks."""
        probes = {}
        for language, compiler in self.build.compilers_of(self.target).items():
            problem = language_problem(self.build, self.target, language)
            if problem:
                probes[language] = Probe(problem)
            else:
                own = untested_flags(self.build.compile_flags_of(self.target, language))
                probes[language] = probe(compiler, own, self.may_patch, self._folder)
        return probes

    @cached_property
    def _folder(self) -> Path:
        return self.build.binary_dir / GENERATED

    @cached_property
    def _compilers(self) -> dict[str, Compiler]:
        """The compilers that can add hooks, by language."""
        compilers = self.build.compilers_of(self.target)
        return {name: each for name, each in compilers.items() if not self._probes[name].problem}

    @cached_property
    def _problems(self) -> dict[str, Problem | None]:
        """For each of those languages, why the target's own sources can have no hooks."""
        problems = {language: each.problem for language, each in self._probes.items()}
        for language, compiler in self._compilers.items():
            if hook_options(compiler).takes_patchable_entry:
                flag = flags.OWN_HOOKS.find(self.build.compile_flags_of(self.target, language))
                if flag:
                    cause = f"its own {flag} takes the place of the hooks"
                    problems[language] = Problem(Code.UNSUPPORTED, cause, "build it without that")
        return problems

    @cached_property
    def _hook_kinds(self) -> set[str]:
        return {hook_kind(compiler.machine) for compiler in self._compilers.values()}

    @cached_property
    def _wrappers(self) -> dict[str, AssemblerWrapper]:
        """The assembler's wrapper, for each language that needs one."""
        is_object_library = self.target.type == "OBJECT_LIBRARY"
        wrappers = {}
        for language, compiler in self._compilers.items():
            wrapper = hook_wrapper(compiler, self.may_patch, empty_hooks=is_object_library)
            if wrapper:
                wrappers[language] = wrapper
        return wrappers

    @cached_property
    def _has_sleds(self) -> bool:
        has_clang = any(compiler.id == "Clang" for compiler in self._compilers.values())
        return has_clang and PORTABLE not in self._hook_kinds

    @cached_property
    def _sled_step(self) -> GeneratedFile | None:
        """The script that rewrites Clang's XRay sleds after the link: see sleds.py."""
        if not self._has_sleds or self.target.type not in LINKED_TYPES:
            return None
        if not self.may_patch:
            return _sled_script("connect")
        if self.is_dormant:
            return _sled_script("disable")
        return None

    @cached_property
    def _needs_anchor(self) -> bool:
        return self._has_sleds and self.target.type == "STATIC_LIBRARY"

    def _may_precompile(self, language: str) -> bool:
        return not self._problems[language] and self.build.may_precompile_headers(self.target)

    def _path_of(self, file: GeneratedFile) -> str:
        return str(self._folder / file.path)

    def _wrapper_options(self, language: str) -> list[str]:
        if language not in self._wrappers:
            return []
        return [self._wrappers[language].option(self.build)]

    def _add_runtime_link_options(self, change: TargetChange) -> None:
        is_portable = PORTABLE in self._hook_kinds
        if is_portable:
            change.add_link_options(["-pthread"])
        if self.target.type == "EXECUTABLE":
            add_startup(change, self._hook_kinds, self.build.system)
        elif is_portable or not self.may_patch:
            # Where the runtime cannot copy its handlers out of a library, dlclose must leave it.
            change.add_link_options(["LINKER:-z,nodelete"])

    def _note_unhooked_languages(self, change: TargetChange) -> None:
        languages = {self.target.language_of(source) or "" for source in self.target.sources}
        for language in sorted(languages):
            if language and (language not in self._problems or self._problems[language]):
                reason = self._problems.get(language) or "hooks exist for C and C++ only"
                change.notes.append(f"its {language} sources are only sampled: {reason}")

    def reason_to_skip(self, left_out: set[str]) -> str | None:
        """Returns why the target gets no hooks. `left_out` are the sources that the lists block."""
        languages = {self.target.language_of(each) or "" for each in hookable_sources(self.target)}
        problems = [self._problems.get(name) for name in sorted(languages or self._problems)]
        if all(problems):
            return str(problems[0])
        return why_no_source_is_hooked(self.target, left_out)

    def warnings(self) -> set[str]:
        """Returns what the user should know about the target's hooks."""
        return {each.warning for each in self._probes.values() if each.warning}

    def files(self) -> list[GeneratedFile]:
        """Returns the files that the target's options name."""
        files: list[GeneratedFile] = []
        for wrapper in self._wrappers.values():
            files += wrapper.files
        if self._sled_step:
            files.append(self._sled_step)
        if self._needs_anchor:
            files.append(_ANCHOR)
        return files

    def link_change(self) -> TargetChange:
        """Returns what the target needs to link code that has hooks."""
        change = TargetChange()
        if self.target.type not in LINKED_TYPES:
            return change
        for language in self._wrappers:
            hooks = hook_options(self._compilers[language])
            options = [*hooks.link, *self._wrapper_options(language)]
            add_lto_options(change, self.build, self.target, language, options, self.prefix_maps)
            if hooks.takes_patchable_entry:
                change.not_with(flags.OWN_HOOKS, options)
        self._add_runtime_link_options(change)
        if self._sled_step:
            change.after_link.append(self._path_of(self._sled_step))
            if not self.may_patch:
                change.notes.append("its hooks are connected after the link, not as it loads")
        return change

    def change(self, left_out: set[str]) -> TargetChange:
        """Returns what gives the target hooks, in all its sources but those in `left_out`."""
        change = self.link_change()
        for language, compiler in self._compilers.items():
            hooks = hook_options(compiler)
            options = [*hooks.compile, *self._wrapper_options(language)]
            if self._needs_anchor and compiler.id == "Clang":
                options.append(f"--include={self._path_of(_ANCHOR)}")
                change.not_with(flags.CXX_MODULES, options[-1:])  # nothing may precede `module`
            add_hook_options(change, language, options)
            if hooks.takes_patchable_entry:
                change.not_with(flags.OWN_HOOKS, options)
            if compiler.id == "Clang" and self._may_precompile(language):
                # The header records these options, and clang-tidy must read it with the same.
                change.visible_options[language] = list(hooks.compile)
            # For the sampler. It does not change the code.
            change.compile_options[language].append("-fasynchronous-unwind-tables")
            add_debug_options(change, language, self.prefix_maps)
        leave_out_sources(change, self.build, self.target, left_out)
        self._note_unhooked_languages(change)
        return change

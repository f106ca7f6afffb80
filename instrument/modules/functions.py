"""C and C++ function hooks, placed by the compiler after inlining."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from types import MappingProxyType

from instrument.generate.build import LANGUAGES, LINKED_TYPES, Build, Compiler, Target, language_of
from instrument.generate.plan import Contribution, GeneratedFile, RuntimePart, TargetChange
from instrument.generate.platform import language_obstacle
from instrument.generate.prefixes import prefix_maps, prefix_options
from instrument.locations import GENERATED, RUNTIME_MODULES, project_path, short_hash
from instrument.modules.interface import Diagnosis, Module
from instrument.selection import Chooser, Pattern, Selection
from instrument.settings import Settings

FOLDER = RUNTIME_MODULES / "functions"
# With no hooks in the code, the module still samples, and finds the callers of others' frames.
SAMPLER = RuntimePart(FOLDER, ("x86_64.S",), "functions.c", "functions")
_WRAPPER = FOLDER / "as.in"

# For the report's lines, and for the sampler's walk. Neither changes the code.
_DESCRIPTION = ["-g", "-fasynchronous-unwind-tables"]
# Not -pg, which is an error beside -fomit-frame-pointer.
_GCC_HOOKS = ["-p", "-mfentry", "-minstrument-return=call"]
# With LTO the code is made by the link, where -p would bring in gprof's start-up code.
_GCC_LINK_HOOKS = ["-fprofile", "-mfentry", "-minstrument-return=call"]
# With version 5, addr2line can put GCC's functions in the wrong file, and Valgrind 3.19 gives up
# on Clang's.
_DWARF = "-gdwarf-4"
# Alignment keeps each sled replaceable in one store.
_CLANG_HOOKS = ["-fxray-instrument", "-fxray-instruction-threshold=1", "-falign-functions=16"]
_NO_HOOKS = {"GNU": ["-fno-profile"], "Clang": ["-fno-xray-instrument", "-Qunused-arguments"]}
_SAME_AS_HEADER = "to match a precompiled header; the lists apply when reporting"
# These run Clang's parser with the compiler's flags, and it rejects GCC's hook flags.
_LINTERS = ("CLANG_TIDY", "INCLUDE_WHAT_YOU_USE")


@cache
def _wrapper(assembler: str, empty_hooks: bool) -> GeneratedFile:
    """Named by its content, so that a build tool or ccache sees a new wrapper as a new flag."""
    folder = f"assembler-{short_hash(assembler, empty_hooks, _WRAPPER.read_bytes())[:8]}"
    values = {"assembler": assembler, "empty_hooks": empty_hooks}
    return GeneratedFile(f"{folder}/as", _WRAPPER, values, executable=True)


def _files_under(folder: str) -> Iterator[str]:
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (os.path.join(above, name) for name in names)


def _choose_sources(build: Build, lists: Selection) -> tuple[set[str], list[str]]:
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

    @cached_property
    def obstacles(self) -> dict[str, str | None]:
        compilers = self.build.compilers_of(self.target)
        return {name: language_obstacle(self.build, self.target, name) for name in compilers}

    @cached_property
    def compilers(self) -> dict[str, Compiler]:
        """Those that can add hooks."""
        every = self.build.compilers_of(self.target)
        return {name: every[name] for name, obstacle in self.obstacles.items() if not obstacle}

    def reason_to_skip(self, left_out: set[str]) -> str | None:
        compiled = [source for source in self.target.sources if language_of(source)]
        ours = [source for source in compiled if language_of(source) in LANGUAGES]
        languages = {language_of(source) or "" for source in ours} or set(self.obstacles)
        obstacles = [self.obstacles.get(language) for language in sorted(languages)]
        if all(obstacles):
            return obstacles[0]
        if compiled and not ours:
            return "it has no C or C++ source"
        if ours and left_out.issuperset(ours):
            return "the file lists leave out all its sources"
        return None

    @cached_property
    def wrappers(self) -> dict[str, GeneratedFile]:
        """For each language that GCC compiles."""
        return {
            language: _wrapper(compiler.assembler, self.target.type == "OBJECT_LIBRARY")
            for language, compiler in self.compilers.items()
            if compiler.id == "GNU"
        }

    def _wrapper_option(self, language: str) -> str:
        return f"-B{(self.build.binary_dir / GENERATED / self.wrappers[language].path).parent}/"

    def link_change(self) -> TargetChange:
        languages = self.wrappers if self.target.type in LINKED_TYPES else ()
        options = {name: [*_GCC_LINK_HOOKS, self._wrapper_option(name)] for name in languages}
        for name in options:  # for the debug information that LTO makes
            options[name] += prefix_options(self.prefix_maps, self.target.compile_flags(name))
        return TargetChange(link_options=options)

    def change(self, left_out: set[str]) -> TargetChange:
        change = self.link_change()
        compilers = self.compilers
        for language, compiler in compilers.items():
            flags = self.target.compile_flags(language)
            description = _DESCRIPTION + ([] if any("-gdwarf-" in f for f in flags) else [_DWARF])
            description += prefix_options(self.prefix_maps, flags)
            if compiler.id == "Clang":
                change.compile_options[language] = _CLANG_HOOKS + description
                continue
            change.compile_options[language] = [
                *_GCC_HOOKS,
                self._wrapper_option(language),
                *description,
            ]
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
                change.source_options[source] = _NO_HOOKS[compilers[language].id]
            elif language and language not in compilers:
                skipped.add(language)
        for language in sorted(skipped):
            reason = self.obstacles.get(language) or "hooks exist for C and C++ only"
            change.notes.append(f"its {language} sources are only sampled: {reason}")
        return change


class Functions(Module):
    name = "functions"
    frame_kinds = MappingProxyType({"function": "function"})

    def obstacle(self, build: Build) -> str | None:
        return None if build.compilers else "the project enables neither C nor C++"

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        compilers = {c for directory in build.directories for c in directory.compilers.values()}
        companions = ("hide_sleds.S",) if any(c.id == "Clang" for c in compilers) else ()
        part = replace(SAMPLER, companions=companions)
        left_out, warnings = _choose_sources(build, settings.selection.of_kind("file"))
        result = Contribution(part, warnings=warnings)
        maps = prefix_maps(build)
        planners = {target.name: _TargetPlanner(build, target, maps) for target in build.targets}
        for name in (target.name for target in targets):
            if reason := planners[name].reason_to_skip(left_out):
                result.skipped[name] = reason
            else:
                result.injected[name] = planners[name].change(left_out)
        hooked = build.sharing_precompiled_headers(result.injected).intersection(planners)
        for name in hooked.difference(result.injected):
            result.carrier_changes[name] = planners[name].change(set())
            result.carrier_changes[name].notes.append(f"it has hooks, {_SAME_AS_HEADER}")
        for name in build.embedding(hooked) - hooked:
            result.carrier_changes[name] = planners[name].link_change()
        changed = (planners[name] for name in (*result.injected, *result.carrier_changes))
        result.files = list({f.path: f for p in changed for f in p.wrappers.values()}.values())
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.host import find_compilers

        found = find_compilers()
        usable = [str(compiler) for compiler, obstacle in found if not obstacle]
        if usable:
            return [Diagnosis(self.name, True, "with " + ", ".join(dict.fromkeys(usable)))]
        needed = found[0][1] if found else None
        return [Diagnosis(self.name, False, needed or "found no compiler; install GCC or Clang")]


MODULE = Functions()

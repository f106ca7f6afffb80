"""A CMake build as the planner sees it: its folders, compilers and targets."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

LANGUAGES = ("C", "CXX")  # those that can have hooks, by CMake's names
# CMake's types of target: those that are linked, and those whose code goes into others' links.
LINKED_TYPES = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
EMBEDDED_TYPES = ("STATIC_LIBRARY", "OBJECT_LIBRARY")

_LANGUAGE_BY_SUFFIX = {
    ".c": "C",
    **dict.fromkeys((".C", ".cc", ".cpp", ".cxx", ".c++", ".CPP", ".cppm", ".ixx"), "CXX"),
    **dict.fromkeys((".s", ".S", ".asm", ".nasm"), "assembly"),
    ".cu": "CUDA",
    **dict.fromkeys((".f", ".F", ".f90", ".F90", ".f95", ".f03", ".for"), "Fortran"),
    **dict.fromkeys((".m", ".mm"), "Objective-C"),
}


def language_of(source: str) -> str | None:
    """Returns a source's language, or None for headers and other files that are not compiled."""
    return _LANGUAGE_BY_SUFFIX.get(os.path.splitext(source)[1])


def split_flags(text: str) -> list[str]:
    """Splits a string of flags as a shell would."""
    if not any(character in text for character in "\"'\\"):
        return text.split()  # much faster than shlex
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()


def _split_options(text: str) -> list[str]:
    return split_flags(text.replace(";", " ").replace("SHELL:", ""))


@dataclass(frozen=True)
class Compiler:
    """A C or C++ compiler."""

    command: tuple[str, ...]  # with the arguments that choose its platform
    id: str  # CMake's name for its maker, such as GNU or Clang
    version: str
    machine: str = ""  # its target triple
    assembler: str = ""  # the program that it runs to assemble

    def __str__(self) -> str:
        name = self.id or os.path.basename(self.command[0])
        if name == "GNU":
            name = "GCC"
        return f"{name} {self.version}".strip()

    def is_at_least(self, oldest: Mapping[str, int]) -> bool:
        """Says whether it is new enough. `oldest` has a major version for each supported id."""
        major = self.version.partition(".")[0]
        return self.id in oldest and major.isdigit() and int(major) >= oldest[self.id]


@dataclass(frozen=True)
class Directory:
    """A folder with a CMakeLists.txt."""

    source_dir: str
    binary_dir: str
    compilers: Mapping[str, Compiler] = field(default_factory=dict)  # by language
    variables: Mapping[str, str] = field(default_factory=dict)  # the CMAKE_ ones that matter
    imported_includes: str = ""  # the include folders of its imported targets, as a CMake list

    def flags(self, tool: str) -> list[str]:
        """Returns CMAKE_<tool>_FLAGS, with those of each configuration that is built."""
        prefix = f"CMAKE_{tool}_FLAGS"
        values = [value for name, value in self.variables.items() if name.startswith(prefix)]
        return split_flags(" ".join(values))


@dataclass(frozen=True)
class Target:
    """A program or a library of the project."""

    name: str
    type: str
    directory: Directory
    sources: tuple[str, ...] = ()  # absolute, as far as they are known before generation
    uses: tuple[str, ...] = ()  # the names of the targets that it links or takes objects from
    properties: Mapping[str, str] = field(default_factory=dict)
    # The LANGUAGE that the project gives a source, where its suffix is not one of C or C++.
    source_languages: Mapping[str, str] = field(default_factory=dict)

    def language_of(self, source: str) -> str | None:
        """Returns the language that one of its sources is compiled as, or None if it is not."""
        named = self.source_languages.get(source)
        return named if named in LANGUAGES else language_of(source)

    def compile_flags(self, language: str) -> list[str]:
        """Returns its folder's flags for a language, and then its own."""
        flags = self.properties.get("COMPILE_FLAGS", "")
        options = self.properties.get("COMPILE_OPTIONS", "")
        return self.directory.flags(language) + _split_options(f"{flags} {options}")


@dataclass(frozen=True)
class Build:
    """One configured CMake project."""

    directories: tuple[Directory, ...]  # the top folder is first
    targets: tuple[Target, ...]
    # Whether the project declares ENABLE_PROFILING for a purpose of its own.
    owns_switch: bool = False
    # What the CMake files of modules and platforms noted, by their names.
    notes: Mapping[str, Sequence[dict[str, str]]] = field(default_factory=dict)
    # Its ExternalProjects, as cmake/external.cmake describes them.
    externals: Sequence[Mapping[str, str]] = ()
    is_external: bool = False  # whether it is itself an ExternalProject of a profiled build

    @property
    def top(self) -> Directory:
        """The project's top folder."""
        return self.directories[0]

    @property
    def source_dir(self) -> Path:
        return Path(self.top.source_dir)

    @property
    def binary_dir(self) -> Path:
        return Path(self.top.binary_dir)

    @property
    def system(self) -> str:
        """The operating system that it builds for, as CMake names it."""
        return self.top.variables.get("CMAKE_SYSTEM_NAME", "")

    @cached_property
    def compilers(self) -> dict[str, Compiler]:
        """The first compiler of each language. A language may be enabled only in a subfolder."""
        found: dict[str, Compiler] = {}
        for directory in self.directories:
            found = {**directory.compilers, **found}
        return found

    def compilers_of(self, target: Target) -> dict[str, Compiler]:
        """Returns a target's compiler for each language."""
        return {**self.compilers, **target.directory.compilers}

    def all_compilers(self) -> set[Compiler]:
        """Returns the compilers of every folder."""
        compilers: set[Compiler] = set()
        for directory in self.directories:
            compilers.update(directory.compilers.values())
        return compilers

    @cached_property
    def _passes_on_precompiled_headers(self) -> bool:
        return any("INTERFACE_PRECOMPILE_HEADERS" in target.properties for target in self.targets)

    def may_precompile_headers(self, target: Target) -> bool:
        """Says whether a target has precompiled headers, or could get them from a library."""
        has_own = any(name.startswith("PRECOMPILE_HEADERS") for name in target.properties)
        return has_own or self._passes_on_precompiled_headers

    def sharing_precompiled_headers(self, names: Iterable[str]) -> set[str]:
        """Returns the named targets, and those that use the same precompiled header as one."""
        neighbours: dict[str, list[str]] = {}
        for target in self.targets:
            owner = target.properties.get("PRECOMPILE_HEADERS_REUSE_FROM")
            if owner:
                neighbours.setdefault(owner, []).append(target.name)
                neighbours.setdefault(target.name, []).append(owner)
        start = set(names)
        return start | _reachable(start, neighbours)

    @cached_property
    def _targets_by_name(self) -> dict[str, Target]:
        return {target.name: target for target in self.targets}

    def _libraries_of(self, target: Target) -> list[Target]:
        """Returns the project's libraries that a target links, and those that they pass on."""
        libraries = []
        seen = {target.name}
        pending = [(target, "LINK_LIBRARIES")]
        while pending:
            user, property_name = pending.pop()
            written = user.properties.get(property_name, "")
            for used in sorted(set(user.uses) - seen):
                may_be_linked = used in written or "::" in written  # an alias hides the name
                if may_be_linked and used in self._targets_by_name:
                    seen.add(used)
                    libraries.append(self._targets_by_name[used])
                    pending.append((libraries[-1], "INTERFACE_LINK_LIBRARIES"))
        return libraries

    def links_of(self, target: Target) -> str:
        """Returns a target's link items and those that its libraries pass on, as a CMake list."""
        items = [target.properties.get("LINK_LIBRARIES", "")]
        for library in self._libraries_of(target):
            items += [library.name, library.properties.get("INTERFACE_LINK_LIBRARIES", "")]
        return ";".join(items)

    @cached_property
    def _inherited_options(self) -> dict[str, list[str]]:
        """The compile options that each target's libraries pass on to it, by its name."""
        if not any("INTERFACE_COMPILE_OPTIONS" in target.properties for target in self.targets):
            return {}
        inherited: dict[str, list[str]] = {}
        for target in self.targets:
            options = inherited[target.name] = []
            for library in self._libraries_of(target):
                options += _split_options(library.properties.get("INTERFACE_COMPILE_OPTIONS", ""))
        return inherited

    def compile_flags_of(self, target: Target, language: str) -> list[str]:
        """Returns a target's flags for a language, and then those that its libraries pass on."""
        return target.compile_flags(language) + self._inherited_options.get(target.name, [])

    def embedding(self, names: Iterable[str]) -> set[str]:
        """Returns the targets whose links may take in object code of the named targets."""
        users: dict[str, list[str]] = {}
        for target in self.targets:
            for used in target.uses:
                users.setdefault(used, []).append(target.name)
        embedded = {target.name for target in self.targets if target.type in EMBEDDED_TYPES}
        # The search goes on past a shared library, which passes its public libraries on.
        return _reachable(embedded.intersection(names), users)


def _reachable(start: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    """Returns the names that one or more edges lead to from any name in `start`."""
    found: set[str] = set()
    pending = list(start)
    while pending:
        for name in edges.get(pending.pop(), ()):
            if name not in found:
                found.add(name)
                pending.append(name)
    return found

"""A build, as the planner sees it."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

LANGUAGES = ("C", "CXX")
LINKED_TYPES = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
EMBEDDED_TYPES = ("STATIC_LIBRARY", "OBJECT_LIBRARY")

_SUFFIXES = {
    "C": ".c",
    "CXX": ".C .cc .cpp .cxx .c++ .CPP .cppm .ixx",
    "assembly": ".s .S .asm .nasm",
    "CUDA": ".cu",
    "Fortran": ".f .F .f90 .F90 .f95 .f03 .for",
    "Objective-C": ".m .mm",
}
_LANGUAGE_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def language_of(source: str) -> str | None:
    """None for headers and other files that are not compiled."""
    return _LANGUAGE_OF.get(os.path.splitext(source)[1])


def split_flags(text: str) -> list[str]:
    try:
        return shlex.split(text) if any(mark in text for mark in "\"'\\") else text.split()
    except ValueError:
        return text.split()


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]  # with the arguments that choose its platform
    id: str
    version: str
    machine: str = ""
    assembler: str = ""

    def __str__(self) -> str:
        name = {"GNU": "GCC", "": os.path.basename(self.command[0])}.get(self.id, self.id)
        return f"{name} {self.version}".strip()

    @property
    def major(self) -> int:
        major = self.version.partition(".")[0]
        return int(major) if major.isdigit() else 0

    def is_at_least(self, oldest: Mapping[str, int]) -> bool:
        """Says whether it is new enough. `oldest` has a major version for each supported id."""
        return self.id in oldest and self.major >= oldest[self.id]


@dataclass(frozen=True)
class Directory:
    source_dir: str
    binary_dir: str
    compilers: Mapping[str, Compiler] = field(default_factory=dict)
    variables: Mapping[str, str] = field(default_factory=dict)

    def flags(self, tool: str) -> list[str]:
        """CMAKE_<tool>_FLAGS, with those of each configuration that is built."""
        values = (v for name, v in self.variables.items() if name.startswith(f"CMAKE_{tool}_FLAGS"))
        return split_flags(" ".join(values))


@dataclass(frozen=True)
class Target:
    name: str
    type: str
    directory: Directory
    sources: tuple[str, ...] = ()  # absolute, as far as they are known before generation
    uses: tuple[str, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)

    def compile_flags(self, language: str) -> list[str]:
        own = (self.properties.get(name, "") for name in ("COMPILE_FLAGS", "COMPILE_OPTIONS"))
        return self.directory.flags(language) + split_flags(" ".join(own).replace(";", " "))


@dataclass(frozen=True)
class Build:
    directories: tuple[Directory, ...]
    targets: tuple[Target, ...]
    # The project declares ENABLE_PROFILING for a purpose of its own.
    owns_switch: bool = False
    # What modules' own CMake files noted, by module.
    notes: Mapping[str, Sequence[dict[str, str]]] = field(default_factory=dict)
    # Its ExternalProjects, as cmake/external.cmake describes them; and whether it is one itself.
    externals: Sequence[Mapping[str, str]] = ()
    is_external: bool = False

    @property
    def top(self) -> Directory:
        """The project's top folder."""
        return self.directories[0]

    @property
    def source_dir(self) -> Path:
        return Path(self.directories[0].source_dir)

    @property
    def binary_dir(self) -> Path:
        return Path(self.directories[0].binary_dir)

    @property
    def system(self) -> str:
        return self.directories[0].variables.get("CMAKE_SYSTEM_NAME", "")

    @cached_property
    def compilers(self) -> dict[str, Compiler]:
        """The first compiler of each language. A language may be enabled only in a subfolder."""
        found: dict[str, Compiler] = {}
        for directory in self.directories:
            found = {**directory.compilers, **found}
        return found

    def compilers_of(self, target: Target) -> dict[str, Compiler]:
        return {**self.compilers, **target.directory.compilers}

    @cached_property
    def _lends_precompiled_headers(self) -> bool:
        return any("INTERFACE_PRECOMPILE_HEADERS" in target.properties for target in self.targets)

    def may_precompile_headers(self, target: Target) -> bool:
        own = any(name.startswith("PRECOMPILE_HEADERS") for name in target.properties)
        return own or self._lends_precompiled_headers

    def sharing_precompiled_headers(self, names: Iterable[str]) -> set[str]:
        """The named targets, and those that use the same precompiled header as one of them."""
        pairs = [
            {target.name, owner}
            for target in self.targets
            if (owner := target.properties.get("PRECOMPILE_HEADERS_REUSE_FROM"))
        ]
        found = set(names)
        while fresh := {name for pair in pairs if pair & found for name in pair} - found:
            found |= fresh
        return found

    @cached_property
    def _by_name(self) -> dict[str, Target]:
        return {target.name: target for target in self.targets}

    def links_of(self, target: Target) -> str:
        """Its own link items, and those that its libraries pass on, as they were written."""
        texts, pending, seen = [], [(target, "LINK_LIBRARIES")], {target.name}
        while pending:
            user, name = pending.pop()
            texts.append(text := user.properties.get(name, ""))
            for used in sorted(self._by_name.keys() & set(user.uses) - seen):
                if used in text or "::" in text:  # an alias hides the name
                    seen.add(used)
                    texts.append(used)
                    pending.append((self._by_name[used], "INTERFACE_LINK_LIBRARIES"))
        return ";".join(texts)

    def embedding(self, names: Iterable[str]) -> set[str]:
        """The targets whose links may take in object code of the named targets."""
        users: dict[str, list[Target]] = {}
        for target in self.targets:
            for used in target.uses:
                users.setdefault(used, []).append(target)
        embedded = {target.name for target in self.targets if target.type in EMBEDDED_TYPES}
        pending = list(embedded.intersection(names))
        found: set[str] = set()
        while pending:
            # Even a shared library passes its public libraries on to those who link it.
            fresh = {user.name for user in users.get(pending.pop(), ())} - found
            found |= fresh
            pending += fresh
        return found

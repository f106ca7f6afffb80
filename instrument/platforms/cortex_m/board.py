"""Finds out from a bare-metal Arm build's flags which processors it is for."""

import re
from functools import cached_property

from instrument.base.errors import Code, Problem
from instrument.plan.build import LANGUAGES, Build, Compiler

# Clang 14 puts hooks into naked functions, which breaks them.
_OLDEST_COMPILERS = {"GNU": 11, "Clang": 19}
_PROCESSOR_FLAG = re.compile(r"(?:-mcpu=|-march=|-target[= ](?=\w+v\d))([\w.-]+)")
_M_PROFILE = re.compile(r"cortex-m|star-mc|(arm|thumb)v\d(\.\d)?[es]?-?m\b")
# Armv6-M and Armv8-M Baseline lack most 32-bit Thumb instructions, and such chips have little RAM.
_BASELINE = re.compile(r"cortex-m(0|0plus|1|23)\b|v6|\.base")
_OPTION_PROPERTIES = (
    "COMPILE_OPTIONS",
    "COMPILE_FLAGS",
    "LINK_OPTIONS",
    "LINK_FLAGS",
    "LINK_LIBRARIES",
)


def compiler_problem(compiler: Compiler) -> Problem | None:
    """Returns why a compiler cannot put hooks into firmware, or None if it can."""
    if compiler.is_at_least(_OLDEST_COMPILERS):
        return None
    return Problem(
        Code.UNSUPPORTED,
        f"the compiler {compiler} is not supported for Cortex-M",
        f"use GCC {_OLDEST_COMPILERS['GNU']} or Clang {_OLDEST_COMPILERS['Clang']} or later",
    )


class Board:
    """Answers questions about the hardware that a build is for."""

    def __init__(self, build: Build) -> None:
        self.build = build

    @cached_property
    def options(self) -> str:
        """All the options that any target is compiled or linked with, as one text to search."""
        options: list[str] = []
        for compiler in self.build.compilers.values():
            options += compiler.command[1:]
        for directory in self.build.directories:
            for tool in (*LANGUAGES, "EXE_LINKER"):
                options += directory.flags(tool)
        for target in self.build.targets:
            for name in _OPTION_PROPERTIES:
                options.append(target.properties.get(name, ""))
        for note in self.build.notes.get("cortex_m", ()):
            options.append(note["options"])
        return " ".join(options)

    @cached_property
    def processors(self) -> list[str]:
        """The processors and architectures that the options name."""
        return sorted(set(_PROCESSOR_FLAG.findall(self.options)))

    @property
    def has_baseline_processor(self) -> bool:
        """Whether any of the processors is a small one, such as a Cortex-M0."""
        return any(_BASELINE.search(name) for name in self.processors)

    @property
    def machine_flags(self) -> list[str]:
        """The flags for code that runs on each of the build's processors, whatever its FPU."""
        architecture = "armv6s-m" if self.has_baseline_processor else "armv7-m"
        return ["-mthumb", f"-march={architecture}", "-mfloat-abi=soft"]

    def supported_compilers(self) -> list[Compiler]:
        """Returns the build's compilers that can make hooks, that of C first."""
        compilers = [compiler for _, compiler in sorted(self.build.compilers.items())]
        return [compiler for compiler in compilers if not compiler_problem(compiler)]

    def problem(self) -> Problem | None:
        """Returns why no part of the build can be profiled, or None."""
        for name in self.processors:
            if not _M_PROFILE.match(name):
                cause = f"the processor {name} is not supported without Linux"
                return Problem(Code.UNSUPPORTED, cause, "build for a Cortex-M")
        if not self.processors:
            fix = "add one such as -mcpu=cortex-m4"
            return Problem(Code.BAD_INPUT, "no flag names the processor", fix)
        if "-mbig-endian" in self.options:
            fix = "build for a little-endian Cortex-M"
            return Problem(Code.UNSUPPORTED, "-mbig-endian is not supported", fix)
        problems = [compiler_problem(compiler) for compiler in self.build.compilers.values()]
        if all(problems):
            return problems[0]
        return None

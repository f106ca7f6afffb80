"""What a bare-metal Arm build's flags say about its processor."""

import re
from dataclasses import dataclass
from functools import cached_property

from instrument.base.errors import Code, Problem
from instrument.plan.build import LANGUAGES, Build, Compiler

# Clang 14 puts hooks into naked functions, which breaks them.
_OLDEST = {"GNU": 11, "Clang": 19}
_PROCESSOR = re.compile(r"(?:-mcpu=|-march=|-target[= ](?=\w+v\d))([\w.-]+)")
_M_PROFILE = re.compile(r"cortex-m|star-mc|(arm|thumb)v\d(\.\d)?[es]?-?m\b")
_BASELINE = re.compile(r"cortex-m(0|0plus|1|23)\b|v6|\.base")


def compiler_problem(compiler: Compiler) -> Problem | None:
    """Returns why a compiler cannot put hooks into firmware, or None if it can."""
    if compiler.is_at_least(_OLDEST):
        return None
    return Problem(
        Code.UNSUPPORTED,
        f"the compiler {compiler} is not supported for Cortex-M",
        f"use GCC {_OLDEST['GNU']} or Clang {_OLDEST['Clang']} or later",
    )


@dataclass(frozen=True)
class Board:
    build: Build

    @cached_property
    def options(self) -> str:
        """All that any target is compiled or linked with."""
        build = self.build
        names = ("COMPILE_OPTIONS", "COMPILE_FLAGS", "LINK_OPTIONS", "LINK_FLAGS", "LINK_LIBRARIES")
        tools = (*LANGUAGES, "EXE_LINKER")
        return " ".join(
            [
                *(word for compiler in build.compilers.values() for word in compiler.command[1:]),
                *(f for folder in build.directories for tool in tools for f in folder.flags(tool)),
                *(target.properties.get(name, "") for target in build.targets for name in names),
                *(note["options"] for note in build.notes.get("cortex_m", ())),
            ]
        )

    @cached_property
    def processors(self) -> list[str]:
        return sorted(set(_PROCESSOR.findall(self.options)))

    @property
    def has_baseline(self) -> bool:
        return any(map(_BASELINE.search, self.processors))

    @property
    def compiler(self) -> Compiler:
        return next(c for _, c in sorted(self.build.compilers.items()) if not compiler_problem(c))

    @property
    def machine_flags(self) -> list[str]:
        """For code that runs on each of the build's processors, whatever its FPU."""
        architecture = "armv6s-m" if self.has_baseline else "armv7-m"
        return ["-mthumb", f"-march={architecture}", "-mfloat-abi=soft"]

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

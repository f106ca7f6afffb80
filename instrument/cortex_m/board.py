"""What a bare-metal Arm build's flags say about its processor."""

import re
from dataclasses import dataclass
from functools import cached_property

from instrument.generate.build import LANGUAGES, Build, Compiler

# Clang 14 puts hooks into naked functions, which breaks them.
_OLDEST = {"GNU": 11, "Clang": 19}
_PROCESSOR = re.compile(r"(?:-mcpu=|-march=|-target[= ](?=\w+v\d))([\w.-]+)")
_M_PROFILE = re.compile(r"cortex-m|star-mc|(arm|thumb)v\d(\.\d)?[es]?-?m\b")
_BASELINE = re.compile(r"cortex-m(0|0plus|1|23)\b|v6|\.base")


def compiler_obstacle(compiler: Compiler) -> str | None:
    if compiler.major < _OLDEST.get(compiler.id, compiler.major + 1):
        return (
            f"the compiler {compiler} is not supported for Cortex-M; "
            f"use GCC {_OLDEST['GNU']} or Clang {_OLDEST['Clang']} or later"
        )
    return None


@dataclass(frozen=True)
class Board:
    build: Build

    @staticmethod
    def of(build: Build) -> "Board | None":
        """None unless the build is for bare-metal Arm."""
        is_arm = any(c.machine.startswith(("arm", "thumb")) for c in build.compilers.values())
        return Board(build) if build.system.startswith("Generic") and is_arm else None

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
        return next(c for _, c in sorted(self.build.compilers.items()) if not compiler_obstacle(c))

    @property
    def machine_flags(self) -> list[str]:
        """For code that runs on each of the build's processors, whatever its FPU."""
        architecture = "armv6s-m" if self.has_baseline else "armv7-m"
        return ["-mthumb", f"-march={architecture}", "-mfloat-abi=soft"]

    def obstacle(self) -> str | None:
        """Why no part of the build can be profiled, as a fact and a fix."""
        other = next((name for name in self.processors if not _M_PROFILE.match(name)), None)
        if other:
            return f"the processor {other} is not supported without Linux; build for a Cortex-M"
        if not self.processors:
            return "no flag names the processor; add one such as -mcpu=cortex-m4"
        if "-mbig-endian" in self.options:
            return "-mbig-endian is not supported; build for a little-endian Cortex-M"
        obstacles = [*map(compiler_obstacle, self.build.compilers.values())]
        return obstacles[0] if all(obstacles) else None

    def refusal(self, module: str) -> str | None:
        return None if module in ("functions", "etdump") else "it needs an operating system"

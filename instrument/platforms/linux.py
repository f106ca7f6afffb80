"""Linux, where the runtime records into a mapped file."""

import os

from instrument.base.errors import Problem
from instrument.base.settings import LAUNCHER, Settings
from instrument.modules.api import Diagnosis
from instrument.plan.build import Build
from instrument.plan.link_symbols import BUILD_ID, keep_symbols
from instrument.plan.machines import build_problem, runtime_language
from instrument.plan.model import Plan, TargetChange
from instrument.plan.runtime import CORE, OBJECT, commands_for
from instrument.platforms.api import Platform

# The project's flags that choose the platform, which the runtime must be compiled with too.
_PLATFORM_OPTIONS = ("--sysroot=", "--target=", "--gcc-toolchain=", "-fuse-ld=lld")
_COMPILER_CACHES = ("ccache", "sccache")
# The build id finds the right debug file, and the sampler's unwinder needs the header.
_LINK_OPTIONS = (BUILD_ID, "LINKER:--eh-frame-hdr")


def _launcher(build: Build, language: str, settings: Settings) -> list[str]:
    """Returns the command to put before the compiler: the user's, or the project's cache."""
    named = settings[LAUNCHER] or LAUNCHER.from_environment(os.environ)
    if named:
        return named.split(";")
    own = build.top.variables.get(f"CMAKE_{language}_COMPILER_LAUNCHER", "")
    if os.path.basename(own) in _COMPILER_CACHES:
        return [own]
    return []


class Linux(Platform):
    """The platform of every build that no other platform recognises."""

    name = "linux"

    def recognises(self, build: Build) -> bool:
        return True

    def problem_with(self, build: Build) -> Problem | None:
        return build_problem(build)

    def keep_symbols(self) -> TargetChange:
        return keep_symbols(_LINK_OPTIONS)

    def add_runtime(self, plan: Plan, build: Build, settings: Settings) -> None:
        language = runtime_language(build)
        compiler = build.compilers[language]
        command = list(compiler.command)
        for flag in build.top.flags(language) + build.top.flags("EXE_LINKER"):
            if flag.startswith(_PLATFORM_OPTIONS):
                command.append(flag)

        plan.runtime_parts.insert(0, CORE)
        is_clang = compiler.id == "Clang"
        plan.runtime_commands = commands_for(
            command, is_clang, plan.runtime_parts, compiler.machine
        )
        compile_unit, link = plan.runtime_commands[OBJECT]
        plan.runtime_commands[OBJECT] = [_launcher(build, language, settings) + compile_unit, link]

    def diagnose(self) -> list[Diagnosis]:
        return []  # the modules check the compilers


PLATFORM = Linux()

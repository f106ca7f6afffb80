"""The functions module: hooks in C and C++ functions, placed by the compiler after inlining."""

import re
from collections.abc import Sequence
from types import MappingProxyType

from instrument.base.errors import Code, Problem
from instrument.base.settings import Settings
from instrument.modules.api import Diagnosis, ElfFile, Module
from instrument.modules.functions.settings import PATCHING, SAMPLING
from instrument.plan.build import Build, Target
from instrument.plan.machines import compiler_problem
from instrument.plan.model import Contribution

# Signs of hooks in an object file: GCC's call before it is linked, or the name of a hook.
_UNLINKED_HOOK = rb"\x65\x65\x65\x65\x65\xe8\0{4}"
_HOOK_NAME = rb"__instrument_(no_hooks|entry)\0"


class Functions(Module):
    """Counts and times the calls of C and C++ functions."""

    name = "functions"
    settings = (PATCHING, SAMPLING)
    frame_kinds = MappingProxyType({"function": "function"})

    def problem_with(self, build: Build) -> Problem | None:
        if build.compilers:
            return None
        return Problem(Code.NOT_APPLICABLE, "the project enables neither C nor C++")

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.modules.functions.planning import plan_hooks

        return plan_hooks(build, targets, settings)

    def is_found_in(self, file: ElfFile) -> bool:
        if not file.is_object or file.noted_modules is not None:
            return False
        return bool(re.search(_UNLINKED_HOOK, file.content) or re.search(_HOOK_NAME, file.content))

    def diagnose(self) -> list[Diagnosis]:
        from instrument.modules.functions.compilers import find_compilers

        compilers = find_compilers()
        if not compilers:
            return [Diagnosis(self.name, False, "found no compiler; install GCC or Clang")]
        usable = [str(compiler) for compiler in compilers if not compiler_problem(compiler)]
        if not usable:
            return [Diagnosis(self.name, False, str(compiler_problem(compilers[0])))]
        return [Diagnosis(self.name, True, "with " + ", ".join(dict.fromkeys(usable)))]


MODULE = Functions()

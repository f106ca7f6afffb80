"""Which processors and compilers the Linux runtime supports, and which hooks each gets."""

from instrument.base.errors import Code, Problem
from instrument.plan import flags
from instrument.plan.build import Build, Compiler, Target

OLDEST_COMPILERS = {"GNU": 11, "Clang": 14}
# The kinds of hook. runtime_modules/core/layout.h chooses among them in the same way.
X86_64 = "x86_64"
AARCH64 = "aarch64"
PORTABLE = "portable"

_SYSTEMS = ("Linux", "Android")
# The runtime needs 64-bit pointers, little-endian numbers and the usual system calls.
_PROCESSORS = ("x86_64", "aarch64", "arm64", "riscv64", "loongarch64", "powerpc64le", "ppc64le")
_32_BIT_ABIS = ("x32", "ilp32")
_FIX = "build for a 64-bit little-endian processor"


def hook_kind(machine: str) -> str:
    """Returns the kind of hook for a target triple such as aarch64-linux-gnu."""
    processor = machine.partition("-")[0]
    if processor in ("aarch64", "arm64"):
        return AARCH64
    if processor == "x86_64" and "android" not in machine:
        return X86_64
    return PORTABLE


def compiler_problem(compiler: Compiler) -> Problem | None:
    """Returns why the compiler, or the processor that it compiles for, is not supported."""
    if not compiler.is_at_least(OLDEST_COMPILERS):
        fix = f"use GCC {OLDEST_COMPILERS['GNU']} or Clang {OLDEST_COMPILERS['Clang']} or later"
        return Problem(Code.UNSUPPORTED, f"the compiler {compiler} is not supported", fix)
    processor = compiler.machine.partition("-")[0]
    if processor not in _PROCESSORS or compiler.machine.endswith(_32_BIT_ABIS):
        cause = f"the platform {compiler.machine or 'unknown'} is not supported"
        return Problem(Code.UNSUPPORTED, cause, _FIX)
    return None


def runtime_language(build: Build) -> str:
    """Returns the language whose compiler builds the runtime. It is C, where that works."""
    usable = [name for name, each in build.compilers.items() if not compiler_problem(each)]
    return min(usable or build.compilers, default="")


def runtime_compiler(build: Build) -> Compiler | None:
    """Returns the compiler whose machine the runtime is built for, if the build has any."""
    return build.compilers.get(runtime_language(build))


def _abi_problem(words: list[str]) -> Problem | None:
    flag = flags.OTHER_ABI.find(words)
    if flag:
        return Problem(Code.UNSUPPORTED, f"{flag} is not supported", _FIX)
    return None


def _machine_problem(build: Build, words: list[str]) -> Problem | None:
    """A build has one runtime, so code for another machine can have no hooks."""
    compiler = runtime_compiler(build)
    flag = compiler and flags.other_machine(compiler.machine).find(words)
    if not flag:
        return None
    cause = f"{flag} names another machine than the rest of the build is for"
    fix = "to profile for that machine, name it in CMAKE_<LANG>_COMPILER_TARGET"
    return Problem(Code.UNSUPPORTED, cause, fix)


def language_problem(build: Build, target: Target, language: str) -> Problem | None:
    """Returns why a target's sources in one language can get no hooks."""
    compiler = build.compilers_of(target)[language]
    words = [*compiler.command, *build.compile_flags_of(target, language)]
    return compiler_problem(compiler) or _abi_problem(words) or _machine_problem(build, words)


def build_problem(build: Build) -> Problem | None:
    """Returns why no part of the build can have the Linux runtime."""
    if build.system not in _SYSTEMS:
        cause = f"the platform {build.system} is not supported"
        return Problem(Code.UNSUPPORTED, cause, "build for Linux or Android")
    first_problem = None
    for language, compiler in build.compilers.items():
        problem = compiler_problem(compiler) or _abi_problem(build.top.flags(language))
        if not problem:
            return None
        first_problem = first_problem or problem
    return first_problem

"""Which platforms and compilers the runtime can be built for."""

from instrument.generate.build import Build, Compiler, Target

OLDEST = {"GNU": 11, "Clang": 14}
SYSTEMS = ("Linux", "Android")
# The kinds of hook, as runtime_modules/core/layout.h chooses among them.
X86_64, AARCH64, PORTABLE = "x86_64", "aarch64", "portable"
# The runtime needs 64-bit pointers, little-endian numbers and the usual system calls.
_PROCESSORS = ("x86_64", "aarch64", "arm64", "riscv64", "loongarch64", "powerpc64le", "ppc64le")
_OTHER_ABIS = ("-m32", "-mx32", "-m16", "-mabi=ilp32", "-mbig-endian")
_NARROW = ("x32", "ilp32")
_FIX = "build for a 64-bit little-endian processor"


def hook_kind(machine: str) -> str:
    """For a triple such as aarch64-linux-gnu."""
    processor = machine.partition("-")[0]
    if processor in ("aarch64", "arm64"):
        return AARCH64
    return X86_64 if processor == "x86_64" and "android" not in machine else PORTABLE


def compiler_obstacle(compiler: Compiler) -> str | None:
    if compiler.major < OLDEST.get(compiler.id, compiler.major + 1):
        return (
            f"the compiler {compiler} is not supported; "
            f"use GCC {OLDEST['GNU']} or Clang {OLDEST['Clang']} or later"
        )
    if compiler.machine.partition("-")[0] not in _PROCESSORS or compiler.machine.endswith(_NARROW):
        return f"the platform {compiler.machine or 'unknown'} is not supported; {_FIX}"
    return None


def flags_obstacle(flags: list[str]) -> str | None:
    abi = next((flag for flag in reversed(flags) if flag in (*_OTHER_ABIS, "-m64")), "")
    return f"{abi} is not supported; {_FIX}" if abi in _OTHER_ABIS else None


def language_obstacle(build: Build, target: Target, language: str) -> str | None:
    compiler = build.compilers_of(target)[language]
    return compiler_obstacle(compiler) or flags_obstacle(target.compile_flags(language))


def build_obstacle(build: Build) -> str | None:
    """Why no part of the build can be profiled, as a fact and a fix."""
    if build.system not in SYSTEMS:
        return f"the platform {build.system} is not supported; build for Linux or Android"
    obstacles = [
        compiler_obstacle(compiler) or flags_obstacle(build.directories[0].flags(language))
        for language, compiler in build.compilers.items()
    ]
    return obstacles[0] if obstacles and all(obstacles) else None

"""Which platforms and compilers the runtime can be built for."""

from instrument.generate.build import Build, Compiler, Target

OLDEST = {"GNU": 11, "Clang": 14}
_OTHER_ABIS = ("-m32", "-mx32", "-m16")


def compiler_obstacle(compiler: Compiler) -> str | None:
    if compiler.major < OLDEST.get(compiler.id, compiler.major + 1):
        return (
            f"the compiler {compiler} is not supported; "
            f"use GCC {OLDEST['GNU']} or Clang {OLDEST['Clang']} or later"
        )
    if not compiler.machine.startswith("x86_64-") or compiler.machine.endswith("x32"):
        return f"the platform {compiler.machine or 'unknown'} is not supported; build for x86-64"
    return None


def flags_obstacle(flags: list[str]) -> str | None:
    abi = next((flag for flag in reversed(flags) if flag in (*_OTHER_ABIS, "-m64")), "")
    return f"{abi} is not supported; build for x86-64" if abi in _OTHER_ABIS else None


def language_obstacle(build: Build, target: Target, language: str) -> str | None:
    compiler = build.compilers_of(target)[language]
    return compiler_obstacle(compiler) or flags_obstacle(target.compile_flags(language))


def build_obstacle(build: Build) -> str | None:
    """Why no part of the build can be profiled, as a fact and a fix."""
    if build.system != "Linux":
        return f"the platform {build.system} is not supported; build for Linux on x86-64"
    obstacles = [
        compiler_obstacle(compiler) or flags_obstacle(build.directories[0].flags(language))
        for language, compiler in build.compilers.items()
    ]
    return obstacles[0] if obstacles and all(obstacles) else None

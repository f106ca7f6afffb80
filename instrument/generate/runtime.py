"""How the runtime is built: one object file, by the project's own compiler."""

import os
from collections.abc import Iterator, Sequence

from instrument.generate.build import Build
from instrument.generate.plan import RuntimePart, companion_object
from instrument.generate.platform import AARCH64, PORTABLE, X86_64, compiler_obstacle, hook_kind
from instrument.locations import RUNTIME_MODULES
from instrument.settings import LAUNCHER, Settings
from instrument.toolbox import run_tool

CORE = RuntimePart(RUNTIME_MODULES / "core", ("machine.S",), "core.c")
OBJECT = "instrument_runtime.o"
_UNIT = "unit.o"
Commands = dict[str, list[list[str]]]  # by the object that they make

_FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-I."),
    *("-ffreestanding", "-fno-stack-protector", "-U_FORTIFY_SOURCE"),
    *("-fno-strict-aliasing", "-fasynchronous-unwind-tables"),
)
# It runs inside the program's calls, so it may use no vector register and no library.
_MACHINE_FLAGS = {
    X86_64: ("-mgeneral-regs-only", "-fcf-protection"),
    AARCH64: ("-mgeneral-regs-only", "-mno-outline-atomics", "-mbranch-protection=bti"),
    PORTABLE: (),
}
# An object, not an archive: an archive's hooks would lose to libc's empty ones.
_PARTIAL_LINK = ("-r", "-nostdlib", "-Wl,-T,core/resident.ld", "-Wl,--build-id=none")
_CLANG_FLAGS = ("-fno-addrsig", "-Qunused-arguments")
_PLATFORM_OPTIONS = ("--sysroot=", "--target=", "--gcc-toolchain=", "-fuse-ld=lld")


def _inputs(*sources: str) -> Iterator[str]:
    """With their languages named, because a C++ driver would take .c files as C++."""
    for source in sources:
        yield from ("-x", "assembler-with-cpp" if source.endswith(".S") else "c", source)


def _launcher(build: Build, language: str, settings: Settings) -> list[str]:
    if named := settings[LAUNCHER] or os.environ.get(LAUNCHER.environment or ""):
        return named.split(";")
    own = build.directories[0].variables.get(f"CMAKE_{language}_COMPILER_LAUNCHER", "")
    return [own] if os.path.basename(own) in ("ccache", "sccache") else []


def runtime_commands(build: Build, parts: list[RuntimePart], settings: Settings) -> Commands:
    """To be run in the folder with the copied sources, so that no path reaches the object."""
    language, compiler = next(
        item for item in sorted(build.compilers.items()) if not compiler_obstacle(item[1])
    )
    top = build.directories[0]
    project_flags = top.flags(language) + top.flags("EXE_LINKER")
    command = [*compiler.command, *(f for f in project_flags if f.startswith(_PLATFORM_OPTIONS))]
    commands = commands_for(command, compiler.id == "Clang", parts, compiler.machine)
    commands[OBJECT][0][:0] = _launcher(build, language, settings)
    return commands


def commands_for(
    compiler: Sequence[str], is_clang: bool, parts: list[RuntimePart], machine: str = ""
) -> Commands:
    kind = hook_kind(machine or run_tool(*compiler, "-dumpmachine").strip())
    command = [*compiler, *_FLAGS, *_MACHINE_FLAGS[kind], *(_CLANG_FLAGS if is_clang else ())]
    sources = [f"{part.folder.name}/{source}" for part in parts for source in part.sources]
    commands = {
        OBJECT: [
            [*command, "-c", *_inputs("runtime.c"), "-o", _UNIT],
            [*command, *_PARTIAL_LINK, _UNIT, *_inputs(*sources), "-o", OBJECT],
        ]
    }
    for part in parts:
        for source in (*part.companions, *part.optional_companions):
            name, path = companion_object(source), f"{part.folder.name}/{source}"
            commands[name] = [[*command, "-c", *_inputs(path), "-o", name]]
    return commands

"""Builds tests/projects/faults, and lists the system calls that a seccomp filter can refuse."""

import re

from tests.support.tools import (
    PROJECTS,
    ROOT,
    compiler_options,
    flag_options,
    run,
)

# Each compiler at -O0, at -O2 and with LTO; and among them PIE or not, static or shared.
NO_PIE = ["-DCMAKE_EXE_LINKER_FLAGS=-no-pie"]
WAYS = {
    "gcc": ("gcc", "-O2", []),
    "clang": ("clang", "-O2", []),
    "gcc-O0-static": ("gcc", "-O0 -static", ["-DSTATIC_ONLY=ON"]),
    "clang-O0-nopie": ("clang", "-O0 -fno-pie", NO_PIE),
    "gcc-lto-nopie": ("gcc", "-O2 -flto", NO_PIE),
    "clang-lto-static": ("clang", "-O2 -flto -fuse-ld=lld -static-pie", ["-DSTATIC_ONLY=ON"]),
}


def build_faults(built, way, switch="ON"):
    """Builds the project in one of WAYS, once for all tests."""
    compiler, flags, more = WAYS[way]
    options = [*compiler_options(compiler), *flag_options(flags), f"-DENABLE_PROFILING={switch}"]
    return built(f"faults-{way}-{switch}", PROJECTS / "faults", *options, *more)


def system_calls():
    """Returns the number of each system call that the runtime makes, by its name."""
    sources = [
        *ROOT.glob("runtime_modules/core/*.[ch]"),
        *ROOT.glob("runtime_modules/functions/*.c"),
    ]
    names = {name for file in sources for name in re.findall(r"SYSCALL\((\w+)", file.read_text())}
    macros = run("gcc", "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    numbers = dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))
    return {name: numbers[name] for name in sorted(names & numbers.keys())}

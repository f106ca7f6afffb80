"""The tools on this machine, and how CMake is made to find this package."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from instrument.generate.build import Compiler
from instrument.generate.platform import compiler_obstacle
from instrument.locations import CMAKE, cache_folder, short_hash
from instrument.permissions import hand_over, make_folder

_COMPILER_NAME = re.compile(r"(cc|gcc|clang)(-\d+)?")
_INSTALLED_IN = re.compile(r"(.*)/lib(?:64)?/(python3[.\d]*)/[a-z]+-packages/.*")
_ENTRY_FILES = ("instrument.cmake", "InstrumentConfig.cmake", "inject.cmake", "withdraw.cmake")


def output_of(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    """What a program prints, or nothing if it fails."""
    try:
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            stdin=subprocess.DEVNULL,
            env=environment,
        )
    except OSError:
        return ""
    return result.stdout if result.returncode == 0 else ""


def find_compilers() -> list[tuple[Compiler, str | None]]:
    """The C compilers on PATH, each with the reason why it cannot be used, if any."""
    folders = (Path(folder) for folder in os.get_exec_path() if os.path.isdir(folder))
    names = {p.name for f in folders for p in f.glob("[cg]*") if _COMPILER_NAME.fullmatch(p.name)}
    found = []
    for name in sorted(names):
        macros = output_of(name, "-dM", "-E", "-x", "c", os.devnull)
        kind = "Clang" if "__clang__" in macros else "GNU" if "__GNUC__" in macros else ""
        version = output_of(name, "-dumpfullversion", "-dumpversion").strip()
        compiler = Compiler((name,), kind, version, output_of(name, "-dumpmachine").strip())
        found.append((compiler, compiler_obstacle(compiler)))
    return found


def find_tool(*names: str) -> str | None:
    """The first of `names` on PATH, or beside this Python, where pip puts programs."""
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def entry_folder() -> Path:
    """The folder of the entry file and of InstrumentConfig.cmake.

    cmake/python.cmake infers the interpreter from where the package is installed. Where it
    cannot, as with an editable install, small files in the user's cache name the interpreter.
    """
    match = _INSTALLED_IN.fullmatch(str(CMAKE))
    if match and Path(match[1]) == Path(sys.prefix):
        return CMAKE
    from instrument.generate.render import write_cmake

    folder = cache_folder() / "entries" / short_hash(str(CMAKE), sys.executable)
    try:
        make_folder(folder)
        for name in _ENTRY_FILES:
            write_cmake(folder / name, "entry.cmake.j2", python=sys.executable, file=CMAKE / name)
    except OSError:
        return CMAKE
    hand_over(folder)
    return folder

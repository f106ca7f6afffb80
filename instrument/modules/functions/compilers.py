"""Finds the C compilers on this machine, for `instrument doctor`."""

import os
import re
from pathlib import Path

from instrument.base.tools import output_of
from instrument.plan.build import Compiler

_COMPILER_NAME = re.compile(r"(cc|gcc|clang)(-\d+)?")


def _compiler_names() -> set[str]:
    names = set()
    for folder in os.get_exec_path():
        if os.path.isdir(folder):
            for path in Path(folder).glob("[cg]*"):
                if _COMPILER_NAME.fullmatch(path.name):
                    names.add(path.name)
    return names


def _compiler_id(name: str) -> str:
    """Returns CMake's name for the compiler's maker, or an empty string."""
    macros = output_of(name, "-dM", "-E", "-x", "c", os.devnull)
    if "__clang__" in macros:
        return "Clang"
    if "__GNUC__" in macros:
        return "GNU"
    return ""


def find_compilers() -> list[Compiler]:
    """Returns the C compilers on PATH."""
    compilers = []
    for name in sorted(_compiler_names()):
        version = output_of(name, "-dumpfullversion", "-dumpversion").strip()
        machine = output_of(name, "-dumpmachine").strip()
        compilers.append(Compiler((name,), _compiler_id(name), version, machine))
    return compilers

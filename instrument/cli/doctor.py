import platform
import re

import click

from instrument.base.formatting import align
from instrument.base.shim import SHIM_COMMAND, shim_environment
from instrument.base.tools import output_of
from instrument.modules.api import Diagnosis
from instrument.registry import all_extensions
from instrument.symbols.tools import find_demangler, find_line_readers

OLDEST_CMAKE = (3, 22)


def _cmake() -> Diagnosis:
    version = output_of(*SHIM_COMMAND, "--version", environment=shim_environment())
    match = re.search(r"(\d+)\.(\d+)\S*", version)
    if match and (int(match[1]), int(match[2])) >= OLDEST_CMAKE:
        return Diagnosis("cmake", True, match[0])
    found = match[0] if match else "none"
    return Diagnosis("cmake", False, f"needs 3.22 or later, found {found}; try `pip install cmake`")


def _tool(subject: str, path: str | None) -> Diagnosis:
    return Diagnosis(subject, path is not None, path or "needs binutils or LLVM")


@click.command()
def command() -> int:
    """Show which modules can work here, and what each missing one needs.

    The exit status is 1 if CMake or a usable compiler is missing.
    """
    cmake = _cmake()
    modules = [diagnosis for each in all_extensions() for diagnosis in each.diagnose()]
    lines = [
        Diagnosis("python", True, platform.python_version()),
        cmake,
        _tool("demangling", find_demangler()),
        _tool("line numbers", next(iter(find_line_readers()), None)),
        *modules,
    ]
    rows = [("ok" if line.works else "missing", line.subject, line.detail) for line in lines]
    click.echo("\n".join(row.rstrip() for row in align(rows, left=[0, 1, 2])))
    has_compiler = any(module.works for module in modules if module.subject == "functions")
    return 0 if cmake.works and has_compiler else 1

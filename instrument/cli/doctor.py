"""`instrument doctor`: checks the tools on this machine."""

import platform
import re

import click

from instrument.base.formatting import align
from instrument.base.shim import SHIM_COMMAND, shim_environment
from instrument.base.tools import output_of
from instrument.cli.options import CHECK_FAILED
from instrument.modules.api import Diagnosis
from instrument.registry import all_extensions
from instrument.symbols.tools import find_demangler, find_line_readers

OLDEST_CMAKE = (3, 22)


def _cmake() -> Diagnosis:
    version = output_of(*SHIM_COMMAND, "--version", environment=shim_environment())
    match = re.search(r"(\d+)\.(\d+)\S*", version)
    found = "none"
    if match:
        found = match[0]
        if (int(match[1]), int(match[2])) >= OLDEST_CMAKE:
            return Diagnosis("cmake", True, found)
    return Diagnosis("cmake", False, f"needs 3.22 or later, found {found}; try `pip install cmake`")


def _tool(subject: str, path: str | None) -> Diagnosis:
    return Diagnosis(subject, path is not None, path or "needs binutils or LLVM")


@click.command()
def command() -> int:
    """Show which modules can work here, and what each missing one needs.

    The exit status is 1 if CMake or a usable compiler is missing.
    """
    cmake = _cmake()
    line_readers = find_line_readers()
    diagnoses = [
        Diagnosis("python", True, platform.python_version()),
        cmake,
        _tool("demangling", find_demangler()),
        _tool("line numbers", line_readers[0] if line_readers else None),
    ]
    for extension in all_extensions():
        diagnoses += extension.diagnose()

    rows = [("ok" if each.works else "missing", each.subject, each.detail) for each in diagnoses]
    for line in align(rows, left=[0, 1, 2]):
        click.echo(line.rstrip())
    has_compiler = any(each.works and each.subject == "functions" for each in diagnoses)
    if cmake.works and has_compiler:
        return 0
    return CHECK_FAILED

"""`instrument doctor`: checks the tools on this machine."""

import os
import platform
import re

import click

from instrument.base.formatting import align
from instrument.base.shim import SHIM_COMMAND, shim_environment
from instrument.base.tools import TOOL_VARIABLES, named_tool, output_of
from instrument.cli.options import CHECK_FAILED
from instrument.modules.api import Diagnosis
from instrument.registry import all_extensions
from instrument.symbols import debuginfod
from instrument.symbols.tools import find_demanglers, find_line_readers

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


def _tool(subject: str, programs: list[str]) -> Diagnosis:
    if programs:
        return Diagnosis(subject, True, programs[0])
    return Diagnosis(subject, False, "needs binutils or LLVM")


def _environment() -> list[Diagnosis]:
    """Checks what the environment asks for: the tools that it names, and debuginfod."""
    diagnoses = []
    for name, variable in TOOL_VARIABLES.items():
        value = os.environ.get(variable)
        if value and not named_tool(name):
            diagnoses.append(Diagnosis(variable, False, f"{value} is not a program, so is ignored"))
    if debuginfod.is_wanted():
        client = debuginfod.find_client()
        detail = client or f"needs debuginfod-find; {debuginfod.NO_CLIENT.fix}"
        diagnoses.append(Diagnosis("debuginfod", client is not None, detail))
    return diagnoses


@click.command()
def command() -> int:
    """Show which modules can work here, and what each missing one needs.

    The exit status is 1 if CMake or a usable compiler is missing.
    """
    cmake = _cmake()
    diagnoses = [
        Diagnosis("python", True, platform.python_version()),
        cmake,
        _tool("demangling", find_demanglers()),
        _tool("line numbers", [reader.program for reader in find_line_readers()]),
        *_environment(),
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

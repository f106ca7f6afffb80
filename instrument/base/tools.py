"""Finds and runs other programs, such as compilers."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from instrument.base.errors import Code, InstrumentError

_SHOWN_ERROR_LINES = 12

# The variables in which conda, Yocto and other toolchains name the tools that we run.
TOOL_VARIABLES = {
    "addr2line": "ADDR2LINE",
    "ar": "AR",
    "c++filt": "CXXFILT",
    "ld": "LD",
    "llvm-symbolizer": "LLVM_SYMBOLIZER_PATH",
    "nm": "NM",
    "objcopy": "OBJCOPY",
}


def named_tool(*names: str) -> str | None:
    """Returns the first program that a variable, such as $NM, names in place of one of `names`."""
    for name in names:
        if name in TOOL_VARIABLES:
            found = shutil.which(os.environ.get(TOOL_VARIABLES[name], ""))
            if found:
                return found
    return None


def find_tool(*names: str) -> str | None:
    """Returns the first of `names` that is on PATH, or beside this Python, where pip puts it.

    Only if there is none, it returns what named_tool() finds. In a cross build the variables name
    the tools for the target, which cannot handle what we compile for the build machine.
    """
    path = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    for name in names:
        found = shutil.which(name, path=path)
        if found:
            return found
    return named_tool(*names)


def require_tool(*names: str) -> str:
    """Returns what find_tool() finds. Raises InstrumentError if it finds nothing."""
    found = find_tool(*names)
    if found:
        return found
    raise InstrumentError(f"found no {' or '.join(names)} on PATH", "install one", Code.TOOL_FAILED)


def run_tool(
    *command: str | Path, folder: Path | None = None, environment: dict[str, str] | None = None
) -> str:
    """Runs a program and returns what it prints. Raises InstrumentError if it fails."""
    import subprocess  # slow to import, and most configures run no tool

    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except OSError as error:
        cause = f"cannot run {command[0]} ({error.strerror})"
        raise InstrumentError(cause, "install it", Code.TOOL_FAILED) from None
    if result.returncode:
        lines = result.stderr.splitlines()
        error_lines = [line for line in lines if "error" in line.lower()]
        shown = " | ".join((error_lines or lines)[:_SHOWN_ERROR_LINES])
        cause = f"{command[0]} failed ({shown})"
        raise InstrumentError(cause, "see `instrument doctor`", Code.TOOL_FAILED)
    return result.stdout


def output_of(*command: str | Path, environment: dict[str, str] | None = None) -> str:
    """Runs a program and returns what it prints, or an empty string if it fails."""
    try:
        return run_tool(*command, environment=environment)
    except InstrumentError:
        return ""


def is_clang(compiler: Sequence[str]) -> bool:
    """Says whether the command `compiler` runs Clang."""
    return "clang" in run_tool(*compiler, "--version")


def listed_flags(flag: str, argument: str) -> list[str]:
    """Returns `flag` joined to each item of a build step's argument NAME=ONE|ANOTHER."""
    items = argument.partition("=")[2].split("|")
    return [flag + item for item in items if item]

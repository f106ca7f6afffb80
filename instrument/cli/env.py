"""`instrument env`: prints the variables that put the cmake shim on PATH."""

import os
import shlex
import sys

import click

from instrument.base.folders import SHIM
from instrument.generate.entry import entry_folder


@click.command()
def command() -> None:
    """Print shell code that makes plain cmake obey -DENABLE_PROFILING=ON.

    Use it as: eval "$(instrument env)"
    """
    if not os.access(SHIM, os.X_OK):
        SHIM.chmod(0o755)
    if os.get_exec_path()[0] != str(SHIM.parent):
        click.echo(f'export PATH={shlex.quote(str(SHIM.parent))}:"$PATH"')
    variables = {
        "INSTRUMENT_PYTHON": sys.executable,
        "CMAKE_EXECUTABLE": SHIM,  # scikit-build-core looks here before it looks on PATH
        "Instrument_DIR": entry_folder(),
    }
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(str(value))}")

"""Writes the files that modules ask for in a build tree, such as the scripts of build steps."""

import sys
from collections.abc import Sequence
from pathlib import Path

from instrument.base.cache import sources_key
from instrument.base.folders import PACKAGE
from instrument.base.templates import render, write_if_changed
from instrument.plan.model import GeneratedFile

TEMPLATES = Path(__file__).parent / "templates"


def write_generated(folder: Path, file: GeneratedFile) -> Path:
    """Writes `file` under `folder`, and returns its path."""
    if file.is_verbatim:
        content = file.template.read_bytes()
    else:
        content = render(file.template, **file.values)
    write_if_changed(folder / file.path, content, file.executable)
    return folder / file.path


def step_script(path: str, module: str, arguments: Sequence[str], *sources: Path) -> GeneratedFile:
    """Returns a script that runs the main() of the Python `module` during the build.

    The script's text changes with the folders `sources`, so the build tool then runs it again.
    """
    values = {
        "python": sys.executable,
        "isolated": sys.flags.ignore_environment,  # see cmake/generator.py
        "root": str(PACKAGE.parent),
        "module": module,
        "arguments": arguments,
        "stamp": sources_key(*sources),
    }
    return GeneratedFile(path, TEMPLATES / "step.sh.j2", values, executable=True)

"""The two stages that cmake/python.cmake runs. Each reads a description and writes CMake code."""

import os
import sys
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.generate.description import parse_build, parse_settings
from instrument.generate.planner import make_plan, requested_modules
from instrument.generate.render import write_plan, write_preparation
from instrument.modules import all_modules, declared_settings


def _prepare(folder: Path, description: str) -> None:
    """Before the first project(), so that a typo fails at once and modules can set variables."""
    for character in ";$":
        if character in str(folder):
            raise InstrumentError(
                f"the build folder {folder.parent} has '{character}' in its path, which CMake "
                "cannot pass to a compiler intact; choose another folder"
            )
    modules = all_modules()
    settings = parse_settings(description)
    declared = declared_settings(modules)
    settings.check(declared)
    variables: dict[str, str] = {}
    for module in requested_modules(settings, modules):
        variables |= module.prepare(settings)
    write_preparation(folder, declared, variables)


def _plan(folder: Path, description: str) -> None:
    settings = parse_settings(description)
    write_plan(folder, make_plan(parse_build(description), settings, all_modules()), settings)


def main(stage: str, folder: str) -> int:
    description = os.fsdecode(Path(folder, "description").read_bytes())
    try:
        {"prepare": _prepare, "plan": _plan}[stage](Path(folder), description)
    except InstrumentError as error:
        print(error.sentence(), file=sys.stderr)
        return 2
    return 0

"""The two stages of a configure, which cmake/python.cmake runs.

`prepare` runs before the project's first project() call, and `plan` after its last target. Each
reads the description of the build that CMake has just written.
"""

import os
import sys
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.folders import short_hash
from instrument.generate.description import format_variables, parse_build, parse_settings
from instrument.generate.requested import requested_modules
from instrument.registry import PLATFORMS, all_extensions, all_modules, declared_settings

_USER_ERROR = 2  # the exit status, which cmake/python.cmake knows


def _prepare(folder: Path, description: str) -> None:
    """Checks the settings, so that a typo fails at once, and prints the variables to set."""
    if ";" in str(folder):
        raise InstrumentError(
            f"the build folder {folder.parent} has ';' in its path, which CMake cannot pass to a "
            "compiler intact",
            "choose another folder",
        )
    declared = declared_settings(all_extensions())
    settings = parse_settings(description)
    settings.check(declared)
    requested = requested_modules(settings, all_modules())

    cmake_files = []
    for extension in (*requested, *PLATFORMS):
        if extension.cmake_file and extension.cmake_file not in cmake_files:
            cmake_files.append(extension.cmake_file)
    variables = {
        "_instrument_module_files": ";".join(map(str, cmake_files)),
        "_instrument_stamp": short_hash(settings.given(declared)),
    }
    for module in requested:
        variables |= module.prepare(settings)
    sys.stdout.buffer.write(os.fsencode(format_variables(variables)))


def _plan(folder: Path, description: str) -> None:
    """Makes the plan, and writes the files that apply it."""
    from instrument.generate.planner import make_plan
    from instrument.generate.render import write_plan

    settings = parse_settings(description)
    build = parse_build(description)
    plan = make_plan(build, settings, all_modules())
    write_plan(build, plan, settings, declared_settings(all_extensions()))


def main(stage: str, folder: str) -> int:
    """Runs one stage, and returns the exit status. `folder` is <build>/instrument."""
    stages = {"prepare": _prepare, "plan": _plan}
    description = os.fsdecode(Path(folder, "description").read_bytes())
    try:
        stages[stage](Path(folder), description)
    except InstrumentError as error:
        print(error.sentence(), file=sys.stderr)
        return _USER_ERROR
    return 0

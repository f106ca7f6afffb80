"""The two stages that cmake/python.cmake runs. Each reads a description of the build."""

import os
import sys
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.generate.description import format_variables, parse_build, parse_settings
from instrument.locations import CMAKE, short_hash
from instrument.modules import all_modules, declared_settings, requested_modules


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
    settings.check(declared_settings(modules))
    requested = requested_modules(settings, modules)
    files = dict.fromkeys(str(module.cmake_file) for module in requested if module.cmake_file)
    files[str(CMAKE / "modules" / "cortex_m.cmake")] = None
    given = settings.given(declared_settings(modules))
    variables = {
        "_instrument_module_files": ";".join(files),
        "_instrument_stamp": short_hash(given),
    }
    for module in requested:
        variables |= module.prepare(settings)
    sys.stdout.buffer.write(os.fsencode(format_variables(variables)))


def _plan(folder: Path, description: str) -> None:
    from instrument.generate.planner import make_plan
    from instrument.generate.render import write_plan  # Jinja2 is slow to import

    modules = all_modules()
    settings = parse_settings(description)
    plan = make_plan(parse_build(description), settings, modules)
    write_plan(folder, plan, settings, declared_settings(modules))


def main(stage: str, folder: str) -> int:
    description = os.fsdecode(Path(folder, "description").read_bytes())
    try:
        {"prepare": _prepare, "plan": _plan}[stage](Path(folder), description)
    except InstrumentError as error:
        print(error.sentence(), file=sys.stderr)
        return 2
    return 0

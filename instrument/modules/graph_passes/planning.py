"""Gets the hooks for export scripts into a command's Python, or into the Python steps of a build.

Either way, a folder with a sitecustomize.py goes on PYTHONPATH. Python runs that file at start-up.
"""

import os
import re
from collections.abc import Mapping

from instrument.base.folders import GENERATED, PROFILES, RUNTIME_MODULES, short_hash
from instrument.base.selection import format_patterns
from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.plan.build import Build
from instrument.plan.custom_commands import content, texts_with_commands
from instrument.plan.model import Contribution, GeneratedFile

_SOURCES = RUNTIME_MODULES / "graph_passes"
_SITE_FOLDER = _SOURCES / "site"
_SCRIPT_NAME = re.compile(rb"[\w./+-]+\.py\b")
_EXECUTORCH = re.compile(rb"executorch", re.IGNORECASE)


def hook_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables to set so that any Python under a command loads the hooks."""
    folders = [str(_SITE_FOLDER)]
    if environment.get("PYTHONPATH"):
        folders.append(environment["PYTHONPATH"])
    return {"PYTHONPATH": os.pathsep.join(folders)}


def may_export(build: Build) -> bool:
    """Guesses whether the build runs an export script, since CMake does not show its commands.

    It does if a CMake file with a custom command mentions ExecuTorch, or names a script that does.
    """
    for folder, text in texts_with_commands(build):
        if _EXECUTORCH.search(text):
            return True
        for name in _SCRIPT_NAME.findall(text):
            for base in (folder, build.source_dir):
                if _EXECUTORCH.search(content(f"{base}/{os.fsdecode(name)}")):
                    return True
    return False


def plan_hooks(build: Build, settings: Settings) -> Contribution:
    """Plans a shell file that each custom command reads first, and that sets up the hooks."""
    values = {
        "site": str(_SITE_FOLDER),
        "variables": {
            "_INSTRUMENT_BUILD_ALLOW": format_patterns(settings.selection.allow),
            "_INSTRUMENT_BUILD_BLOCK": format_patterns(settings.selection.block),
            "_INSTRUMENT_BUILD_MODE": settings[DEFAULT_MODE],
            "_INSTRUMENT_BUILD_OUTPUT": str(build.binary_dir / PROFILES),
        },
    }
    # The file is named after its content. Other lists then change the commands, which run again.
    file = GeneratedFile(f"graph_passes/{short_hash(values)}.sh", _SOURCES / "step.sh.in", values)
    return Contribution(
        files=[file],
        reached=["the build's Python steps"],
        step_prelude=str(build.binary_dir / GENERATED / file.path),
        footprint=["a folder to PYTHONPATH in custom commands"],
    )

"""Gets the hooks into a command's Python, and into the Python steps of a build."""

import os
import re
from collections.abc import Mapping

from instrument.base import settings as options
from instrument.base.folders import GENERATED, PROFILES, RUNTIME_MODULES, short_hash
from instrument.base.selection import format_patterns
from instrument.base.settings import Settings
from instrument.plan.build import Build
from instrument.plan.custom_commands import content, texts_with_commands
from instrument.plan.model import Contribution, GeneratedFile

FOLDER = RUNTIME_MODULES / "graph_passes"
SITE = FOLDER / "site"
_SCRIPT = re.compile(rb"[\w./+-]+\.py\b")
_MENTION = re.compile(rb"(?i)executorch")


def hook_environment(before: Mapping[str, str]) -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(SITE), before.get("PYTHONPATH")]))}


def may_export(build: Build) -> bool:
    for folder, text in texts_with_commands(build):
        names = [os.fsdecode(name) for name in _SCRIPT.findall(text)]
        scripts = (content(f"{top}/{n}") for n in names for top in (folder, build.source_dir))
        if _MENTION.search(text) or any(map(_MENTION.search, scripts)):
            return True
    return False


def reach_steps(build: Build, settings: Settings) -> Contribution:
    """The file is named by its content, so that other lists make the steps run again."""
    values = {
        "site": str(SITE),
        "variables": {
            "_INSTRUMENT_BUILD_ALLOW": format_patterns(settings.selection.allow),
            "_INSTRUMENT_BUILD_BLOCK": format_patterns(settings.selection.block),
            "_INSTRUMENT_BUILD_MODE": settings[options.DEFAULT_MODE],
            "_INSTRUMENT_BUILD_OUTPUT": str(build.binary_dir / PROFILES),
        },
    }
    file = GeneratedFile(f"graph_passes/{short_hash(values)}.sh", FOLDER / "step.sh.in", values)
    return Contribution(
        files=[file],
        reached=["the build's Python steps"],
        step_prelude=str(build.binary_dir / GENERATED / file.path),
        footprint=["a folder to PYTHONPATH in custom commands"],
    )

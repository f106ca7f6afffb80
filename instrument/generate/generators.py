"""Keeps the programs that a build runs to generate code from leaving profiles."""

import os
import re
from pathlib import Path

from instrument.base.folders import GENERATED
from instrument.plan.build import Build
from instrument.plan.custom_commands import texts_with_commands
from instrument.plan.model import GeneratedFile, Plan

_COMMAND_PROGRAM = re.compile(rb'\bCOMMAND\s+"?(?:\$<TARGET_FILE:)?([\w.+-]+)')
_PRELUDE = GeneratedFile("generators.sh", Path(__file__).parent / "templates" / "generators.sh.j2")


def _runs_any(build: Build, programs: set[str]) -> bool:
    for _, text in texts_with_commands(build):
        for name in _COMMAND_PROGRAM.findall(text):
            if os.fsdecode(name) in programs:
                return True
    return False


def silence_generators(plan: Plan, build: Build) -> None:
    """Turns recording off in custom commands that make code. The programs keep their hooks."""
    if plan.step_prelude:
        return  # a module profiles the custom commands themselves
    programs = set()
    for target in plan.targets:
        if target.type == "EXECUTABLE" and target.has_runtime:
            programs.add(target.name)
    if programs and _runs_any(build, programs):
        plan.files.append(_PRELUDE)
        plan.generator_prelude = str(build.binary_dir / GENERATED / _PRELUDE.path)

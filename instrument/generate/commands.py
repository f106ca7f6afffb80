"""The project's custom commands. CMake shows none to a script, so this goes by its text."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from instrument.generate.build import Build
from instrument.generate.plan import GeneratedFile, Plan
from instrument.locations import GENERATED

_STEP = re.compile(rb"(?i)add_custom_(command|target)")
_PROGRAM = re.compile(rb'\bCOMMAND\s+"?(?:\$<TARGET_FILE:)?([\w.+-]+)')
_QUIET = GeneratedFile(
    "generators.sh", Path(__file__).parent / "templates" / "generators.sh.j2", {}
)


def content(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""


def texts_with_commands(build: Build) -> Iterator[tuple[str, bytes]]:
    """Each with its source folder."""
    for folder in dict.fromkeys(directory.source_dir for directory in build.directories):
        files = (f"{folder}/CMakeLists.txt", *map(str, Path(folder, "cmake").glob("*.cmake")))
        yield from ((folder, text) for text in map(content, files) if _STEP.search(text))


def quieten_generators(plan: Plan, build: Build) -> None:
    """A program keeps its hooks, but leaves no profile when the build runs it to make code."""
    programs = {t.name for t in plan.targets if t.type == "EXECUTABLE" and t.has_runtime}
    if programs and not plan.step_prelude:  # an export script makes code too, and is wanted
        texts = (text for _, text in texts_with_commands(build))
        if any(os.fsdecode(name) in programs for text in texts for name in _PROGRAM.findall(text)):
            plan.files.append(_QUIET)
            plan.generator_prelude = str(build.binary_dir / GENERATED / _QUIET.path)

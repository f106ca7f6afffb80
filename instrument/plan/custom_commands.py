"""Finds the project's custom commands. CMake shows none to a script, so this reads its files."""

import re
from collections.abc import Iterator
from pathlib import Path

from instrument.plan.build import Build

_CUSTOM_COMMAND = re.compile(rb"(?i)add_custom_(command|target)")


def content(path: str | Path) -> bytes:
    """Returns a file's bytes, or none if it cannot be read."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def texts_with_commands(build: Build) -> Iterator[tuple[str, bytes]]:
    """Yields the source folder and the text of each CMake file that adds a custom command."""
    for folder in dict.fromkeys(directory.source_dir for directory in build.directories):
        for file in (Path(folder, "CMakeLists.txt"), *Path(folder, "cmake").glob("*.cmake")):
            text = content(file)
            if _CUSTOM_COMMAND.search(text):
                yield folder, text

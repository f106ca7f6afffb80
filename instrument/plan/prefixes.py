"""Keeps the build's folders out of debug information that only the switch asked for."""

import os
import re
from collections.abc import Mapping, Sequence

from instrument.plan.build import Build, language_of

STAND_IN = re.compile(r"/instrument/[\w.+-]+/(source|build)/")
_ASKS_FOR_DEBUG = re.compile(
    r"(?<![\w-])-g(gdb|dwarf(-\d)?|line-tables-only|mlt|full)?[123]?(?![\w-])"
)


def prefix_maps(build: Build) -> dict[str, str]:
    """Real folders and their stand-ins, outermost first, because compilers obey the last match."""
    project = build.directories[0].variables.get("CMAKE_PROJECT_NAME", "")
    top = "/instrument/" + (re.sub(r"[^\w.+-]", "_", project, flags=re.ASCII).strip(".") or "_")
    source, binary = str(build.source_dir), str(build.binary_dir)
    strays = {
        os.path.dirname(file)
        for target in build.targets
        for file in target.sources
        if not file.startswith((f"{source}/", f"{binary}/"))
        and file[:1] == "/"
        and language_of(file)
    }
    folders = {os.path.commonpath([source, *strays]): "around", binary: "build", source: "source"}
    folders = {os.path.realpath(real): name for real, name in folders.items()} | folders
    # A compiler splits the option at an equals sign, and CMake at the others.
    usable = (real for real in folders if real != "/" and not re.search("[=;$]", real))
    return {real: f"{top}/{folders[real]}" for real in sorted(usable, key=len)}


def prefix_options(maps: Mapping[str, str], own_flags: Sequence[str]) -> list[str]:
    """None if the project asks for debug information itself: a debugger may need the paths."""
    if any(map(_ASKS_FOR_DEBUG.search, own_flags)):
        return []
    return [f"-fdebug-prefix-map={real}={stand_in}" for real, stand_in in maps.items()]

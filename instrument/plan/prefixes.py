"""Keeps the build's folders out of the debug information that only the switch asked for.

The compiler is told to write a placeholder, such as /instrument/NAME/source, for each real folder.
So a profiled build is as reproducible as a plain one. Reports map the placeholders back.
"""

import os
import re
from collections.abc import Mapping, Sequence

from instrument.plan.build import Build, language_of

PLACEHOLDER = re.compile(r"/instrument/[\w.+-]+/(source|build)/")
_ASKS_FOR_DEBUG = re.compile(
    r"(?<![\w-])-g(gdb|dwarf(-\d)?|line-tables-only|mlt|full)?[123]?(?![\w-])"
)
# A compiler splits the option at an equals sign, and CMake at the others.
_BREAKS_THE_OPTION = re.compile("[=;$]")


def _folders_of_outside_sources(build: Build) -> set[str]:
    inside = (f"{build.source_dir}/", f"{build.binary_dir}/")
    folders = set()
    for target in build.targets:
        for file in target.sources:
            if os.path.isabs(file) and not file.startswith(inside) and language_of(file):
                folders.add(os.path.dirname(file))
    return folders


def prefix_maps(build: Build) -> dict[str, str]:
    """Returns each real folder's placeholder, outermost first: compilers obey the last match."""
    project = build.top.variables.get("CMAKE_PROJECT_NAME", "")
    project = re.sub(r"[^\w.+-]", "_", project, flags=re.ASCII).strip(".") or "_"
    source = str(build.source_dir)
    around_all_sources = os.path.commonpath([source, *_folders_of_outside_sources(build)])
    # Where two of these are the same folder, the later name wins.
    names = {around_all_sources: "around", str(build.binary_dir): "build", source: "source"}
    names = {os.path.realpath(folder): name for folder, name in names.items()} | names

    maps = {}
    for folder in sorted(names, key=len):
        if folder != "/" and not _BREAKS_THE_OPTION.search(folder):
            maps[folder] = f"/instrument/{project}/{names[folder]}"
    return maps


def prefix_options(maps: Mapping[str, str], own_flags: Sequence[str]) -> list[str]:
    """Returns the compiler options for `maps`.

    There are none if the project asks for debug information itself: a debugger needs real paths.
    """
    if any(map(_ASKS_FOR_DEBUG.search, own_flags)):
        return []
    return [f"-fdebug-prefix-map={real}={placeholder}" for real, placeholder in maps.items()]

"""Keeps the build's folders out of the debug information that only the switch asked for.

The compiler is told to write a placeholder, such as /instrument/NAME/source, for each real folder.
So a profiled build is as reproducible as a plain one. Reports map the placeholders back.
"""

import os
import re
from collections.abc import Mapping

from instrument.plan.build import Build, language_of

PLACEHOLDER = re.compile(r"/instrument/[\w.+-]+/(source|build|\d+-outside)/")
_ABSOLUTE_PATH = re.compile(r"(?:^|[;:])(/[^;<>]*)")  # in a list, or in a generator expression
# These are the same on every machine, and a report finds their headers there.
_SYSTEM_FOLDER = re.compile(r"/|/usr(/local)?(/(include|lib\w*|share)(/.*)?)?")


def _folders_of_outside_sources(build: Build) -> set[str]:
    inside = (f"{build.source_dir}/", f"{build.binary_dir}/")
    folders = set()
    for target in build.targets:
        for file in target.sources:
            if os.path.isabs(file) and not file.startswith(inside) and language_of(file):
                folders.add(os.path.dirname(file))
    return folders


def _outside_include_folders(build: Build) -> list[str]:
    """Returns the folders of headers that may move with the project, in the project's order."""
    lists = [build.top.variables.get("CMAKE_PREFIX_PATH", "")]
    lists += [directory.imported_includes for directory in build.directories]
    for target in build.targets:
        lists.append(target.properties.get("INCLUDE_DIRECTORIES", ""))
        lists.append(target.properties.get("INTERFACE_INCLUDE_DIRECTORIES", ""))

    covered = [f"{build.source_dir}/", f"{build.binary_dir}/"]
    folders = []
    for written in dict.fromkeys(_ABSOLUTE_PATH.findall(";".join(dict.fromkeys(lists)))):
        folder = os.path.normpath(written)
        if not _SYSTEM_FOLDER.fullmatch(folder) and not f"{folder}/".startswith(tuple(covered)):
            folders.append(folder)
            covered.append(f"{folder}/")
    return folders


def prefix_maps(build: Build) -> dict[str, str]:
    """Returns each real folder's placeholder, outermost first: compilers obey the last match."""
    project = build.top.variables.get("CMAKE_PROJECT_NAME", "")
    project = re.sub(r"[^\w.+-]", "_", project, flags=re.ASCII).strip(".") or "_"
    source = str(build.source_dir)
    around_all_sources = os.path.commonpath([source, *_folders_of_outside_sources(build)])
    # Where two of these are the same folder, the later name wins.
    names = {}
    for number, folder in enumerate(_outside_include_folders(build), start=1):
        names[folder] = f"{number}-outside"
    names |= {around_all_sources: "around", str(build.binary_dir): "build", source: "source"}
    names = {os.path.realpath(folder): name for folder, name in names.items()} | names

    maps = {}
    for folder in sorted(names, key=len):
        if folder != "/" and "=" not in folder:  # a compiler splits the option there
            maps[folder] = f"/instrument/{project}/{names[folder]}"
    return maps


def prefix_options(maps: Mapping[str, str]) -> list[str]:
    """Returns the compiler options for `maps`.

    They are not for a command that asks for debug information itself: a debugger needs real paths.
    """
    return [f"-fdebug-prefix-map={real}={placeholder}" for real, placeholder in maps.items()]

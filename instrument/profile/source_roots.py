"""Finds a profile's source files on this machine, under the folders given with --source-root.

A recorded path is that of the machine that built the binary, or whatever a packaging tool put in
its place. So some start of it, here called its prefix, stands for the root.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from instrument.profile.model import Profile

_SYSTEM_HEADERS = ("/usr/include/", "/usr/lib/", "/usr/lib64/")


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Yields each way to split a path into a prefix and a rest that stays inside a root."""
    parts = path.split("/")
    for start in range(len(parts)):
        rest = parts[start:]
        if rest[0] and ".." not in rest:
            yield path.removesuffix("/".join(rest)), "/".join(rest)


def _found_under(root: Path, paths: Collection[str], is_profiled: bool) -> dict[str, str]:
    """Returns the place under `root` of each of one binary's source files that is there.

    All of them get the same prefix: the one that finds the most. So a file is not taken for another
    that only has its name. For the same reason, a name alone does not count in a system library.
    """
    found_by_prefix: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        for prefix, rest in _splits(path):
            is_name_alone = bool(prefix) and "/" not in rest
            if is_name_alone and (not is_profiled or path.startswith(_SYSTEM_HEADERS)):
                continue
            if os.path.isfile(root / rest):
                found_by_prefix[prefix][path] = os.path.abspath(root / rest)
    if not found_by_prefix:
        return {}
    best = max(found_by_prefix, key=lambda prefix: (len(found_by_prefix[prefix]), -len(prefix)))
    return found_by_prefix[best]


def _profiled_modules(profile: Profile) -> set[str]:
    """Returns the modules, such as binaries, that have counted frames."""
    counted: set[str] = set()
    for thread in profile.threads:
        counted.update(thread.calls)
    return {frame.module for frame in profile.frames.values() if frame.id in counted}


def locate_sources(profile: Profile, roots: Sequence[Path]) -> None:
    """Sets the `path` of each frame whose file is under one of `roots`. The first root wins.

    A frame's `file` stays as it is, and so does its id.
    """
    if not roots:
        return
    paths_by_module: dict[str, set[str]] = defaultdict(set)
    for frame in profile.frames.values():
        if frame.file:
            paths_by_module[frame.module].add(frame.path or frame.file)

    profiled = _profiled_modules(profile)
    places: dict[tuple[str, str | None], str] = {}
    for root in roots:
        has_any = False
        for module, paths in paths_by_module.items():
            for path, place in _found_under(root, sorted(paths), module in profiled).items():
                places.setdefault((module, path), place)
                has_any = True
        if not has_any:
            profile.warn(
                f"none of the profile's source files is under {root}; give --source-root the top "
                "folder of the sources"
            )

    for frame in list(profile.frames.values()):
        key = frame.module, frame.path or frame.file
        if key in places:
            profile.frames[frame.id] = replace(frame, path=places[key])

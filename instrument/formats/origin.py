"""Tells where a binary's code came from: the project's source files, and its CMake targets.

The answers come from the plan in the build tree that built the binary, if that can be found.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from instrument.base.errors import InstrumentError
from instrument.base.folders import build_tree_above, project_path
from instrument.plan.build import EMBEDDED_TYPES
from instrument.plan.model import Plan, TargetPlan
from instrument.plan.prefixes import PLACEHOLDER
from instrument.plan.stored import load_plan, target_files

_SHARED_LIBRARY_NAME = re.compile(r"^lib(.+?)\.so(\.\d+)*$|^(.+)\.so$")


class Origin:
    """What is known about the build of one binary."""

    def __init__(self, target: str, plan: Plan | None = None, is_built_here: bool = False) -> None:
        """`is_built_here` says that the plan's build tree lists this very file."""
        self._target = target
        self._plan = plan
        self._is_built_here = is_built_here
        self._targets_by_source: dict[str, list[TargetPlan]] = {}
        if plan:
            for planned in plan.targets:
                for source in planned.sources:
                    self._targets_by_source.setdefault(source, []).append(planned)

    def _full_path(self, path: str) -> str:
        """Undoes our own prefix maps, and the user's, which leave stray folders before a path."""
        if not self._plan:
            return path
        for real, placeholder in self._plan.prefix_maps.items():
            if path.startswith(placeholder):
                return os.path.normpath(real + path.removeprefix(placeholder))
        if self._is_built_here and not os.path.isabs(path):
            parts = path.split("/")
            for start in range(len(parts)):
                candidate = os.path.join(self._plan.source_dir, *parts[start:])
                if os.path.isfile(candidate):
                    return os.path.normpath(candidate)
        return path

    def paths_of(self, file: str | None) -> tuple[str | None, str | None]:
        """Turns a path from the debug information into one within the project, and a full one."""
        if not file:
            return None, None
        path = self._full_path(file)
        placeholder = PLACEHOLDER.match(path)
        if placeholder:
            return path[placeholder.end() :], None
        if self._plan:
            return project_path(path, self._plan.source_dir, self._plan.binary_dir), path
        return path, path

    def targets_of(self, file: str | None, has_hooks: bool) -> tuple[str, ...]:
        """Returns the targets that a function from `file` may have been compiled for."""
        if not self._plan:
            return (self._target,)
        owners = []
        if file:
            owners = self._targets_by_source.get(self._full_path(file), [])
        if any(owner.name == self._target for owner in owners):
            return (self._target,)
        if not owners and has_hooks:
            profiled = [target for target in self._plan.targets if target.modules]
            if all(target.name != self._target for target in profiled):
                # This is a header's function, whose hooks can only have come from a library.
                owners = profiled
        libraries = tuple(owner.name for owner in owners if owner.type in EMBEDDED_TYPES)
        return libraries or (self._target,)


class _BuildTree(NamedTuple):
    plan: Plan | None
    targets_by_file: dict[Path, str]


@cache
def _read_tree(tree: Path) -> _BuildTree:
    try:
        targets_by_file = {path.resolve(): name for name, path in target_files(tree).items()}
        return _BuildTree(load_plan(tree), targets_by_file)
    except (InstrumentError, OSError):
        return _BuildTree(None, {})


def origin_of(binary: Path, build_trees: Sequence[Path]) -> Origin:
    """Finds a binary's build. `build_trees` are tried if it lies in none, as when installed."""
    own_tree = build_tree_above(binary.parent)
    if own_tree:
        build_trees = [own_tree]
    trees = [_read_tree(tree) for tree in build_trees]
    for tree in trees:
        target = tree.targets_by_file.get(binary.resolve())
        if target:
            return Origin(target, tree.plan, is_built_here=True)
    guessed_target = _SHARED_LIBRARY_NAME.sub(r"\1\3", binary.name)
    return Origin(guessed_target, trees[0].plan if trees else None)

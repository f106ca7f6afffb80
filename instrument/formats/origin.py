"""What a binary's build tree knows about it: its source folder, and its targets."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.folders import build_tree_above, project_path
from instrument.plan.build import EMBEDDED_TYPES
from instrument.plan.model import Plan, TargetPlan
from instrument.plan.prefixes import PLACEHOLDER
from instrument.plan.stored import load_plan, target_files


@dataclass
class Origin:
    target: str
    plan: Plan | None = None
    is_built_here: bool = False
    _owners: dict[str, list[TargetPlan]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for target in self.plan.targets if self.plan else ():
            for source in target.sources:
                self._owners.setdefault(source, []).append(target)

    def _full_path(self, path: str) -> str:
        """Undoes our own prefix maps, and the user's, which leave stray folders before a path."""
        for real, stand_in in self.plan.prefix_maps.items() if self.plan else ():
            if path.startswith(stand_in):
                return os.path.normpath(real + path.removeprefix(stand_in))
        if self.plan and self.is_built_here and not os.path.isabs(path):
            parts = path.split("/")
            for start in range(len(parts)):
                if os.path.isfile(found := os.path.join(self.plan.source_dir, *parts[start:])):
                    return os.path.normpath(found)
        return path

    def paths_of(self, file: str | None) -> tuple[str | None, str | None]:
        """Within the project, and in full, from the path that the debug information has."""
        if not file:
            return None, None
        path = self._full_path(file)
        if match := PLACEHOLDER.match(path):
            return path[match.end() :], None
        folders = (self.plan.source_dir, self.plan.binary_dir) if self.plan else ()
        return project_path(path, *folders), path

    def targets_of(self, file: str | None, has_hooks: bool) -> tuple[str, ...]:
        owners = self._owners.get(self._full_path(file or ""), []) if file else []
        if not self.plan or any(owner.name == self.target for owner in owners):
            return (self.target,)
        if not owners and has_hooks and not self._is_profiled():
            # A header's function, whose hooks can only have come from a library.
            owners = [target for target in self.plan.targets if target.modules]
        return tuple(o.name for o in owners if o.type in EMBEDDED_TYPES) or (self.target,)

    def _is_profiled(self) -> bool:
        targets = self.plan.targets if self.plan else []
        return any(target.name == self.target and target.modules for target in targets)


@cache
def _read_tree(tree: Path) -> tuple[Plan | None, dict[Path, str]]:
    try:
        return load_plan(tree), {path.resolve(): name for name, path in target_files(tree).items()}
    except (InstrumentError, OSError):
        return None, {}


def origin_of(binary: Path, build_trees: Sequence[Path]) -> Origin:
    """`build_trees` are tried for a binary that lies outside any, as an installed one does."""
    above = build_tree_above(binary.parent)
    known = [_read_tree(tree) for tree in ([above] if above else build_trees)]
    for plan, names in known:
        if binary.resolve() in names:
            return Origin(names[binary.resolve()], plan, is_built_here=True)
    guess = re.sub(r"^lib(.+?)\.so(\.\d+)*$|^(.+)\.so$", r"\1\3", binary.name)
    return Origin(guess, known[0][0] if known else None)

"""What a configure leaves in a build tree for later commands: plan.json, and targets' files."""

import json
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

from instrument.base.errors import InstrumentError
from instrument.base.folders import GENERATED, PLAN, is_build_tree
from instrument.plan.model import ExternalPlan, ModulePlan, Plan, TargetChange, TargetPlan

_SCHEMA = {"schema": "instrument.plan", "schema_version": 1}
_FOR_RENDERING_ONLY = ("runtime_parts", "files", "steps")
_CONFIGURE_AGAIN = "run `instrument cmake -DENABLE_PROFILING=ON` on it"

_Part = TypeVar("_Part", Plan, ModulePlan, TargetPlan, TargetChange, ExternalPlan)


def plan_as_json(plan: Plan) -> bytes:
    """Returns the content of plan.json."""
    stored = {**_SCHEMA, **asdict(plan)}
    for name in _FOR_RENDERING_ONLY:
        del stored[name]
    return json.dumps(stored, indent=1).encode()


def _from_json(kind: type[_Part], stored: dict[str, Any]) -> _Part:
    """Skips keys that this release does not know, so that another release's plan still opens."""
    known = {field.name for field in fields(kind)}
    return kind(**{name: value for name, value in stored.items() if name in known})


def _parse_plan(data: bytes) -> Plan:
    stored = json.loads(data)
    for target in stored["targets"]:
        target["change"] = _from_json(TargetChange, target["change"])
    stored["modules"] = [_from_json(ModulePlan, each) for each in stored["modules"]]
    stored["targets"] = [_from_json(TargetPlan, each) for each in stored["targets"]]
    stored["externals"] = [_from_json(ExternalPlan, each) for each in stored.get("externals", ())]
    return _from_json(Plan, stored)


def _cache_was_emptied(build_tree: Path) -> bool:
    """`cmake --fresh` and a change of compiler empty the cache, but leave the plan behind."""
    cache = build_tree / "CMakeCache.txt"
    return cache.is_file() and b"\n_INSTRUMENT_WORKING_PYTHON:" not in cache.read_bytes()


def load_plan(build_tree: Path) -> Plan:
    """Reads a build tree's plan. Raises InstrumentError if it is not configured for profiling."""
    if not is_build_tree(build_tree):
        fix = "name the folder given to cmake -B"
        raise InstrumentError(f"{build_tree} is not a build tree", fix)
    path = build_tree / PLAN
    if not path.is_file() or _cache_was_emptied(build_tree):
        raise InstrumentError(f"{build_tree} is configured with profiling off", _CONFIGURE_AGAIN)
    try:
        return _parse_plan(path.read_bytes())
    except (ValueError, KeyError, TypeError, AttributeError):
        cause = f"{path} is damaged or from another release"
        raise InstrumentError(cause, _CONFIGURE_AGAIN) from None


def _modified(path: Path) -> float:
    if not path.exists():
        return 0
    return path.stat().st_mtime


def target_files(build_tree: Path) -> dict[str, Path]:
    """Returns each target's file. Of several configurations, it is the one that was built last."""
    found: dict[str, list[Path]] = {}
    for listing in sorted((build_tree / GENERATED).glob("files-*.txt")):
        for line in os.fsdecode(listing.read_bytes()).splitlines():
            name, _, path = line.partition(" ")
            found.setdefault(name, []).append(Path(path))
    return {name: max(paths, key=_modified) for name, paths in found.items()}


def external_trees(build_tree: Path) -> list[Path]:
    """Returns the build trees of a superbuild's profiled ExternalProjects."""
    if not (build_tree / GENERATED / "external").is_dir():
        return []
    try:
        plan = load_plan(build_tree)
    except InstrumentError:
        return []
    trees = []
    for external in plan.externals:
        tree = Path(external.binary_dir)
        if (tree / PLAN).is_file() and tree != build_tree:
            trees.append(tree)
    return trees

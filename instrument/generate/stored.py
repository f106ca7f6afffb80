"""Reads back the plan that a configure left in a build tree."""

import json
import os
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.generate.plan import ExternalPlan, ModulePlan, Plan, TargetChange, TargetPlan
from instrument.locations import GENERATED, PLAN, is_build_tree


def _cache_was_emptied(build_tree: Path) -> bool:
    """As by --fresh or a change of compiler, which leave the plan behind."""
    cache = build_tree / "CMakeCache.txt"
    return cache.is_file() and b"\n_INSTRUMENT_WORKING_PYTHON:" not in cache.read_bytes()


def load_plan(build_tree: Path) -> Plan:
    if not is_build_tree(build_tree):
        raise InstrumentError(
            f"{build_tree} is not a build tree; name the folder given to cmake -B"
        )
    again = "run `instrument cmake -DENABLE_PROFILING=ON` on it"
    if not (build_tree / PLAN).is_file() or _cache_was_emptied(build_tree):
        raise InstrumentError(f"{build_tree} is configured with profiling off; {again}")
    try:
        stored = json.loads((build_tree / PLAN).read_bytes())
        del stored["schema"], stored["schema_version"]
        stored["modules"] = [ModulePlan(**module) for module in stored["modules"]]
        stored["targets"] = [
            TargetPlan(**{**target, "change": TargetChange(**target["change"])})
            for target in stored["targets"]
        ]
        stored["externals"] = [ExternalPlan(**each) for each in stored.get("externals", ())]
        return Plan(**stored)
    except (ValueError, KeyError, TypeError):
        raise InstrumentError(
            f"{build_tree / PLAN} is damaged or from another release; {again}"
        ) from None


def target_files(build_tree: Path) -> dict[str, Path]:
    """Each target's file. Of several configurations, the one that was built last."""
    found: dict[str, list[Path]] = {}
    for listing in sorted((build_tree / GENERATED).glob("files-*.txt")):
        for line in os.fsdecode(listing.read_bytes()).splitlines():
            name, _, path = line.partition(" ")
            found.setdefault(name, []).append(Path(path))
    return {
        name: max(paths, key=lambda path: path.stat().st_mtime if path.exists() else 0)
        for name, paths in found.items()
    }


def external_trees(build_tree: Path) -> list[Path]:
    """The build trees of a superbuild's profiled parts."""
    if not (build_tree / GENERATED / "external").is_dir():
        return []
    try:
        trees = (Path(external.binary_dir) for external in load_plan(build_tree).externals)
    except InstrumentError:
        return []
    return [tree for tree in trees if (tree / PLAN).is_file() and tree != build_tree]

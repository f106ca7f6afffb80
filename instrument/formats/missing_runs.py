"""Explains why a build tree has no profile."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from instrument.base.errors import Code, InstrumentError, Problem
from instrument.base.folders import PLAN
from instrument.plan.model import ExternalPlan
from instrument.plan.stored import external_trees, load_plan

_SWITCH_IS_ON = re.compile(
    r"^(ENABLE_PROFILING|INSTRUMENT_ENABLE):\w+=(?i:ON|YES|TRUE|Y|[1-9]\d*)$", re.MULTILINE
)
# The plugin leaves one of these in the cache whenever it finds a switch there.
_PLUGIN_WAS_LOADED = re.compile(r"^_INSTRUMENT_(LEFT_AS|WORKING_PYTHON):", re.MULTILINE)
_RUN_A_PROGRAM = (
    "run one of its programs, with INSTRUMENT_OUTPUT unset; a dormant build also needs "
    "INSTRUMENT_MODE=on"
)


def plugin_not_loaded(tree: Path) -> Problem | None:
    """Returns the problem of a tree that plain cmake configured with the switch on, or None."""
    try:
        cache = os.fsdecode((tree / "CMakeCache.txt").read_bytes())
    except OSError:
        return None
    switch = _SWITCH_IS_ON.search(cache)
    if not switch or _PLUGIN_WAS_LOADED.search(cache):
        return None
    return Problem(
        Code.NO_DATA,
        f"{tree} has {switch[1]} on, but is not profiled, because plain cmake does not load the "
        "plugin",
        "repeat your cmake command as `instrument cmake ...`, or after "
        '`eval "$(instrument env)"`, then build and run',
    )


def _skipped_externals(tree: Path) -> Iterator[ExternalPlan]:
    """Yields those of a superbuild, and of the superbuilds inside it."""
    try:
        plan = load_plan(tree)
    except InstrumentError:
        return
    for external in plan.externals:
        if external.reason:
            yield external
    for inner in external_trees(tree):
        yield from _skipped_externals(inner)


def externals_not_profiled(tree: Path) -> Problem | None:
    """Returns the problem of a superbuild with no profile that skipped some projects, or None."""
    skipped = [f"{each.name} ({each.reason})" for each in _skipped_externals(tree)]
    if not skipped:
        return None
    return Problem(
        Code.NO_DATA,
        f"no profile in {tree}, where these external projects are not profiled: "
        + ", ".join(skipped),
        "run a program from another part of it, or configure such a project by itself with "
        "`instrument cmake -DENABLE_PROFILING=ON`",
    )


def why_no_runs(tree: Path) -> Problem:
    """Returns the likeliest reason why nothing is recorded in a build tree."""
    problem = plugin_not_loaded(tree) or externals_not_profiled(tree)
    if problem:
        return problem
    if not (tree / PLAN).exists():
        return Problem(
            Code.NO_DATA,
            f"no profile in {tree}, which is configured with profiling off",
            "configure it with `instrument cmake -DENABLE_PROFILING=ON`, build, and run",
        )
    if load_plan(tree).device_output:
        return Problem(
            Code.NO_DATA,
            f"{tree} holds firmware, whose records are not there",
            f"name its serial log or what GDB saved, with --symbols {tree}",
        )
    return Problem(Code.NO_DATA, f"no profile in {tree} yet", _RUN_A_PROGRAM)

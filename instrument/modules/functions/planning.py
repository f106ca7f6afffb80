"""Decides which targets get function hooks, and which others must change to link them."""

from collections.abc import Sequence
from dataclasses import replace

from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.modules.functions.settings import PATCHING
from instrument.modules.functions.sources import TO_MATCH_HEADER, choose_sources
from instrument.modules.functions.startup import EARLY_START, FIRST_ENTRY, STATIC_FUNCTIONS
from instrument.modules.functions.target import TargetPlanner
from instrument.plan.build import Build, Compiler, Target
from instrument.plan.machines import PORTABLE, compiler_problem, hook_kind
from instrument.plan.model import Contribution, RuntimePart
from instrument.plan.prefixes import prefix_maps
from instrument.plan.runtime import SAMPLER


def _portable_machines(compilers: set[Compiler]) -> list[str]:
    """Returns the processors of the build that have only the slow, portable hooks."""
    machines = {compiler.machine for compiler in compilers if not compiler_problem(compiler)}
    return sorted(machine for machine in machines if hook_kind(machine) == PORTABLE)


def _runtime_part(compilers: set[Compiler], may_patch: bool) -> RuntimePart:
    part = replace(SAMPLER, optional_objects=(EARLY_START, STATIC_FUNCTIONS, FIRST_ENTRY))
    has_clang = any(compiler.id == "Clang" for compiler in compilers)
    if has_clang and not _portable_machines(compilers):
        part = replace(part, extra_objects=("hide_sleds.S",))
    if not may_patch:
        part = replace(part, defines={"INSTRUMENT_NO_PATCHING": "1"})
    return part


def _add_indirect_changes(
    result: Contribution, build: Build, planners: dict[str, TargetPlanner]
) -> None:
    """Changes the targets that share a precompiled header with a profiled one, or link its code."""
    hooked = build.sharing_precompiled_headers(result.injected).intersection(planners)
    for name in hooked.difference(result.injected):
        change = planners[name].change(left_out=set())
        change.notes.append(f"it has hooks, {TO_MATCH_HEADER}")
        result.indirect_changes[name] = change
    for name in build.embedding(hooked) - hooked:
        result.indirect_changes[name] = planners[name].link_change()


def plan_hooks(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that give `targets` their hooks."""
    may_patch = settings[PATCHING]
    is_dormant = settings[DEFAULT_MODE] == "off"
    compilers = build.all_compilers()
    left_out, warnings = choose_sources(build, settings.selection.of_kind("file"))
    for machine in _portable_machines(compilers):
        warnings.append(
            f"{machine} has only the portable hooks, which time every call, so programs run much "
            "slower; leave hot sources out with INSTRUMENT_BLOCK"
        )
    result = Contribution(_runtime_part(compilers, may_patch), warnings=warnings)

    maps = prefix_maps(build)
    planners = {}
    for target in build.targets:
        planners[target.name] = TargetPlanner(build, target, maps, may_patch, is_dormant)
    for target in targets:
        reason = planners[target.name].reason_to_skip(left_out)
        if reason:
            result.skipped[target.name] = reason
        else:
            result.injected[target.name] = planners[target.name].change(left_out)
    _add_indirect_changes(result, build, planners)

    for name in (*result.injected, *result.indirect_changes):
        result.warnings += sorted(planners[name].warnings().difference(result.warnings))
        for file in planners[name].files():
            if file not in result.files:
                result.files.append(file)
    return result

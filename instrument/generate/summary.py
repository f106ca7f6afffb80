"""Words the line that ends a configure: what is profiled, or why nothing is."""

from collections.abc import Sequence

from instrument.base.errors import Code, Problem
from instrument.plan.build import Build, Target
from instrument.plan.model import Plan
from instrument.platforms.api import Platform

_SCIKIT_BUILD_PROBE = "_cmake_test_compile"  # an empty project that only tries a generator


def summarise_plan(
    plan: Plan, build: Build, platform: Platform, chosen: Sequence[Target], is_in_superbuild: bool
) -> None:
    """Sets the plan's `summary`, or its `failure`. `chosen` are the targets that the lists left."""
    externals = ", ".join(plan.profiled_externals())
    if plan.used_modules():
        plan.summary = _what_is_profiled(plan, build, platform, chosen)
        if externals:
            plan.summary += f", and in the external projects {externals}"
    elif externals:
        plan.summary = f"profiling is ON in the external projects {externals}"
    elif is_in_superbuild or build.source_dir.name == _SCIKIT_BUILD_PROBE:
        plan.summary = f"nothing is profiled here: {_why_nothing_is_profiled(plan, chosen).cause}"
    else:
        plan.failure = str(_why_nothing_is_profiled(plan, chosen))


def _what_is_profiled(
    plan: Plan, build: Build, platform: Platform, chosen: Sequence[Target]
) -> str:
    start = f"profiling is ON ({', '.join(plan.used_modules())})"
    profiled = [target for target in plan.targets if target.modules]
    if not profiled:
        reached = []
        for module in plan.modules:
            reached += module.reached
        return f"{start} for {', '.join(dict.fromkeys(reached))}"
    summary = f"{start} in {len(profiled)} of {len(plan.targets)} targets"
    if not _is_any_optimised(build, platform, chosen):
        summary += ", unoptimised as configured (see CMAKE_BUILD_TYPE)"
    return summary


def _is_any_optimised(build: Build, platform: Platform, targets: Sequence[Target]) -> bool:
    if _optimises(platform.inherited_flags(build)):
        return True
    for target in targets:
        for language in build.compilers_of(target):
            if _optimises(target.compile_flags(language)):
                return True
    return False


def _optimises(flags: Sequence[str]) -> bool:
    """A flag may be inside a generator expression, so it need not start with -O."""
    return any("-O" in flag and "-O0" not in flag for flag in flags)


def _why_nothing_is_profiled(plan: Plan, chosen: Sequence[Target]) -> Problem:
    if not plan.targets:
        cause = "the project builds no program or library"
        return Problem(Code.NOT_APPLICABLE, cause, "enable its tests or examples")
    if not chosen:
        cause = "the lists leave out every target"
        return Problem(Code.BAD_INPUT, cause, "change INSTRUMENT_ALLOW or INSTRUMENT_BLOCK")
    first = next(target for target in plan.targets if target.name == chosen[0].name)
    reasons = list(first.skipped.values()) + [module.reason for module in plan.modules]
    cause = f"no target can be profiled ('{first.name}': {reasons[0]})"
    return Problem(Code.NOT_APPLICABLE, cause, "`instrument explain` gives the reason for each")

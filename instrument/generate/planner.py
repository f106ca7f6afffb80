"""Build + Settings -> Plan."""

from collections.abc import Sequence
from pathlib import Path

from instrument import settings as options
from instrument.cortex_m.board import Board
from instrument.cortex_m.modules import for_board
from instrument.cortex_m.runtime import add_board_runtime, keep_names
from instrument.errors import InstrumentError
from instrument.generate.build import EMBEDDED_TYPES, LINKED_TYPES, Build, Target
from instrument.generate.commands import quieten_generators
from instrument.generate.externals import plan_externals
from instrument.generate.plan import Contribution, ModulePlan, Plan, RuntimePart, TargetPlan
from instrument.generate.platform import build_obstacle
from instrument.generate.prefixes import prefix_maps
from instrument.generate.runtime import CORE, runtime_commands
from instrument.generate.symbols import keep_symbols
from instrument.locations import GENERATED
from instrument.modules import Module, declared_settings, requested_modules
from instrument.selection import Chooser
from instrument.settings import Settings

_SCIKIT_BUILD_PROBE = "_cmake_test_compile"  # an empty project that tries a generator


def make_plan(build: Build, settings: Settings, modules: Sequence[Module]) -> Plan:
    declared = declared_settings(modules)
    plan = Plan(
        str(build.source_dir),
        str(build.binary_dir),
        settings.given(declared),
        warnings=settings.check(declared) + _clash_warnings(build, settings),
        externals=plan_externals(build, settings),
        prefix_maps=prefix_maps(build),
    )
    # In a superbuild, what one project lacks another may have.
    is_part = build.is_external or any(not external.reason for external in plan.externals)
    board = Board.of(build)
    modules = for_board(board, modules) if board else modules
    requested = requested_modules(settings, modules)
    unsupported = board.obstacle() if board else build_obstacle(build)
    obstacles = {m: None if m.is_forced(settings) else m.obstacle(build) for m in requested}
    if unsupported and all(module.needs_core or obstacles[module] for module in requested):
        if settings[options.UNSUPPORTED] != "skip" and not is_part:
            raise InstrumentError(f"{unsupported}, or pass -D{options.UNSUPPORTED.cmake}=skip")
        plan.summary = f"building without profiling, because {unsupported.partition(';')[0]}"
        return plan

    targets = [t for t in build.targets if t.type in LINKED_TYPES + EMBEDDED_TYPES]
    _refuse_name_clash(build, targets)
    plan.targets = [TargetPlan(t.name, t.type, list(t.sources)) for t in targets]
    chooser = Chooser(settings.selection.of_kind("target"))
    chosen = [target for target in targets if chooser.chooses("target", [target.name])]
    plan.warnings += chooser.warnings(() if is_part or plan.externals else chooser.unmatched())
    tools = {name: why for module in modules for name, why in module.build_tools(build).items()}
    chosen = [target for target in chosen if target.name not in tools]

    for module in modules:
        obstacle = obstacles.get(module, "it was not asked for")
        if not obstacle and module.needs_core:
            obstacle = unsupported or (board.refusal(module.name) if board else None)
        if obstacle and module.name in settings[options.MODULES] and not is_part:
            raise InstrumentError(
                f"the module '{module.name}' cannot work here, because {obstacle}"
                f"{', or' if ';' in obstacle else ';'} take it out of {options.MODULES.cmake}"
            )
        if obstacle and module in requested and not unsupported and module.is_expected(build):
            plan.warnings.append(f"the module '{module.name}' is skipped, because {obstacle}")
        if obstacle:
            plan.modules.append(ModulePlan(module.name, used=False, reason=obstacle))
        else:
            contribution = module.plan(build, chosen, settings)
            contribution.skipped |= tools
            _add_module(plan, module.name, contribution)
    _add_runtime(plan, build, targets, settings, board)
    quieten_generators(plan, build)
    _conclude(plan, build, chosen)
    _mention_externals(plan, build, is_part)
    return plan


def _refuse_name_clash(build: Build, targets: list[Target]) -> None:
    for target in (target for target in targets if target.type == "EXECUTABLE"):
        folder = target.properties.get("RUNTIME_OUTPUT_DIRECTORY", "")
        file = Path(
            target.directory.binary_dir, folder, target.properties.get("OUTPUT_NAME", target.name)
        )
        if file == build.binary_dir / GENERATED:
            raise InstrumentError(
                f"the program {file} would take the place of the folder for profiles; "
                "pass -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=bin"
            )


def _clash_warnings(build: Build, settings: Settings) -> list[str]:
    if not build.owns_switch or settings.values.get(options.ENABLE.cmake or ""):
        return []
    return [
        "this project has an ENABLE_PROFILING of its own, which your value also sets; "
        "for instrument alone, pass -DINSTRUMENT_ENABLE=ON -DENABLE_PROFILING=OFF"
    ]


def _add_module(plan: Plan, name: str, contribution: Contribution) -> None:
    used = bool(contribution.injected or contribution.reached)
    reason = "" if used else "no target is left for it"
    plan.modules.append(
        ModulePlan(name, used, reason, contribution.footprint, contribution.reached)
    )
    plan.warnings += contribution.warnings
    for target in (
        plan.targets
        if contribution.runtime or contribution.required or contribution.injected
        else ()
    ):
        if target.name in contribution.injected:
            target.modules.append(name)
            target.change.add(contribution.injected[target.name])
            continue
        target.skipped[name] = contribution.skipped.get(
            target.name, "the target lists leave it out"
        )
        if target.name in contribution.carrier_changes:
            target.change.add(contribution.carrier_changes[target.name])
            target.has_runtime = True
    if used:
        plan.files += contribution.files
        plan.step_prelude = contribution.step_prelude or plan.step_prelude
        for step in (step for step in contribution.steps if step not in plan.steps):
            plan.steps.append(step)
            for target in (target for target in plan.targets if target.name in step.changes):
                target.change.add(step.changes[target.name])
        for part in filter(None, [*contribution.required, contribution.runtime]):
            _add_part(plan.runtime_parts, part)


def _add_part(parts: list[RuntimePart], part: RuntimePart) -> None:
    """Several modules may need one folder, each with its own additions."""
    for index, known in enumerate(parts):
        if known.folder == part.folder:
            parts[index] = known.merged_with(part)
            return
    parts.append(part)


def _add_runtime(
    plan: Plan, build: Build, targets: list[Target], settings: Settings, board: Board | None
) -> None:
    """Each image that can hold profiled code gets its own copy, and so does each archive."""
    carriers = build.embedding(target.name for target in plan.targets if target.modules)
    for target, planned in zip(targets, plan.targets, strict=True):
        needs_it = planned.has_runtime or bool(planned.modules) or target.name in carriers
        planned.has_runtime = needs_it and target.type != "OBJECT_LIBRARY"
        if needs_it and target.type in LINKED_TYPES:
            planned.change.add(keep_names(target) if board else keep_symbols(target))
    if board and any(target.modules for target in plan.targets):
        add_board_runtime(plan, board, settings)
    elif any(target.modules for target in plan.targets):
        plan.runtime_parts.insert(0, CORE)
        plan.runtime_commands = runtime_commands(build, plan.runtime_parts, settings)
    else:
        plan.runtime_parts.clear()


def _is_optimised(build: Build, target: Target) -> bool:
    flags = (f for language in build.compilers_of(target) for f in target.compile_flags(language))
    passed_on = (f for note in build.notes.get("cortex_m", ()) for f in note["options"].split(";"))
    return any("-O" in flag and "-O0" not in flag for flag in (*flags, *passed_on))


def _conclude(plan: Plan, build: Build, chosen: list[Target]) -> None:
    count = sum(bool(target.modules) for target in plan.targets)
    modules = ", ".join(module.name for module in plan.modules if module.used)
    if modules and not count:
        reached = dict.fromkeys(name for module in plan.modules for name in module.reached)
        plan.summary = f"profiling is ON ({modules}) for {', '.join(reached)}"
    elif count:
        plan.summary = f"profiling is ON ({modules}) in {count} of {len(plan.targets)} targets"
        if not any(_is_optimised(build, target) for target in chosen):
            plan.summary += ", unoptimised as configured (see CMAKE_BUILD_TYPE)"
    elif not plan.targets:
        plan.failure = "the project builds no program or library; enable its tests or examples"
    elif not chosen:
        plan.failure = (
            "the lists leave out every target; change INSTRUMENT_ALLOW or INSTRUMENT_BLOCK"
        )
    else:
        first = next(target for target in plan.targets if target.name == chosen[0].name)
        reasons = [*first.skipped.values(), *(module.reason for module in plan.modules)]
        plan.failure = (
            f"no target can be profiled ('{first.name}': {reasons[0]}); "
            "`instrument explain` gives the reason for each"
        )


def _mention_externals(plan: Plan, build: Build, is_part: bool) -> None:
    reached = ", ".join(external.name for external in plan.externals if not external.reason)
    if reached:
        start = f"{plan.summary}, and" if plan.summary else "profiling is ON"
        plan.summary = f"{start} in the external projects {reached}"
    if is_part or build.source_dir.name == _SCIKIT_BUILD_PROBE:
        plan.summary = plan.summary or f"nothing is profiled here: {plan.failure.partition(';')[0]}"
        plan.failure = ""

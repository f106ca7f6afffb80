from collections.abc import Iterator
from pathlib import Path

import click

from instrument.cli.options import CHECK_FAILED, PATH
from instrument.cortex_m.checks import LEAVES, way_out
from instrument.generate.build import LINKED_TYPES
from instrument.generate.plan import Plan, TargetPlan
from instrument.generate.stored import load_plan, target_files
from instrument.modules import missed_in
from instrument.symbols.elf import read_binary
from instrument.views.text import printable

_NO_FOOTPRINT = "adds no library dependency, search path or exported symbol"
_NOT_BUILT, _HAS_RUNTIME = "not built yet", "has the runtime"


def _check(plan: Plan, target: TargetPlan, file: Path | None) -> list[str]:
    """Whether the modules really got into the file."""
    if not file or not target.has_runtime or target.type not in LINKED_TYPES:
        return []
    binary = read_binary(file)
    if not binary:
        return [_NOT_BUILT]
    if not binary.runtime:
        return ["its file lacks the runtime; build it again"]
    if plan.board_output:
        return [_HAS_RUNTIME, way_out(plan.board_output, binary)]
    return [_HAS_RUNTIME, *missed_in(binary)]


def _target_lines(plan: Plan, target: TargetPlan, checks: list[str]) -> Iterator[str]:
    status = f"injected {', '.join(target.modules)}" if target.modules else "skipped"
    yield f"  {target.name} ({target.type.lower().replace('_', ' ')}): {status}"
    for module, reason in target.skipped.items():
        yield f"    no {module}: {reason}"
    if target.has_runtime and not target.modules:
        yield "    gets the runtime all the same, because it holds code with hooks"
    change = target.change
    for step, by_language in (("compile", change.compile_options), ("link", change.link_options)):
        for language, options in by_language.items():
            yield f"    {f'{step} {language}'.strip()}: {' '.join(options)}"
    for source, options in change.source_options.items():
        name = source.removeprefix(plan.source_dir + "/")
        is_unhooked = any(option.startswith(("-fno-profile", "-fno-xray")) for option in options)
        yield (
            f"    the file lists leave out {name}"
            if is_unhooked
            else f"    {name}: {' '.join(options)}"
        )
    yield from (f"    note: {note}" for note in change.notes)
    yield from (f"    check: {check}" for check in checks)


def _lines(plan: Plan, checks: dict[str, list[str]]) -> Iterator[str]:
    yield plan.summary or f"profiling is on, but {plan.failure}"
    yield from (f"warning: {warning}" for warning in plan.warnings)
    yield from ("", "Settings")
    yield from (f"  {name}={value}" for name, value in plan.settings.items())
    yield from ("", "Modules")
    for module in plan.modules:
        footprint = f"adds {', '.join(module.footprint)}" if module.footprint else _NO_FOOTPRINT
        used = f"used for {', '.join(module.reached)}" if module.reached else "used"
        yield f"  {module.name}: " + (
            f"{used}; {footprint}" if module.used else f"skipped: {module.reason}"
        )
    yield from ("", "Targets")
    for target in plan.targets:
        yield from _target_lines(plan, target, checks[target.name])
    for each in plan.externals:
        status = f"skipped: {each.reason}" if each.reason else f"explain {each.binary_dir}"
        yield f"  {each.name} (external project): {status}"


@click.command()
@click.argument("build", type=PATH, default=".")
def command(build: Path) -> int:
    """Show what was injected into each target, what was skipped, and why.

    The exit status is 1 if a built file lacks the runtime, or has code that a module missed.
    """
    plan = load_plan(build)
    files = target_files(build)
    checks = {target.name: _check(plan, target, files.get(target.name)) for target in plan.targets}
    click.echo("\n".join(map(printable, _lines(plan, checks))))
    results = {check for found in checks.values() for check in found}
    is_fine = all(check.startswith((_NOT_BUILT, _HAS_RUNTIME, LEAVES)) for check in results)
    return 0 if is_fine else CHECK_FAILED

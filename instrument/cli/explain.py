from collections.abc import Iterator
from pathlib import Path

import click

from instrument.cli.options import PATH
from instrument.generate.build import LINKED_TYPES
from instrument.generate.plan import Plan, TargetPlan
from instrument.generate.stored import load_plan, target_files
from instrument.symbols.elf import read_binary
from instrument.views.text import printable

CHECK_FAILED = 1
_NO_FOOTPRINT = "adds no library dependency, search path or exported symbol"
_LACKS_RUNTIME = "its file lacks the runtime; build it again"


def _check(target: TargetPlan, file: Path | None) -> str | None:
    """Whether the runtime really got into the file."""
    if not file or not target.has_runtime or target.type not in LINKED_TYPES:
        return None
    binary = read_binary(file)
    return (
        "not built yet" if not binary else "has the runtime" if binary.runtime else _LACKS_RUNTIME
    )


def _target_lines(plan: Plan, target: TargetPlan, check: str | None) -> Iterator[str]:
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
    for source in change.source_options:
        yield f"    the file lists leave out {source.removeprefix(plan.source_dir + '/')}"
    yield from (f"    note: {note}" for note in change.notes)
    if check:
        yield f"    check: {check}"


def _lines(plan: Plan, checks: dict[str, str | None]) -> Iterator[str]:
    yield plan.summary or f"profiling is on, but {plan.failure}"
    yield from (f"warning: {warning}" for warning in plan.warnings)
    yield from ("", "Settings")
    yield from (f"  {name}={value}" for name, value in plan.settings.items())
    yield from ("", "Modules")
    for module in plan.modules:
        footprint = f"adds {', '.join(module.footprint)}" if module.footprint else _NO_FOOTPRINT
        yield f"  {module.name}: " + (
            f"used; {footprint}" if module.used else f"skipped: {module.reason}"
        )
    yield from ("", "Targets")
    for target in plan.targets:
        yield from _target_lines(plan, target, checks[target.name])


@click.command()
@click.argument("build", type=PATH, default=".")
def command(build: Path) -> int:
    """Show what was injected into each target, what was skipped, and why.

    The exit status is 1 if a built file lacks the runtime that it should have.
    """
    plan = load_plan(build)
    files = target_files(build)
    checks = {target.name: _check(target, files.get(target.name)) for target in plan.targets}
    click.echo("\n".join(map(printable, _lines(plan, checks))))
    return CHECK_FAILED if _LACKS_RUNTIME in checks.values() else 0

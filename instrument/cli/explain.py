"""`instrument explain`: shows the plan of a build tree, and checks the built files against it."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from instrument.base.errors import Code, Problem
from instrument.base.folders import project_path
from instrument.base.formatting import printable
from instrument.cli.options import CHECK_FAILED, PATH
from instrument.plan.build import LINKED_TYPES
from instrument.plan.model import ModulePlan, Plan, TargetChange, TargetPlan
from instrument.plan.stored import load_plan, target_files
from instrument.platforms.api import Findings
from instrument.registry import PLATFORMS, missed_in
from instrument.symbols.elf import read_binary

_NO_FOOTPRINT = "no library dependency, search path or exported symbol"
_LACKS_RUNTIME = Problem(Code.NOT_PROFILED, "its file lacks the runtime", "build it again")


def _examine(plan: Plan, target: TargetPlan, file: Path | None) -> Findings:
    """Checks that the runtime and the modules really got into the target's file."""
    if not file or not target.has_runtime or target.type not in LINKED_TYPES:
        return Findings()
    binary = read_binary(file)
    if not binary:
        return Findings(facts=["not built yet"])
    if not binary.runtime:
        return Findings(problems=[_LACKS_RUNTIME])
    findings = Findings(["has the runtime"], missed_in(binary))
    for platform in PLATFORMS:
        if platform.name == plan.platform:
            more = platform.check(plan, binary)
            findings.facts += more.facts
            findings.problems += more.problems
    return findings


def _condition_text(change: TargetChange, option: str) -> str:
    words = []
    for flag, is_wanted in change.conditions.get(option, {}).items():
        words.append(f"with {flag}" if is_wanted else f"without {flag}")
    return " and ".join(words)


def _change_lines(plan: Plan, change: TargetChange) -> Iterator[str]:
    for step, by_language in (("compile", change.compile_options), ("link", change.link_options)):
        for language, options in by_language.items():
            for condition, group in groupby(options, key=partial(_condition_text, change)):
                label = " ".join(filter(None, [step, language, condition]))
                yield f"{label}: {' '.join(group)}"
    for source in change.left_out_sources:
        yield f"the file lists leave out {project_path(source, plan.source_dir)}"
    for source, options in change.source_options.items():
        yield f"{project_path(source, plan.source_dir)}: {' '.join(options)}"
    for note in change.notes:
        yield f"note: {note}"


def _target_lines(plan: Plan, target: TargetPlan, findings: Findings) -> Iterator[str]:
    kind = target.type.lower().replace("_", " ")
    if target.modules:
        yield f"  {target.name} ({kind}): injected {', '.join(target.modules)}"
    else:
        yield f"  {target.name} ({kind}): skipped"
    for module, reason in target.skipped.items():
        yield f"    no {module}: {reason}"
    if target.has_runtime and not target.modules:
        yield "    gets the runtime all the same, because it holds code with hooks"
    for line in _change_lines(plan, target.change):
        yield f"    {line}"
    for finding in (*findings.facts, *findings.problems):
        yield f"    check: {finding}"


def _module_status(module: ModulePlan) -> str:
    if not module.used:
        return f"skipped: {module.reason}"
    footprint = ", ".join(module.footprint) or _NO_FOOTPRINT
    if module.reached:
        return f"used for {', '.join(module.reached)}; adds {footprint}"
    return f"used; adds {footprint}"


def _lines(plan: Plan, findings: dict[str, Findings]) -> Iterator[str]:
    yield plan.summary or f"profiling is on, but {plan.failure}"
    for warning in plan.warnings:
        yield f"warning: {warning}"

    yield from ("", "Settings")
    for name, value in plan.settings.items():
        yield f"  {name}={value}"

    yield from ("", "Modules")
    for module in plan.modules:
        yield f"  {module.name}: {_module_status(module)}"

    yield from ("", "Targets")
    for target in plan.targets:
        yield from _target_lines(plan, target, findings[target.name])
    for external in plan.externals:
        if external.reason:
            yield f"  {external.name} (external project): skipped: {external.reason}"
        else:
            yield f"  {external.name} (external project): explain {external.binary_dir}"


@click.command()
@click.argument("build", type=PATH, default=".")
def command(build: Path) -> int:
    """Show what was injected into each target, what was skipped, and why.

    The exit status is 1 if a built file lacks the runtime, or has code that a module missed.
    """
    plan = load_plan(build)
    files = target_files(build)
    findings = {each.name: _examine(plan, each, files.get(each.name)) for each in plan.targets}
    click.echo("\n".join(map(printable, _lines(plan, findings))))
    if any(each.problems for each in findings.values()):
        return CHECK_FAILED
    return 0

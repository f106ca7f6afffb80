import os
import shlex
import shutil
from contextlib import ExitStack
from pathlib import Path

import click

from instrument import locations, runs
from instrument.cli.options import PATH, list_options, say, selection_from
from instrument.cli.process import exit_like, run_name, run_profiled
from instrument.errors import unknown
from instrument.modules import Module, all_modules
from instrument.selection import format_patterns


def _module_named(name: str) -> Module:
    modules = {module.name: module for module in all_modules()}
    if name not in modules:
        raise unknown("module", name, modules)
    return modules[name]


def _say_where(program: str, output: Path | None, is_expected: bool) -> None:
    tree = locations.build_tree_above(Path(shutil.which(program) or program).resolve().parent)
    likely = [*runs.default_folders(), *([tree / locations.PROFILES] if tree else [])]
    found = [f / run_name() for f in ([output] if output else likely) if (f / run_name()).is_dir()]
    if found:
        say(f"next: instrument report {shlex.join(map(str, dict.fromkeys(found)))}")
    elif is_expected and output:
        say("no profile was written; was the program built with -DENABLE_PROFILING=ON?")
    elif is_expected:
        say("found no profile nearby; if the program is profiled, report on its build tree")


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Write the profiles under DIR.")
@list_options
@click.option("--label", metavar="NAME", help="A name for the run.")
@click.option("--module", "modules", multiple=True, metavar="NAME", help="Add a run-time module.")
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND")
def command(
    output: Path | None,
    allow: tuple[str, ...],
    block: tuple[str, ...],
    label: str | None,
    modules: tuple[str, ...],
    arguments: tuple[str, ...],
) -> None:
    """Run a command with profiling on, as one run. Its exit status is passed on."""
    selection = selection_from(allow, block)
    named = output or os.environ.get("INSTRUMENT_OUTPUT")
    output = Path(named).absolute() if named else None  # the command may change its folder
    values = {
        "INSTRUMENT_OUTPUT": str(output or ""),
        "INSTRUMENT_ALLOW": format_patterns(selection.allow),
        "INSTRUMENT_BLOCK": format_patterns(selection.block),
        "INSTRUMENT_LABEL": label,
    }
    environment = {name: value for name, value in values.items() if value}
    additions = []
    with ExitStack() as stack:
        for module in map(_module_named, dict.fromkeys(modules)):
            additions.append(stack.enter_context(module.added_to_run(os.environ | environment)))
            environment |= additions[-1].environment
        status = run_profiled(arguments, environment)
    for note in (note for addition in additions for note in addition.notes):
        say(note)
    _say_where(arguments[0], output, not any(addition.only_builds for addition in additions))
    exit_like(status)

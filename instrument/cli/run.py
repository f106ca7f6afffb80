import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from instrument.base import folders
from instrument.base.errors import InstrumentError, unknown
from instrument.base.selection import format_patterns
from instrument.base.settings import boolean
from instrument.cli.options import PATH, list_options, say, selection_from, warn
from instrument.cli.process import exit_like, run_name, run_profiled
from instrument.formats import runs
from instrument.formats.kept_binaries import keep_binaries
from instrument.formats.reader import Reading
from instrument.modules.api import Module
from instrument.profile.model import Profile
from instrument.registry import all_modules


def _module_named(name: str) -> Module:
    modules = {module.name: module for module in all_modules()}
    if name not in modules:
        raise unknown("module", name, modules)
    return modules[name]


def _run_folders(program: str, output: Path | None) -> list[Path]:
    tree = folders.build_tree_above(Path(shutil.which(program) or program).resolve().parent)
    likely = [*runs.default_folders(), *([tree / folders.PROFILES] if tree else [])]
    found = (folder / run_name() for folder in ([output] if output else likely))
    return list(dict.fromkeys(folder for folder in found if folder.is_dir()))


def _say_where(found: list[Path], output: Path | None, is_expected: bool) -> None:
    if found:
        say(f"next: instrument report {shlex.join(map(str, found))}")
    elif is_expected and output:
        say("no profile was written; was the program built with -DENABLE_PROFILING=ON?")
    elif is_expected:
        say("found no profile nearby; if the program is profiled, report on its build tree")


def _readable_profiles(folders: list[Path]) -> Iterator[Profile]:
    from instrument.readers.load import read_all

    with suppress(InstrumentError):
        yield from read_all(folders, Reading())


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
    always = (module.name for module in all_modules() if module.joins_every_run)
    with ExitStack() as stack:
        for module in map(_module_named, dict.fromkeys([*modules, *always])):
            additions.append(stack.enter_context(module.added_to_run(os.environ | environment)))
            environment |= additions[-1].environment
        status = run_profiled(arguments, environment)
    for note in (note for addition in additions for note in addition.notes):
        say(note)
    found = _run_folders(arguments[0], output)
    if status == 0 and boolean(os.environ.get("INSTRUMENT_MODE") or "on"):
        for module in all_modules():
            for warning in module.check_run(selection, _readable_profiles(found)):
                warn(warning)
    for run in found if output else ():
        keep_binaries(run)
    _say_where(found, output, not any(addition.only_builds for addition in additions))
    runs.drop_old(folders.state_folder())
    exit_like(status)

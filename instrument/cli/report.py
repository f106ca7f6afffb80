import shutil
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from instrument import runs
from instrument.cli.options import (
    PATH,
    list_options,
    reading_options,
    say,
    selection_from,
    view_options,
)
from instrument.errors import InstrumentError
from instrument.modules import all_modules
from instrument.profile.model import Profile
from instrument.readers.load import load
from instrument.readers.records import SUFFIX, parse_recording
from instrument.views import VIEWS, Layout
from instrument.views.text import align, plural, printable


def write_report(profile: Profile, view: str | None, output: Path | None, top: int | None) -> None:
    extension = output.suffix.lower().lstrip(".") if output else ""
    view = view or (extension if extension in VIEWS else "overview")
    width = shutil.get_terminal_size().columns if not output and sys.stdout.isatty() else None
    if view == "png" and width:
        raise InstrumentError("a terminal cannot show a PNG; name a file with -o")
    data = VIEWS[view](profile, Layout(width, top))
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    else:
        click.echo(data, nl=False)
    for warning in profile.warnings:
        say(f"warning: {warning}" + ("" if warning.endswith("?") else "."))


def _extract(profile: Profile, folder: Path) -> None:
    written = 0
    for module in (module for module in all_modules() if module.name in profile.details):
        for name, data in module.files(profile.details[module.name]):
            (folder / module.name / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / module.name / name).write_bytes(data)
            written += 1
    say(
        f"wrote {plural(written, 'file')} under {folder}" if written else "found nothing to extract"
    )


def _run_cells(run: runs.Run) -> tuple[str, ...]:
    try:
        first = parse_recording(run.files[0])
        program, label = first.property("program"), first.property("label")
    except InstrumentError:
        program, label = "(unreadable)", ""
    started = datetime.fromtimestamp(run.started).isoformat(" ", "seconds")
    return tuple(
        map(
            printable,
            (started, str(len(run.files)), program, label, " ".join(map(str, run.folders))),
        )
    )


def _list_runs(paths: Sequence[Path]) -> None:
    found = runs.recorded_runs([path.parent if path.is_file() else path for path in paths])
    if not found:
        say("no runs are recorded there")
        return
    rows = [("started", "processes", "program", "label", "folder"), *map(_run_cells, found)]
    click.echo("\n".join(line.rstrip() for line in align(rows, left=[0, 2, 3, 4])))


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@view_options
@list_options
@reading_options
@click.option("--list", "listing", is_flag=True, help="List the recorded runs, oldest first.")
@click.option("--all", "every_run", is_flag=True, help="Merge all runs, not just the latest.")
@click.option(
    "--symbols",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Look under DIR for binaries and debug files. May be repeated.",
)
@click.option(
    "--extract", type=PATH, metavar="DIR", help="Write blobs, such as statistics, under DIR."
)
def command(
    paths: tuple[Path, ...],
    view: str | None,
    output: Path | None,
    top: int | None,
    allow: tuple[str, ...],
    block: tuple[str, ...],
    listing: bool,
    every_run: bool,
    symbols: tuple[Path, ...],
    extract: Path | None,
    **for_readers: Any,
) -> None:
    """Show where the time went.

    A build tree, or no path, gives its latest run. Profiles, other folders, logs and JSON reports
    are merged whole.
    """
    if listing:
        _list_runs(paths)
        return
    if output and output.suffix == SUFFIX:
        raise InstrumentError(
            f"-o {output} would pass a report off as a recording; choose another name"
        )
    selection = selection_from(allow, block)
    inputs = runs.choose_inputs(paths, every_run)
    profile = load(inputs, selection, symbols, runs.build_trees_for(paths), for_readers)
    write_report(profile, view, output, top)
    if extract:
        _extract(profile, extract)
    if not paths and sys.stderr.isatty():
        say(f"that was {inputs[0].parent if every_run else inputs[0]}")

import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from instrument import runs
from instrument.cli.inputs import Inputs, input_options
from instrument.cli.options import PATH, say, view_options, warn
from instrument.cli.output import deliver, format_for, terminal_size
from instrument.errors import InstrumentError
from instrument.modules import all_modules
from instrument.profile.model import Profile
from instrument.readers.records import parse_recording
from instrument.views import VIEWS, Layout
from instrument.views.text import align, plural, printable


def write_report(profile: Profile, view: str | None, output: Path | None, top: int | None) -> None:
    size = terminal_size(output)
    view = view or format_for(output, VIEWS, {})
    deliver(VIEWS[view](profile, Layout(size.columns if size else None, top)), output)
    for warning in profile.warnings:
        warn(warning)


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
@input_options
@click.option("--list", "listing", is_flag=True, help="List the recorded runs, oldest first.")
@click.option("--set-label", default="", metavar="NAME", help="Give all that is read this label.")
@click.option(
    "--extract", type=PATH, metavar="DIR", help="Write blobs, such as statistics, under DIR."
)
def command(
    paths: tuple[Path, ...],
    view: str | None,
    output: Path | None,
    top: int | None,
    listing: bool,
    set_label: str,
    extract: Path | None,
    **for_inputs: Any,
) -> None:
    """Show where the time went.

    A build tree, or no path, gives its latest run. Profiles, other folders, logs and JSON reports
    are merged whole.
    """
    if listing:
        _list_runs(paths)
        return
    by_name = format_for(output, VIEWS, {})
    view = view or by_name
    inputs = Inputs(for_inputs)
    profile = inputs.load(paths, to_compare=view == "json", label=set_label)
    write_report(profile, view, output, top)
    if extract:
        _extract(profile, extract)
    if not paths and sys.stderr.isatty():
        place = inputs.places(paths)[0]
        say(f"that was {place.parent if for_inputs['every_run'] else place}")

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import align, plural, printable
from instrument.cli.inputs import Inputs, input_options
from instrument.cli.options import PATH, choice, open_option, say, view_options
from instrument.cli.output import format_for, open_page, page_to_open
from instrument.cli.showing import write_report
from instrument.formats.iprof import parse_recording
from instrument.formats.run_search import recorded_runs
from instrument.formats.runs import Run
from instrument.profile.focus import focused, frames_named
from instrument.profile.model import Profile
from instrument.profile.totals import ORDERS
from instrument.registry import all_modules
from instrument.views import ENDINGS, TEXT_VIEWS, VIEWS, Layout

_TEXT_ENDINGS = ("", ".txt", ".log", ".overview")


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


def _run_cells(run: Run) -> tuple[str, ...]:
    try:
        first = parse_recording(run.files[0])
        program, label = first.property("program"), first.property("label")
    except InstrumentError:
        program, label = "(unreadable)", ""
    started = datetime.fromtimestamp(run.started).isoformat(" ", "seconds")
    return tuple(
        map(
            printable,
            (started, str(run.count_processes()), program, label, " ".join(map(str, run.folders))),
        )
    )


def _list_runs(paths: Sequence[Path]) -> None:
    found = recorded_runs([path.parent if path.is_file() else path for path in paths])
    if not found:
        say("no runs are recorded there")
        return
    rows = [("started", "processes", "program", "label", "folder"), *map(_run_cells, found)]
    click.echo("\n".join(line.rstrip() for line in align(rows, left=[0, 2, 3, 4])))


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@view_options
@open_option
@choice("--sort", ORDERS, "The table's order. Default: self.")
@click.option("--focus", metavar="FRAME", help="Only FRAME, a name or glob, and what it calls.")
@click.option("--callers", metavar="FRAME", help="Show who calls FRAME.")
@click.option("--full-names", is_flag=True, help="Shorten no name.")
@click.option("--no-source", is_flag=True, help="Put no lines of source in the page.")
@click.option("--unit", metavar="UNIT", help="The one that folded stacks hold. Default: s.")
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
    opens: bool,
    sort: str | None,
    focus: str | None,
    callers: str | None,
    full_names: bool,
    no_source: bool,
    unit: str | None,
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
    by_name = format_for(output, VIEWS, ENDINGS)
    if callers and (opens or (view or by_name) not in TEXT_VIEWS):
        raise InstrumentError(
            "--callers is a text view", "drop it, or choose the frame in the page"
        )
    if opens:
        output, view = page_to_open(output, view), "html"
    if output and not view and by_name == "overview" and output.suffix.lower() not in _TEXT_ENDINGS:
        say(f"no format has the ending {output.suffix}, so this is the overview; see --format")
    view = view or by_name
    inputs = Inputs(for_inputs)
    profile = whole = inputs.load(paths, to_compare=view == "json", label=set_label)
    if focus:
        profile = focused(profile, frames_named(profile, focus))
    layout = Layout(
        top=top, sort=sort or "self", full_names=full_names, has_source=not no_source, unit=unit
    )
    callers_of = frames_named(profile, callers) if callers else ()
    if extract:
        _extract(whole, extract)
    write_report(profile, view, output, layout, inputs.arguments(paths), callers_of)
    if output and opens:
        open_page(output)

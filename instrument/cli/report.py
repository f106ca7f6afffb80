"""`instrument report`, which reads profiles and shows them in one of the views."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import align, plural, printable
from instrument.cli.inputs import Inputs, input_options
from instrument.cli.options import PATH, choice, open_option, say, source_option, view_options, warn
from instrument.cli.output import format_for, open_page, page_has_source, page_to_open
from instrument.cli.showing import write_lines, write_report
from instrument.cli.watching import parse_duration
from instrument.formats.iprof import parse_recording
from instrument.formats.reader import LinesOf
from instrument.formats.run_search import recorded_runs, unprofiled_since_last_run
from instrument.formats.runs import Run
from instrument.profile.focus import check_is_in_focus, focused, frames_named
from instrument.profile.metrics import recorded_metric
from instrument.profile.model import CPU, Profile, Span
from instrument.profile.totals import ORDERS
from instrument.readers.export_reasons import add_export_reasons
from instrument.registry import all_modules, declared_metrics
from instrument.views import ENDINGS, LINES_IN_VIEW, TEXT_VIEWS, VIEWS, VIEWS_OF_LATENCIES, Layout

_TEXT_ENDINGS = ("", ".txt", ".log", ".overview")
_WALL = "wall"  # after --metric: all of a thread's time, whether on a CPU or not


def _extract(profile: Profile, folder: Path) -> None:
    """Writes the files that modules keep in a profile, each module's in a folder of its own."""
    written = 0
    for module in all_modules():
        if module.name not in profile.details:
            continue
        for name, data in module.files(profile.details[module.name]):
            path = folder / module.name / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            written += 1
    if written:
        say(f"wrote {plural(written, 'file')} under {folder}")
    else:
        say("found nothing to extract")


def _run_cells(run: Run) -> list[str]:
    try:
        first = parse_recording(run.files[0])
        program, label = first.property("program"), first.property("label")
    except InstrumentError:
        program, label = "(unreadable)", ""
    started = datetime.fromtimestamp(run.started).isoformat(" ", "seconds")
    folders = " ".join(map(str, run.folders))
    cells = [started, str(run.count_processes()), program, label, folders]
    return [printable(cell) for cell in cells]


def _list_runs(paths: Sequence[Path]) -> None:
    folders = [path.parent if path.is_file() else path for path in paths]
    found = recorded_runs(folders)
    if not found:
        say("no runs are recorded there")
        return
    rows = [["started", "processes", "program", "label", "folder"]]
    rows += [_run_cells(run) for run in found]
    for line in align(rows, left=[0, 2, 3, 4]):
        click.echo(line.rstrip())


def _note_unknown_ending(output: Path | None, view: str) -> None:
    if output and view == "overview" and output.suffix.lower() not in _TEXT_ENDINGS:
        say(f"no format has the ending {output.suffix}, so this is the overview; see --format")


def _check_lines_option(is_text: bool, callers: str | None, metric: str | None) -> None:
    if not is_text:
        raise InstrumentError(
            "--lines is a text view", "drop it: json, pprof and callgrind always have lines"
        )
    if callers:
        raise InstrumentError("--lines and --callers are different views", "give one of them")
    if metric is not None and metric.lower() != CPU.name:
        raise InstrumentError("--lines shows only CPU time", "drop --metric")


def _check_during_option(listing: bool, metric: str | None) -> None:
    if listing:
        raise InstrumentError("--list shows whole runs, and no window", "drop --during")
    declared = declared_metrics().get((metric or "").lower())
    if declared and declared.span is not Span.SUM:
        cause = f"{declared.name} does not add up over time, so a window does not have it"
        raise InstrumentError(cause, "drop --during")


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@view_options
@open_option
@choice("--sort", ORDERS, "The table's order. Default: self.")
@click.option(
    "--metric",
    metavar="NAME",
    help="Rank and draw by this: cpu (the default), blocked, runnable, wall, or a module's metric.",
)
@click.option(
    "--during",
    metavar="TIME",
    callback=parse_duration,
    help="Only what running programs do from now on, for TIME, such as 10s or 5m.",
)
@click.option("--focus", metavar="FRAME", help="Only FRAME, a name or glob, and what it calls.")
@click.option("--callers", metavar="FRAME", help="Show who calls FRAME.")
@click.option("--lines", metavar="FRAME", help="Show the source of FRAME, with each line's share.")
@click.option("--inlined", is_flag=True, help="Show inlined functions as frames.")
@click.option("--full-names", is_flag=True, help="Shorten no name.")
@source_option
@click.option("--unit", metavar="UNIT", help="The unit of the values in -f folded. Default: s.")
@input_options
@click.option(
    "--reasons-from",
    type=PATH,
    metavar="PATH",
    help="Say why operators were not delegated, from this profile of the export.",
)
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
    metric: str | None,
    during: float | None,
    focus: str | None,
    callers: str | None,
    lines: str | None,
    inlined: bool,
    full_names: bool,
    with_source: bool | None,
    unit: str | None,
    reasons_from: Path | None,
    listing: bool,
    set_label: str,
    extract: Path | None,
    **for_inputs: Any,
) -> None:
    """Show where the time went.

    A build tree, or no path, gives its latest run, with all its repeats. Profiles, other folders,
    logs and JSON reports are merged whole, apart from runs of earlier builds. With --during, the
    paths stand for the programs that are writing to them.
    """
    if during:
        _check_during_option(listing, metric)
    if listing:
        _list_runs(paths)
        return
    view_by_name = format_for(output, VIEWS, ENDINGS)
    if callers and (opens or (view or view_by_name) not in TEXT_VIEWS):
        raise InstrumentError(
            "--callers is a text view", "drop it, or choose the frame in the page"
        )
    if lines is not None:
        _check_lines_option(not opens and (view or view_by_name) in TEXT_VIEWS, callers, metric)
    is_temporary = opens and not output
    if opens:
        output = page_to_open(output, view)
        view = "html"
    if not view:
        view = view_by_name
        _note_unknown_ending(output, view)
    has_source = page_has_source(with_source, [view], is_temporary)

    for problem in unprofiled_since_last_run(paths):
        warn(str(problem))
    inputs = Inputs(for_inputs)
    lines_of = LinesOf.NOTHING if callers else LINES_IN_VIEW.get(view, LinesOf.NOTHING)
    if lines is not None:
        lines_of = LinesOf.SAMPLES | LinesOf.CALLS
    whole = inputs.load(
        paths,
        to_compare=view == "json",
        label=set_label,
        lines_of=lines_of,
        latencies=view in VIEWS_OF_LATENCIES,
        inlined=inlined,
        during=during,
    )
    if reasons_from:
        add_export_reasons(whole, reasons_from)
    profile = focused(whole, frames_named(whole, focus)) if focus else whole
    if focus and (name := callers or lines):
        check_is_in_focus(name, whole, profile)
    layout = Layout(
        top=top, sort=sort or "self", full_names=full_names, has_source=has_source, unit=unit
    )
    arguments = inputs.arguments(paths)
    if reasons_from:
        arguments.append(f"--reasons-from={reasons_from}")
    if during:
        arguments.append(f"--during={during:g}s")
    if inlined:
        arguments.append("--inlined")
        if not any(frame.is_inlined for frame in whole.frames.values()):
            warn("--inlined found no inlined code with samples, calls or waits")
    if metric is not None and metric.lower() == _WALL and _WALL not in profile.metrics():
        layout = replace(layout, has_waiting=True)
        arguments.append(f"--metric={_WALL}")
    elif metric is not None:
        chosen = recorded_metric(profile, metric.lower(), declared_metrics().values())
        layout = replace(layout, metric=chosen)
        arguments.append(f"--metric={chosen.name}")
    callers_of = frames_named(profile, callers) if callers else ()
    if extract:
        _extract(whole, extract)
    if lines is not None:
        write_lines(profile, lines, output, layout)
        return
    write_report(profile, view, output, layout, arguments, callers_of)
    if output and opens:
        open_page(output)

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import Code, InstrumentError
from instrument.base.text import read_text
from instrument.cli.inputs import Inputs, input_options
from instrument.cli.options import (
    CHECK_FAILED,
    PATH,
    choice,
    open_option,
    output_options,
    say,
    warn,
)
from instrument.cli.output import deliver, format_for, open_page, page_to_open, terminal_size
from instrument.comparison.changes import METRICS, Change, Comparison, compare
from instrument.comparison.gates import Floors, judge, parse_gate
from instrument.profile.focus import names_frame, no_such_frame
from instrument.profile.model import Profile
from instrument.views.changes import CHANGE_VIEWS, ChangeLayout, failure_text, verdict

_ENDINGS = {"*.md": "markdown", "*.xml": "junit", "*.htm": "html"}
_NAMED_FAILURES = 10


def _accepted(patterns: Sequence[str], file: Path | None) -> list[str]:
    lines = (line.strip() for line in (*patterns, *(read_text(file) if file else "").splitlines()))
    return [line for line in lines if line and not line.startswith("#")]


def _rows_for(comparison: Comparison, names: Sequence[str]) -> list[Change]:
    rows: list[Change] = []
    for name in names:
        found = [change for change in comparison.changes if names_frame(name, change.frame)]
        if not found:
            frames = [change.frame for change in comparison.changes]
            raise no_such_frame(name, frames, "leave out --frame to see them all")
        rows += found
    return rows


def _say_verdict(comparison: Comparison) -> None:
    for warning in comparison.warnings:
        warn(warning)
    for failure in (*comparison.failures, *map(failure_text, comparison.failed[:_NAMED_FAILURES])):
        say(f"{failure}.")
    if comparison.gates:
        advice = "; if that is intended, pass --accept NAME" if comparison.failed else ""
        say(f"{verdict(comparison)}{advice}.")


@click.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
@output_options(CHANGE_VIEWS, "table", several=True)
@open_option
@click.option("--no-source", is_flag=True, help="Put no lines of source in the page.")
@click.option("--frame", "frames", multiple=True, metavar="NAME", help="One row for each label.")
@choice("--sort", METRICS, "The figure to show and sort by. Default: self; with --frame, total.")
@click.option(
    "--fail-on",
    multiple=True,
    metavar="FIGURE:+N%",
    help="Fail if a frame's calls, self, total, packets or cycles grow by more. May be repeated.",
)
@click.option(
    "--min-calls",
    type=click.IntRange(0),
    default=Floors.calls,
    show_default=True,
    help="A frame with fewer calls breaks no gate on calls.",
)
@click.option(
    "--min-share",
    type=click.FloatRange(0, 100),
    default=100 * Floors.share,
    show_default=True,
    metavar="PERCENT",
    help="A frame with less of the time breaks no other gate.",
)
@click.option(
    "--accept",
    multiple=True,
    metavar="GLOB",
    help="A frame, label:GLOB or test:GLOB that may fail.",
)
@click.option("--accept-file", type=PATH, metavar="FILE", help="More of those, one to a line.")
@input_options
def command(
    before: Path,
    after: Path,
    view: str | None,
    output: tuple[Path, ...],
    top: int | None,
    opens: bool,
    no_source: bool,
    frames: tuple[str, ...],
    sort: str | None,
    fail_on: tuple[str, ...],
    min_calls: int,
    min_share: float,
    accept: tuple[str, ...],
    accept_file: Path | None,
    **for_inputs: Any,
) -> int:
    """Show what changed between two profiles, and gate on it.

    Each side is anything that `report` reads. Runs are paired by label and test, and repeated runs
    give a spread. The exit status is 1 if a gate fails, has no data, or misses a job.
    """
    gates = [parse_gate(text) for text in fail_on]
    formats = {file: format_for(file, CHANGE_VIEWS, _ENDINGS) for file in output or [None]}
    page = next((file for file, name in formats.items() if file and name == "html"), None)
    if opens:
        page = page_to_open(page, view)
        formats = {file: name for file, name in formats.items() if file or not view} | {
            page: "html"
        }
    accepted = _accepted(accept, accept_file)
    sides, absences = [], []
    for path in (before, after):
        try:
            sides.append(Inputs(for_inputs).load([path], to_compare=True, by_repeat=True))
        except InstrumentError as error:
            if not gates or error.problem.code is not Code.NO_DATA:
                raise
            sides.append(Profile())
            absences.append(str(error))
    comparison = compare(sides[0], sides[1], by_test=not frames)
    chosen = _rows_for(comparison, frames) if frames and not absences else None
    comparison.changes = chosen or comparison.changes
    judge(comparison, gates, Floors(min_calls, min_share / 100), accepted)
    comparison.failures = absences or comparison.failures
    metric = sort or ("total" if frames else "self")
    for file, by_name in formats.items():
        size = terminal_size(file)
        layout = ChangeLayout(metric, size.columns if size else None, top, chosen, not no_source)
        deliver(CHANGE_VIEWS[view or by_name](comparison, layout), file)
    if page and opens:
        open_page(page)
    _say_verdict(comparison)
    return 0 if comparison.passes else CHECK_FAILED

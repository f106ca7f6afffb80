"""`instrument diff`, which compares two profiles and checks the change against gates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import Code, InstrumentError, unknown
from instrument.base.text import read_text
from instrument.cli.inputs import Inputs, input_options
from instrument.cli.latest_change import say_sides
from instrument.cli.options import (
    CHECK_FAILED,
    PATH,
    open_option,
    output_options,
    reading_arguments,
    say,
    source_option,
    warn,
)
from instrument.cli.output import (
    deliver,
    format_for,
    open_page,
    page_has_source,
    page_to_open,
    terminal_size,
)
from instrument.comparison.changes import compare
from instrument.comparison.gate_syntax import parse_gate
from instrument.comparison.gates import apply_gates
from instrument.comparison.limits import Minimums
from instrument.comparison.model import (
    CALLS,
    SELF,
    Change,
    Comparison,
    Quantity,
    quantities_by_name,
)
from instrument.formats.run_pairs import folders_of, latest_pair
from instrument.formats.run_search import build_trees_for, run_history
from instrument.profile.focus import names_frame, no_such_frame
from instrument.profile.model import CPU, Profile
from instrument.registry import declared_metrics
from instrument.views.changes import CHANGE_VIEWS, ChangeLayout
from instrument.views.changes.wording import failure_texts, outcome_text

_ENDINGS = {"*.md": "markdown", "*.xml": "junit", "*.htm": "html"}
_MOST_NAMED_FAILURES = 10


def _accepted_patterns(given: Sequence[str], file: Path | None) -> list[str]:
    lines = list(given)
    if file:
        lines += read_text(file).splitlines()
    patterns = []
    for line in lines:
        pattern = line.strip()
        if pattern and not pattern.startswith("#"):
            patterns.append(pattern)
    return patterns


def _views_by_file(files: Sequence[Path], view: str | None) -> dict[Path | None, str]:
    """Returns the view for each file. Without files, there is one for None: standard output."""
    if not files:
        return {None: view or "table"}
    views: dict[Path | None, str] = {}
    for file in files:
        view_by_name = format_for(file, CHANGE_VIEWS, _ENDINGS)
        views[file] = view or view_by_name
    return views


def _add_page(views: dict[Path | None, str], view: str | None) -> Path:
    """For --open: returns the first file that is a page, which is added if there is none."""
    named_pages = [file for file, name in views.items() if file and name == "html"]
    page = page_to_open(named_pages[0] if named_pages else None, view)
    if view:  # which is html, and that is for the browser and not for standard output
        views.pop(None, None)
    views[page] = "html"
    return page


def _sides(
    before: Path | None, after: Path | None, for_inputs: dict[str, Any]
) -> tuple[list[Path], list[Path], Inputs]:
    """Returns the paths of each side, and what reads them. Unless both are named, it chooses."""
    if before and after:
        return [before], [after], Inputs(for_inputs)
    pair = latest_pair(run_history(before), for_inputs["label"], for_inputs["test"])
    say_sides(pair)
    inputs = Inputs(for_inputs, build_trees_for([before] if before else []))
    return folders_of(pair.before), folders_of(pair.after), inputs


def _load_side(paths: list[Path], inputs: Inputs, has_gates: bool, no_data: list[str]) -> Profile:
    """With gates, a side without data fails them, and is no error. Why is added to `no_data`."""
    try:
        return inputs.load(paths, to_compare=True, by_repeat=True)
    except InstrumentError as error:
        if error.problem.code is Code.BAD_INPUT and reading_arguments():  # it may suit one side
            raise error.with_prefix(f"for {', '.join(map(str, paths))}, ") from None
        if not has_gates or error.problem.code is not Code.NO_DATA:
            raise
        no_data.append(str(error))
        return Profile()


def _rows_for(comparison: Comparison, names: Sequence[str]) -> list[Change]:
    """Returns the changes of the frames that --frame names, in the order of the names."""
    rows: list[Change] = []
    for name in names:
        found = [change for change in comparison.changes if names_frame(name, change.frame)]
        if not found:
            frames = [change.frame for change in comparison.changes]
            raise no_such_frame(name, frames, "leave out --frame to see them all")
        rows += found
    return rows


def _quantity_to_sort_by(name: str, comparison: Comparison) -> Quantity:
    compared = quantities_by_name(comparison.compared_metrics())
    if name.lower() in compared:
        return compared[name.lower()]
    all_metrics = declared_metrics() | comparison.recorded_metrics()
    if name.lower() not in quantities_by_name(all_metrics.values()):
        raise unknown("sort", name, compared)
    if not comparison.jobs:  # there is nothing to sort, and the report says why
        return compared["self"]
    raise InstrumentError(
        f"--sort {name} needs a metric that was not recorded on both sides",
        f"use one of: {', '.join(compared)}",
        Code.NO_DATA,
    )


def _quantity_that_failed(comparison: Comparison) -> Quantity:
    """Returns the figure of the first gate that fails, or else the self time.

    A table of self times is also one of CPU time, and has the calls.
    """
    broken = {gate for change in comparison.failed for gate in change.broken_gates}
    first = next((gate.quantity for gate in comparison.gates if gate in broken), SELF)
    return SELF if first in (CALLS, Quantity("self", CPU)) else first


def _complete_sort(context: click.Context, option: click.Parameter, start: str) -> list[str]:
    names = quantities_by_name(declared_metrics().values())
    return [name for name in names if name.startswith(start)]


def _say_outcome(comparison: Comparison) -> None:
    for warning in comparison.warnings:
        warn(warning)
    for failure in comparison.failures:
        say(f"{failure}.")
    broken = failure_texts(comparison)
    for text in broken[:_MOST_NAMED_FAILURES]:
        say(f"{text}.")
    if comparison.gates:
        advice = "; if that is intended, pass --accept NAME" if broken else ""
        say(f"{outcome_text(comparison)}{advice}.")


@click.command()
@click.argument("before", type=PATH, required=False)
@click.argument("after", type=PATH, required=False)
@output_options(CHANGE_VIEWS, "table", several=True)
@open_option
@source_option
@click.option(
    "--frame",
    "frames",
    multiple=True,
    metavar="NAME",
    help="Show only the frames that match, with a row for each label.",
)
@click.option(
    "--sort",
    metavar="FIGURE",
    shell_complete=_complete_sort,
    help="The figure to show and sort by: calls, self, total, METRIC or METRIC.total. "
    "Default: self; with --frame, total.",
)
@click.option(
    "--fail-on",
    multiple=True,
    metavar="FIGURE:+LIMIT",
    help="Fail if a frame's calls, self, total, time, packets, cycles, METRIC or METRIC.total "
    "grow by more than LIMIT, such as 5%, 100 or 10ms. A pipeline's Funcs also have recompute and "
    "points. May be repeated.",
)
@click.option(
    "--min-calls",
    type=click.IntRange(0),
    default=Minimums.calls,
    show_default=True,
    help="A frame with fewer calls breaks no gate on calls.",
)
@click.option(
    "--min-share",
    type=click.FloatRange(0, 100),
    default=100 * Minimums.share,
    show_default=True,
    metavar="PERCENT",
    help="A frame with less of the time, or of the metric, breaks no other gate.",
)
@click.option(
    "--accept",
    multiple=True,
    metavar="GLOB",
    help="A frame, label:GLOB or test:GLOB that may fail.",
)
@click.option(
    "--accept-file",
    type=PATH,
    metavar="FILE",
    help="Read --accept patterns from FILE, one to a line.",
)
@input_options
def command(
    before: Path | None,
    after: Path | None,
    view: str | None,
    output: tuple[Path, ...],
    top: int | None,
    opens: bool,
    with_source: bool | None,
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

    With no path, or with one build tree or folder of runs, it compares the latest program's runs
    with its runs of the build before, or else with its run before.
    """
    views = _views_by_file(output, view)
    page = _add_page(views, view) if opens else None
    is_temporary = page is not None and page not in output
    has_source = page_has_source(with_source, views.values(), is_temporary)
    accepted = _accepted_patterns(accept, accept_file)
    no_data: list[str] = []
    paths_before, paths_after, inputs = _sides(before, after, for_inputs)
    profile_before = _load_side(paths_before, inputs, bool(fail_on), no_data)
    profile_after = _load_side(paths_after, inputs, bool(fail_on), no_data)
    comparison = compare(profile_before, profile_after, by_test=not frames)

    # Gates are parsed only now, because a stored report may have metrics of any module.
    metrics = declared_metrics() | comparison.recorded_metrics()
    gates = [parse_gate(text, metrics.values()) for text in fail_on]
    quantity = _quantity_to_sort_by(sort or ("total" if frames else "self"), comparison)
    layout = ChangeLayout(quantity, top=top, has_source=has_source)
    if frames and not no_data:
        comparison.changes = _rows_for(comparison, frames)
        layout = replace(layout, chosen=comparison.changes)
    apply_gates(comparison, gates, Minimums(min_calls, min_share / 100), accepted)
    if no_data:  # any other failure only follows from that
        comparison.failures = no_data
    if not sort and not frames:
        layout = replace(layout, quantity=_quantity_that_failed(comparison))

    for file, name in views.items():
        size = terminal_size(file)
        width = size.columns if size else None
        deliver(CHANGE_VIEWS[name](comparison, replace(layout, width=width)), file)
    if page:
        open_page(page)
    _say_outcome(comparison)
    return 0 if comparison.passes else CHECK_FAILED

"""Writes a report, and follows it with warnings about its data and a command to try next.

The views are imported where they are used, so that every command starts quickly.
"""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from instrument.cli.options import say, warn
from instrument.cli.output import deliver, format_for, terminal_size, wants_colour, working
from instrument.profile.accuracy import warnings_about_times
from instrument.profile.metrics import on_cpu, runs_on_cpu, warnings_about_metric
from instrument.profile.model import CPU, Profile
from instrument.profile.names import spellings
from instrument.profile.totals import Row
from instrument.profile.uncertainty import uncertainty_warnings
from instrument.views import ENDINGS, TEXT_VIEWS, VIEWS, VIEWS_OF_ALL_TIME, Layout

_LONGEST_SUGGESTED_NAME = 40
_MESSAGE_OVERHEAD = len("instrument: warning: .")


@dataclass
class _Report:
    """A view's result, and the messages that follow it on standard error."""

    data: str | bytes | Iterator[str]
    warnings: list[str]
    next_command: str = ""


def _hottest_name(rows: list[Row]) -> str:
    for row in rows:
        if row.frame.kind != "waiting":
            return spellings(row.frame.name)[-1]
    return ""


def _next_command(profile: Profile, rows: list[Row], arguments: Sequence[str]) -> str:
    text = f"next: {shlex.join(['instrument', 'report', *arguments, '--open'])}"
    name = _hottest_name(rows)
    if any(thread.positions for thread in profile.threads):
        text += ", or --format waits"
    elif 0 < len(name) <= _LONGEST_SUGGESTED_NAME:
        text += f", or {shlex.join(['--callers', name])}"
    return text


def _fitted(layout: Layout, output: Path | None, messages: Sequence[str]) -> Layout:
    """On a terminal, limits the view to the room that the messages and the prompt leave."""
    size = terminal_size(output)
    if not size:
        return layout
    lines_below = 1  # the prompt
    for message in messages:
        lines_below += 1 + (len(message) + _MESSAGE_OVERHEAD) // size.columns
    height = max(size.lines - lines_below, 1)
    return replace(layout, width=size.columns, height=height, has_colour=wants_colour(output))


def _warnings_about(profile: Profile, layout: Layout) -> list[str]:
    warnings = list(profile.warnings)
    if layout.metric:
        warnings += warnings_about_metric(profile, layout.metric)
    return warnings


def _overview(
    profile: Profile, output: Path | None, layout: Layout, arguments: Sequence[str]
) -> _Report:
    from instrument.views.overview import overview_of, summaries_for

    by_time, ranked = summaries_for(profile, layout)
    warnings = _warnings_about(profile, layout)
    if layout.metric is None or layout.metric.unit == "s":
        warnings += warnings_about_times(profile, by_time.rows)
    next_command = _next_command(profile, ranked.rows, arguments)
    layout = _fitted(layout, output, [*warnings, next_command])
    return _Report(overview_of(by_time, ranked, layout), warnings, next_command)


def _other_view(
    profile: Profile, view: str, output: Path | None, layout: Layout, callers_of: Collection[str]
) -> _Report:
    warnings = _warnings_about(profile, layout)
    if view not in (*TEXT_VIEWS, "json"):  # which mark the figures themselves
        warnings += uncertainty_warnings(profile)
    layout = _fitted(layout, output, warnings)
    if callers_of:
        from instrument.views.callers import callers_view

        return _Report(callers_view(profile, layout, callers_of), warnings)
    if view == "json":
        from instrument.views.as_json import json_pieces

        return _Report(json_pieces(profile, layout), warnings)
    return _Report(VIEWS[view](profile, layout), warnings)


def _led_by_cpu(profile: Profile, view: str, layout: Layout) -> tuple[Profile, Layout]:
    """Takes waiting out of the times that a view ranks and draws by."""
    if CPU not in profile.metrics().values() or layout.has_waiting:
        return profile, layout
    if view == "html":  # whose reader chooses
        return profile, layout
    frames = profile.frames.values()
    if view in VIEWS_OF_ALL_TIME:
        is_all_on_cpu = all(runs_on_cpu(frame) or frame.kind == "waiting" for frame in frames)
        if view in ("pprof", "callgrind") and is_all_on_cpu:
            layout = replace(layout, metric=layout.metric or CPU)
        return profile, layout
    # An accelerator's seconds, and those of an older profile's [waiting], are no CPU time.
    profile = on_cpu(profile)
    is_cpu = all(runs_on_cpu(frame) for frame in profile.frames.values())
    metric = None if layout.metric == CPU else layout.metric
    return profile, replace(layout, metric=metric, is_cpu=is_cpu)


def write_lines(profile: Profile, name: str, output: Path | None, layout: Layout) -> None:
    """Writes the source of the functions that `name` matches, with each line's share."""
    from instrument.views.source_listing import source_listing

    listing = source_listing(on_cpu(profile), _fitted(layout, output, ()), name)
    deliver("\n".join(listing.rows) + "\n", output)
    for warning in (*profile.warnings, *listing.warnings):
        warn(warning)


def write_report(
    profile: Profile,
    view: str | None,
    output: Path | None,
    layout: Layout | None = None,
    arguments: Sequence[str] = (),
    callers_of: Collection[str] = (),
) -> None:
    """Writes a view of a profile to `output`, or else to standard output.

    Without `view`, the file's name picks it. `arguments` are those that would give another
    `instrument report` the same data. With `callers_of`, it shows the callers of those frame ids.
    """
    view = view or format_for(output, VIEWS, ENDINGS)
    profile, layout = _led_by_cpu(profile, view, layout or Layout())
    with working(f"making the {view}"):
        if view == "overview" and not callers_of:
            report = _overview(profile, output, layout, arguments)
        else:
            report = _other_view(profile, view, output, layout, callers_of)
        if output:  # Pieces are made only as they are written.
            deliver(report.data, output)
    if not output:  # The sign of progress must be gone before a terminal shows the result.
        deliver(report.data, None)
    if view == "folded":
        from instrument.views.exports.folded import explain_figures

        say(explain_figures(profile, layout))
    for warning in report.warnings:
        warn(warning)
    if report.next_command:
        say(report.next_command)

"""Writes a report, and ends it with the doubts about its data and a command to try next."""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from instrument.cli.options import say, warn
from instrument.cli.output import deliver, format_for, terminal_size, wants_colour, working
from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.profile.names import spellings
from instrument.profile.totals import Row, doubts_about_times, flat_rows
from instrument.views import ENDINGS, VIEWS, Layout

_LONGEST_SUGGESTED = 40
_PREFIX = len("instrument: warning: .")


def _next_command(rows: list[Row], arguments: Sequence[str]) -> str:
    names = (spellings(row.frame.name)[-1] for row in rows if row.frame.kind != "waiting")
    name = next(names, "")
    callers = f", or {shlex.join(['--callers', name])}" * (0 < len(name) <= _LONGEST_SUGGESTED)
    return f"next: {shlex.join(['instrument', 'report', *arguments, '--open'])}{callers}"


def _note_unit(profile: Profile, layout: Layout) -> None:
    from instrument.views.exports import unit_name, units_of
    from instrument.views.exports.folded import folded_unit

    unit = folded_unit(profile, layout)
    others = "".join(
        f"; --unit {each} gives the rest" for each in units_of(profile) if each != unit
    )
    say(f"the figures are {unit_name(unit)}{others}")


def write_report(
    profile: Profile,
    view: str | None,
    output: Path | None,
    layout: Layout | None = None,
    arguments: Sequence[str] = (),
    callers_of: Collection[str] = (),
) -> None:
    """`arguments` name the same data for another `report`."""
    view, layout = view or format_for(output, VIEWS, ENDINGS), layout or Layout()
    doubts, last = list(profile.warnings), []
    with working(f"making the {view}"):
        if is_overview := view == "overview" and not callers_of:
            root = merged_tree(profile)
            rows = flat_rows(profile, root)
            doubts, last = doubts + doubts_about_times(rows), [_next_command(rows, arguments)]
        if size := terminal_size(output):
            below = sum(1 + (len(line) + _PREFIX) // size.columns for line in (*doubts, *last))
            height = max(size.lines - below - 1, 1)  # the prompt takes one too
            layout = replace(
                layout, width=size.columns, height=height, has_colour=wants_colour(output)
            )
        if callers_of:
            from instrument.views.callers import callers_view

            data: str | bytes = callers_view(profile, layout, callers_of)
        elif is_overview:
            from instrument.views.overview import overview_of

            data = overview_of(profile, root, rows, layout)
        else:
            data = VIEWS[view](profile, layout)
    deliver(data, output)
    if view == "folded":
        _note_unit(profile, layout)
    for doubt in doubts:
        warn(doubt)
    for line in last:
        say(line)

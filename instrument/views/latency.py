"""Shows how long single calls took, and where the time of the slowest went."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from instrument.base.formatting import align, amount, count, first_of, plural, printable, share
from instrument.profile.latency import (
    PERCENTILES,
    SAMPLED_ON_CPU,
    SLOWEST_CALLS,
    Latency,
    Part,
    SlowCall,
)
from instrument.profile.latency_totals import latencies_of
from instrument.profile.model import MEASURED, Profile
from instrument.profile.totals import summarise
from instrument.views.heading import heading
from instrument.views.text import COLUMN_GAP, Layout, describe, path_text

LATENCY_HEADING = ("calls", *(f"p{percent}" for percent in PERCENTILES), "max")

_DEFAULT_ROWS = 15
_BRIEF_ROWS = 3  # in the overview
_EXPLAINED_FRAMES = 3  # unless the user has asked for others
_TAIL_FACTOR = 2  # a frame is worth explaining if its longest call took this many times its p50
_SMALLEST_SHARE = 0.05  # of a call, for a part to be shown
_NAMED_FRAMES = 3  # in a note


def latency_figures(latency: Latency) -> list[str]:
    """Returns the cells beneath LATENCY_HEADING."""
    figures = [*map(latency.percentile, PERCENTILES), latency.longest]
    return [count(latency.calls), *(amount(figure, "s") for figure in figures)]


def _table_lines(
    profile: Profile, latencies: Mapping[str, Latency], order: Sequence[str], layout: Layout
) -> list[str]:
    cells = [latency_figures(latencies[frame_id]) for frame_id in order]
    first, *rows = align([LATENCY_HEADING, *cells])
    room = layout.room_after(len(first) + COLUMN_GAP)
    lines = [layout.bold(f"{first}  latency of")]
    for row, frame_id in zip(rows, order, strict=True):
        lines.append(f"{row}  {describe(profile.frames[frame_id], room)}")
    return lines


def _moment(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds).isoformat(" ", "milliseconds")
    except (OverflowError, OSError, ValueError):
        return "an impossible time"


def part_text(part: Part) -> str:
    """Says what a thread was doing in a part of a call."""
    if part.wait:
        return f"{part.state} on {printable(str(part.wait))}"
    return "cpu (sampled)" if part.state == SAMPLED_ON_CPU else part.state


def _path_text(profile: Profile, path: Sequence[str], room: int | None, layout: Layout) -> str:
    *callers, last = (profile.frames[frame_id] for frame_id in path)
    return path_text(callers, layout.name_of(last), room, layout)


def call_title(call: SlowCall) -> str:
    """Says how long a call took, and when and where it was made."""
    return f"{amount(call.seconds, 's')} at {_moment(call.started)}, in thread {call.tid}"


def notable_parts(call: SlowCall) -> list[Part]:
    """Returns the parts of a call that are large enough to show."""
    return [part for part in call.parts if part.seconds >= _SMALLEST_SHARE * call.seconds]


def _call_lines(profile: Profile, frame_id: str, call: SlowCall, layout: Layout) -> list[str]:
    title = call_title(call)
    if call.callers:
        room = layout.room_after(len(title) + len(", from "))
        title += f", from {_path_text(profile, call.callers, room, layout)}"
    shown = notable_parts(call)
    cells = []
    for part in shown:
        cells.append(["", amount(part.seconds, "s"), share(part.seconds, call.seconds)])
    rest = call.seconds - sum(part.seconds for part in shown)
    has_rest = rest >= _SMALLEST_SHARE * call.seconds
    if has_rest:
        cells.append(["", amount(rest, "s"), share(rest, call.seconds)])
    rows = align(cells)
    lines = [title]
    for row, part in zip(rows, shown, strict=False):
        start = f"{row}  {part_text(part)}, in "
        path = [frame_id, *part.path]
        lines.append(start + _path_text(profile, path, layout.room_after(len(start)), layout))
    if has_rest:
        lines.append(layout.faint(f"{rows[-1]}  in smaller parts"))
    return lines


def _slowest_lines(
    profile: Profile, frame_id: str, calls: Sequence[SlowCall], layout: Layout
) -> list[str]:
    noun = "call" if len(calls) == 1 else "calls"
    lines = ["", layout.bold(f"The slowest {noun} of {layout.name_of(profile.frames[frame_id])}")]
    for call in calls:
        lines += _call_lines(profile, frame_id, call, layout)
    return lines


def _overlap(first: SlowCall, second: SlowCall) -> bool:
    ends = min(first.started + first.seconds, second.started + second.seconds)
    return first.tid == second.tid and max(first.started, second.started) < ends


def _with_long_tails(latencies: Mapping[str, Latency]) -> list[str]:
    """Returns the frames whose slowest calls stand out, the furthest first.

    A slow call makes its callers slow too, and only one of those frames is returned.
    """
    excess = {}
    for frame_id, latency in latencies.items():
        usual = latency.percentile(PERCENTILES[0])
        if latency.slowest and latency.longest > _TAIL_FACTOR * usual:
            excess[frame_id] = latency.longest - usual
    chosen: dict[str, SlowCall] = {}
    for frame_id in sorted(excess, key=lambda frame_id: -excess[frame_id]):
        call = latencies[frame_id].slowest[0]
        if len(chosen) < _EXPLAINED_FRAMES and not any(_overlap(call, c) for c in chosen.values()):
            chosen[frame_id] = call
    return list(chosen)


def in_order(latencies: Mapping[str, Latency]) -> list[str]:
    """Returns the frames that can be trusted: watched ones first, and then by all their time."""
    reliable = [frame_id for frame_id, latency in latencies.items() if latency.is_reliable]
    return sorted(
        reliable, key=lambda key: (not latencies[key].is_watched, -latencies[key].seconds)
    )


def _some_names(profile: Profile, frame_ids: Sequence[str], layout: Layout) -> str:
    names = [layout.name_of(profile.frames[key]) for key in frame_ids[:_NAMED_FRAMES]]
    return first_of(names, len(frame_ids))


def _unseen_end_lines(
    profile: Profile, latencies: Mapping[str, Latency], layout: Layout
) -> list[str]:
    unseen = [frame_id for frame_id, latency in latencies.items() if not latency.is_reliable]
    if not unseen:
        return []
    unseen.sort(key=lambda frame_id: not latencies[frame_id].is_watched)
    return [
        "",
        f"No latency after a tail call to untimed code: {_some_names(profile, unseen, layout)}",
        layout.faint("Watch that code too, or compile with -fno-optimize-sibling-calls"),
    ]


def brief_latency_lines(profile: Profile, layout: Layout) -> list[str]:
    """Returns what the overview says of latency, which is nothing unless frames were watched."""
    threads = []
    for thread in profile.threads:
        watched = {key: each for key, each in thread.latencies.items() if each.is_watched}
        if watched:
            threads.append(replace(thread, latencies=watched))
    latencies = latencies_of(profile, threads)
    order = in_order(latencies)[:_BRIEF_ROWS]
    if not order:
        return _unseen_end_lines(profile, latencies, layout)
    table = _table_lines(profile, latencies, order, layout)
    return ["", *table, layout.faint("... and the slowest calls in --format latency")]


def latency_view(profile: Profile, layout: Layout) -> str:
    """Returns the percentiles of each timed frame, and explains some frames' slowest calls."""
    summary = summarise(profile)
    lines = [layout.bold(heading(summary, layout.is_cpu)), ""]
    latencies = latencies_of(profile, profile.threads)
    order = in_order(latencies)
    shown = order[: _DEFAULT_ROWS if layout.top is None else layout.top or None]
    if shown:
        lines += _table_lines(profile, latencies, shown, layout)
    else:
        lines.append("This profile has no latency of any call")
    if len(shown) < len(order):
        left_out = plural(len(order) - len(shown), "more frame")
        lines.append(layout.faint(f"... and {left_out} with --top 0"))

    untimed = [row.frame.id for row in summary.rows if row.calls and row.frame.timing != MEASURED]
    if untimed:
        names = _some_names(profile, untimed, layout)
        lines.append(layout.faint(f"Too small to time without `instrument run --watch`: {names}"))
    lines += _unseen_end_lines(profile, latencies, layout)

    asked_for = [key for key in shown if latencies[key].is_watched or key in profile.focus]
    most_calls = SLOWEST_CALLS if asked_for else 1
    for frame_id in asked_for or _with_long_tails({key: latencies[key] for key in order}):
        if calls := latencies[frame_id].slowest[:most_calls]:
            lines += _slowest_lines(profile, frame_id, calls, layout)
    return "\n".join(lines) + "\n"

"""Figures that follow from the tree: totals, and one row for each frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from instrument.profile.model import MEASURED, SAMPLED, Frame, Node, Profile
from instrument.profile.names import short_name

_FEW_SAMPLES = 100
_NOTABLE_SHARE = 0.1
_HOT_CALLS, _TINY_CALL = 10_000, 1e-6  # the default mode would have stopped timing such a function


@dataclass(eq=False, slots=True)
class Row:
    frame: Frame
    calls: int | None = None  # None for code that was only sampled
    self_time: float = 0.0
    total: float = 0.0
    samples: int = 0


def node_totals(profile: Profile, root: Node) -> dict[Node, float]:
    """The total of each node under `root`, parents first. Unlike units are never added."""
    frames = profile.frames
    is_mixed = len({frame.unit for frame in frames.values()}) > 1
    totals = {node: node.self_time for _, node in root.descendants()}
    for node in reversed(totals):
        if node.children:
            total, unit = node.self_time, frames[node.frame].unit
            for child in node.children.values():
                if not is_mixed or frames[child.frame].unit == unit:
                    total += totals[child]
            totals[node] = total
    return totals


def flat_rows(profile: Profile, root: Node) -> list[Row]:
    """Largest self time first. `root` is the profile's merged tree."""
    rows = {frame_id: Row(frame) for frame_id, frame in profile.frames.items()}
    for thread in profile.threads:
        for frame_id, calls in thread.calls.items():
            row = rows[frame_id]
            row.calls = (row.calls or 0) + calls

    # One walk. Each level has its node's row, its total so far and the children that are left.
    on_path: set[Row] = set()
    above: list[tuple[Row | None, float, bool, Iterator[Node]]] = []
    outer, total, is_first, rest = None, 0.0, False, iter(root.children.values())
    while True:
        for node in rest:
            row, own = rows[node.frame], node.self_time
            row.self_time += own
            row.samples += node.samples
            if node.children:
                above.append((outer, total, is_first, rest))
                outer, total, is_first = row, own, row not in on_path
                rest = iter(node.children.values())
                on_path.add(row)
                break
            if row not in on_path:  # recursion is counted once
                row.total += own
            if outer and outer.frame.unit == row.frame.unit:
                total += own
        else:
            if outer is None:
                break
            row, own = outer, total
            if is_first:
                row.total += own
                on_path.remove(row)
            outer, total, is_first, rest = above.pop()
            if outer and outer.frame.unit == row.frame.unit:
                total += own
    return sorted(
        rows.values(),
        key=lambda row: (-row.self_time, -row.total, -(row.calls or 0), row.frame.name),
    )


def whole_by_unit(rows: list[Row]) -> dict[str, float]:
    """What a share is a share of."""
    whole: dict[str, float] = {}
    for row in rows:
        whole[row.frame.unit] = whole.get(row.frame.unit, 0.0) + row.self_time
    return whole


ORDERS: dict[str, Callable[[Row], Any]] = {
    "self": lambda row: -row.self_time,
    "total": lambda row: -row.total,
    "calls": lambda row: -(row.calls or 0),
    "name": lambda row: row.frame.name,
}


def sorted_rows(rows: list[Row], order: str) -> list[Row]:
    """`rows` are as flat_rows() gives them."""
    return rows if order == "self" else sorted(rows, key=ORDERS[order])


def _sampling_doubts(rows: list[Row]) -> list[str]:
    sampled = [row for row in rows if row.frame.timing == SAMPLED and row.frame.unit == "s"]
    samples, time = sum(row.samples for row in sampled), sum(row.self_time for row in sampled)
    if not 0 < samples < _FEW_SAMPLES or time < _NOTABLE_SHARE * whole_by_unit(rows)["s"]:
        return []
    return [f"sampled times rest on under {_FEW_SAMPLES} samples; a longer run is more exact"]


def _is_tiny_and_timed(row: Row) -> bool:
    frame, calls = row.frame, row.calls or 0
    is_timed = (frame.kind, frame.clock, frame.timing) == ("function", "wall", MEASURED)
    return is_timed and calls >= _HOT_CALLS and row.self_time < _TINY_CALL * calls


def _timing_doubts(rows: list[Row]) -> list[str]:
    tiny = [*filter(_is_tiny_and_timed, rows)]
    time = sum(row.self_time for row in tiny)
    if not tiny or time <= _NOTABLE_SHARE * whole_by_unit(rows).get("s", 0):
        return []
    return [
        f"tiny functions such as {short_name(tiny[0].frame.name)} were timed at every call, so "
        "much of their time is the hooks'; go by their counts"
    ]


def doubts_about_times(rows: list[Row]) -> list[str]:
    return _sampling_doubts(rows) + _timing_doubts(rows)

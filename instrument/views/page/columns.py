"""Stores frames and call trees as columns, because those pack small and parse fast.

The page knows a frame by its position among the profile's frames, which is called its number here.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from instrument.profile.flat_tree import flattened
from instrument.profile.model import CPU, Node, Profile, Thread
from instrument.views.page.colours import frame_colours
from instrument.views.page.labels import labels_of

Numbers = Mapping[str, int]  # the number of each frame, by id

_UNKNOWN_CALLS = -1
_KEY_LENGTH = 10  # of the start of a frame's id, which names the frame in a link


def frame_numbers(profile: Profile) -> Numbers:
    """Returns the number of each frame, by id."""
    return {key: number for number, key in enumerate(profile.frames)}


def _indexed(values: Iterable[Any]) -> dict[str, list[Any]]:
    """Stores a column that has few different values as those values, and an index for each row."""
    indexes: dict[Any, int] = {}
    rows = [indexes.setdefault(value, len(indexes)) for value in values]
    return {"index": rows, "values": list(indexes)}


def frame_columns(profile: Profile) -> dict[str, Any]:
    """Returns all that the page shows of each frame, apart from its figures."""
    frames = list(profile.frames.values())
    labels = labels_of(frames)
    columns: dict[str, Any] = {
        "key": [frame.id[:_KEY_LENGTH] for frame in frames],
        "name": [frame.name for frame in frames],
        "own": [label.own for label in labels],
        "line": [frame.line or 0 for frame in frames],
        "isInlined": _indexed(frame.is_inlined for frame in frames),
        "colour": _indexed(frame_colours(profile)),
    }
    for part in ("scope", "owner", "detail", "where"):
        columns[part] = _indexed(getattr(label, part) for label in labels)
    for field in ("kind", "module", "file", "timing", "unit"):
        columns[field] = _indexed(getattr(frame, field) or "" for frame in frames)
    return columns


def _metric_columns(thread: Thread, nodes: list[Node]) -> list[dict[str, Any]]:
    """Lists only the nodes that have a value, by their positions."""
    columns: dict[str, dict[str, Any]] = {}
    for metric in thread.metrics:
        if metric != CPU:  # which is the self time
            columns[metric.name] = {"name": metric.name, "positions": [], "values": []}
    for position, node in enumerate(nodes):
        if not node.extras:
            continue
        for name, value in node.metrics.items():
            if name in columns:
                columns[name]["positions"].append(position)
                columns[name]["values"].append(value)
    return list(columns.values())


def _caller_rows(thread: Thread, numbers: Numbers) -> list[tuple[int, int, int]]:
    """Returns (caller, callee, calls) for each pair that was counted."""
    rows = []
    for callee, counts in thread.callers.items():
        for caller, calls in counts.items():
            if caller:
                rows.append((numbers[caller], numbers[callee], calls))
    return rows


def thread_columns(thread: Thread, numbers: Numbers) -> dict[str, Any]:
    """Returns a thread's nodes, depth first, and its exact counts. Nothing is rounded."""
    tree = flattened(thread.root)
    depths: list[int] = []
    for parent in tree.parents:
        depths.append(depths[parent] + 1 if parent >= 0 else 0)
    return {
        "depth": depths,
        "frame": [numbers[node.frame] for node in tree.nodes],
        "calls": [_UNKNOWN_CALLS if node.calls is None else node.calls for node in tree.nodes],
        "self": [node.self_time or 0 for node in tree.nodes],
        "metrics": _metric_columns(thread, tree.nodes),
        "hasCpu": CPU in thread.metrics,
        "countedFrames": [numbers[key] for key in thread.calls],
        "counts": list(thread.calls.values()),
        "callers": _caller_rows(thread, numbers),
    }

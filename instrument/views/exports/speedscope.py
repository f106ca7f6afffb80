"""speedscope's "evented" format, in which frames open and close along a time axis.

We have no timeline, so the events are in the order of the tree, not in that of the run. The file
has one of speedscope's profiles for each thread in each unit of time, and in each metric.
"""

import json
from typing import Any

from instrument.base.formatting import printable
from instrument.base.version import __version__
from instrument.profile.merge import merged_tree
from instrument.profile.metrics import measured_by
from instrument.profile.model import Frame, Node, Profile
from instrument.views.exports import thread_title, unit_name, units_of, whole_number
from instrument.views.text import Layout

_SPEEDSCOPE_UNITS = {"s": "nanoseconds", "bytes": "bytes"}  # it calls all others "none"
_OPEN, _CLOSE = "O", "C"


def _evented(profile: Profile, numbers: dict[str, int], root: Node, unit: str) -> dict[str, Any]:
    events: list[dict[str, Any]] = []
    path = [root]
    now = 0

    def close_up_to(node: Node) -> None:
        while path[-1] is not node:
            frame = numbers[path.pop().frame]
            if events[-1] == {"type": _OPEN, "frame": frame, "at": now}:
                events.pop()  # nothing in this unit is beneath it
            else:
                events.append({"type": _CLOSE, "frame": frame, "at": now})

    for parent, node in root.descendants():
        close_up_to(parent)
        path.append(node)
        events.append({"type": _OPEN, "frame": numbers[node.frame], "at": now})
        if profile.frames[node.frame].unit == unit:
            now += whole_number(node.self_time, unit)
    close_up_to(root)
    return {
        "type": "evented",
        "unit": _SPEEDSCOPE_UNITS.get(unit, "none"),
        "startValue": 0,
        "endValue": now,
        "events": events,
    }


def _titled_trees(profile: Profile) -> list[tuple[str, Node]]:
    trees = [(thread_title(thread), thread.root) for thread in profile.threads]
    if len(trees) != 1:
        trees.insert(0, ("all threads", merged_tree(profile)))
    return trees


def _entries(
    profile: Profile, numbers: dict[str, int], titles_by_unit: dict[str, str]
) -> list[dict[str, Any]]:
    """Returns, for each unit, an entry for the first tree and for each other that is not empty."""
    trees = _titled_trees(profile)
    entries = []
    for unit, title_ending in titles_by_unit.items():
        for index, (title, root) in enumerate(trees):
            evented = _evented(profile, numbers, root, unit)
            if evented["events"] or index == 0:
                entries.append({"name": title + title_ending, **evented})
    return entries


def _frame_entry(frame: Frame) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": printable(frame.name)}
    if frame.file:
        entry["file"] = printable(frame.file)
    if frame.line:
        entry["line"] = frame.line
    return entry


def speedscope_view(profile: Profile, layout: Layout) -> str:
    """Returns the file. speedscope opens its first entry, which is that of the layout's metric."""
    numbers = {key: number for number, key in enumerate(profile.frames)}
    endings = {unit: "" if unit == "s" else f", in {unit_name(unit)}" for unit in units_of(profile)}
    entries = _entries(profile, numbers, endings)
    for metric in profile.metrics().values():
        of_metric = _entries(
            measured_by(profile, metric), numbers, {metric.unit: f", {metric.name}"}
        )
        if metric == layout.metric:
            entries = of_metric + entries
        else:
            entries += of_metric
    programs = dict.fromkeys(thread.program for thread in profile.threads)
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"cmake-instrument {__version__}",
        "name": printable(", ".join(programs)),
        "shared": {"frames": [_frame_entry(frame) for frame in profile.frames.values()]},
        "profiles": entries,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"

"""Turns a profile into the page's data, which model.js reads.

Frames and nodes are stored as columns of numbers, because those pack small and parse fast. The
page knows a frame by its position among the profile's frames, which is called its number here.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from instrument.modules.api import Section
from instrument.profile.model import Frame, Metric, Node, Profile, Thread
from instrument.profile.names import name_with_template_arguments, short_name
from instrument.profile.totals import Summary
from instrument.views.details import sections_of
from instrument.views.exports import whole_number
from instrument.views.heading import title_of
from instrument.views.page.colours import frame_colours, legend
from instrument.views.page.sources import excerpts

_LONGEST_SHORT_NAME = 60
_UNKNOWN_CALLS = -1


def frame_numbers(profile: Profile) -> dict[str, int]:
    """Returns the number of each frame, by id."""
    return {key: number for number, key in enumerate(profile.frames)}


def _indexed(values: Iterable[str]) -> dict[str, list[Any]]:
    """Stores a column that has few different values as those values, and an index for each row."""
    indexes: dict[str, int] = {}
    rows = [indexes.setdefault(value, len(indexes)) for value in values]
    return {"index": rows, "values": list(indexes)}


def _short_names(frames: list[Frame]) -> list[str]:
    """Returns the name to show for each frame, or an empty string if that is its full name."""
    names = [short_name(frame.name) if frame.kind == "function" else frame.name for frame in frames]
    uses = Counter(names)
    result = []
    for frame, name in zip(frames, names, strict=True):
        if uses[name] > 1 and "<...>" in name:  # template arguments may be all that tells two apart
            longer = name_with_template_arguments(frame.name)
            if len(longer) <= _LONGEST_SHORT_NAME:
                name = longer
        result.append("" if name == frame.name else name)
    return result


def _frame_columns(profile: Profile) -> dict[str, Any]:
    frames = list(profile.frames.values())
    columns: dict[str, Any] = {
        "name": [frame.name for frame in frames],
        "short": _short_names(frames),
        "line": [frame.line or 0 for frame in frames],
        "colour": _indexed(frame_colours(profile)),
    }
    for field in ("kind", "module", "file", "timing", "unit"):
        columns[field] = _indexed(getattr(frame, field) or "" for frame in frames)
    return columns


def _metric_columns(nodes: list[Node], metric: Metric, weight: float) -> dict[str, Any]:
    """Lists only the nodes that have a value, by their positions."""
    positions = []
    values = []
    for position, node in enumerate(nodes):
        if metric.name in node.metrics:
            positions.append(position)
            values.append(whole_number(node.metrics[metric.name], metric.unit))
    return {"positions": positions, "values": values, "weight": weight}


def thread_columns(
    thread: Thread, profile: Profile, numbers: Mapping[str, int], metrics: Mapping[Metric, float]
) -> dict[str, Any]:
    """Returns a thread's nodes, depth first, and its exact counts. Times are in nanoseconds.

    `metrics` are those to include, each with the weight by which the page multiplies its values.
    """
    depths = {thread.root: -1}
    for parent, node in thread.root.descendants():
        depths[node] = depths[parent] + 1
    del depths[thread.root]
    nodes = list(depths)
    frames = profile.frames
    return {
        "depth": list(depths.values()),
        "frame": [numbers[node.frame] for node in nodes],
        "calls": [_UNKNOWN_CALLS if node.calls is None else node.calls for node in nodes],
        "self": [whole_number(node.self_time, frames[node.frame].unit) for node in nodes],
        "metrics": [
            {"name": metric.name, **_metric_columns(nodes, metric, weight)}
            for metric, weight in metrics.items()
        ],
        "countedFrames": [numbers[key] for key in thread.calls],
        "counts": list(thread.calls.values()),
    }


def _section_entry(section: Section, numbers: Mapping[str, int]) -> dict[str, Any]:
    def numbers_of(frame_ids: Iterable[str]) -> list[int]:
        return [numbers[key] for key in frame_ids if key in numbers]

    return {
        "title": section.title,
        "heading": section.heading,
        "rows": section.rows,
        "textColumns": section.text_columns,
        "about": numbers_of(section.about),
        "rowFrames": [numbers_of(frame_ids) for frame_ids in section.row_frames],
    }


def section_entries(summary: Summary, numbers: Mapping[str, int]) -> list[dict[str, Any]]:
    """Returns the modules' tables that are not empty."""
    entries = []
    for section in sections_of(summary):
        if section.rows or section.title:
            entries.append(_section_entry(section, numbers))
    return entries


def common_data(
    summary: Summary, metrics: Iterable[Metric], chosen: Metric | None, has_source: bool
) -> dict[str, Any]:
    """Returns the data that a report and a comparison share. The page opens with `chosen`."""
    profile = summary.profile
    return {
        "title": title_of(profile),
        "frames": _frame_columns(profile),
        "legend": legend(),
        "metrics": [{"name": each.name, "unit": each.unit, "help": each.help} for each in metrics],
        "firstMetric": chosen.name if chosen else None,
        "sources": excerpts(summary, frame_numbers(profile)) if has_source else None,
    }

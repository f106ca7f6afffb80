"""Callgrind's format, for KCachegrind and callgrind_annotate.

The file has each function's own costs, and the total costs of its calls to each callee. A kind of
cost is called an event. Ours are the time in each unit, each metric, and the number of calls.

Time is on the line that its code is written on, which for inlined code may be in another file. A
call is on its line in the caller's own function.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from instrument.base.formatting import printable
from instrument.profile.callers import callers_by_frame
from instrument.profile.line_totals import Lines, call_site_of, lines_by_frame, summed
from instrument.profile.lines import Place
from instrument.profile.metrics import metrics_by_node, walk_with_recursion
from instrument.profile.model import CPU, SAMPLED, CallsByCaller, Frame, Metric, Node, Profile
from instrument.profile.totals import Row, Summary, node_totals, summarise
from instrument.views.exports import unit_name, units_of, whole_number, whole_parts
from instrument.views.text import Layout

# Readers take a function's total from the calls to it, so every function needs a caller.
_ROOT = Frame("[all]", "marker")
_HEADER = ("# callgrind format", "version: 1", "creator: cmake-instrument", "positions: line")


@dataclass(slots=True)
class _Edge:
    """All calls from one line of a frame to another frame, with the callee's totals."""

    calls: int = 0
    time: float = 0.0
    metrics: dict[str, float] | None = None


@dataclass(frozen=True)
class _Event:
    """The time in one unit, or a metric."""

    unit: str
    metric: Metric | None = None

    @property
    def name(self) -> str:
        name = self.metric.name if self.metric else unit_name(self.unit)
        return re.sub(r"\W", "_", name).capitalize()

    @property
    def is_divided_by_line(self) -> bool:
        return self.metric == CPU or (self.metric is None and self.unit == "s")

    def own_cost(self, row: Row) -> int:
        if self.metric:
            amounts = row.amounts(self.metric)
            return whole_number(amounts.own, self.unit) if amounts else 0
        return whole_number(row.self_time, self.unit) if row.frame.unit == self.unit else 0

    def cost_of_calls(self, edge: _Edge, callee: Frame) -> int:
        if self.metric:
            return whole_number((edge.metrics or {}).get(self.metric.name, 0), self.unit)
        return whole_number(edge.time, self.unit) if callee.unit == self.unit else 0


def _events(profile: Profile, layout: Layout) -> list[_Event]:
    """Readers sort by the first event, so the layout's metric goes there."""
    events = [_Event(unit) for unit in units_of(profile)]
    for metric in profile.metrics().values():
        if metric == layout.metric:
            events.insert(0, _Event(metric.unit, metric))
        else:
            events.append(_Event(metric.unit, metric))
    return events


def _line_of_call(profile: Profile, parent: Node, node: Node) -> int | None:
    site = call_site_of(node)
    if site and parent.frame and site.outermost.file == profile.frames[parent.frame].file:
        return site.outermost.line
    return None


def _counted_by_caller(summary: Summary) -> CallsByCaller:
    """Returns the counts of the `callers` mode, for the frames whose tree has no counts."""
    callers = callers_by_frame(summary.profile)
    frames = summary.profile.frames
    return {key: counts for key, counts in callers.items() if frames[key].timing == SAMPLED}


def _edges(summary: Summary) -> dict[str, dict[tuple[str, int | None], _Edge]]:
    """Returns the edges by caller, and then by callee and line. The root's id is empty."""
    totals = node_totals(summary.profile, summary.root)
    node_metrics = metrics_by_node(summary.profile, summary.root)
    edges: dict[str, dict[tuple[str, int | None], _Edge]] = defaultdict(dict)
    counted = _counted_by_caller(summary)
    for callee, counts in counted.items():
        for caller, calls in counts.items():
            edges[caller][callee, None] = _Edge(calls)
    for parent, node, is_recursive in walk_with_recursion(summary.root):
        if node.frame in counted:  # These counts are not known by line.
            edge = edges[parent.frame].setdefault((node.frame, None), _Edge())
        else:
            line_number = _line_of_call(summary.profile, parent, node)
            edge = edges[parent.frame].setdefault((node.frame, line_number), _Edge())
            edge.calls += node.calls or 0
        if is_recursive:
            continue
        edge.time += totals[node]
        if node in node_metrics:
            edge.metrics = edge.metrics or {}
            for name, amounts in node_metrics[node].items():
                edge.metrics[name] = edge.metrics.get(name, 0) + amounts.total
    return edges


def _file_of(frame: Frame) -> str:
    return frame.path or frame.file or ""


class _Names:
    """Compresses names as the format allows: each is written once, and after that its number."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}
        self._file = ""  # the one that line numbers now refer to

    def _compressed(self, kind: str, name: str) -> str:
        number = self._numbers.get((kind, name))
        if number:
            return f"({number})"
        number = self._numbers[kind, name] = len(self._numbers) + 1
        return f"({number}) {printable(name).strip() or '???'}"

    def _lines(self, frame: Frame, binary_key: str, file_key: str, name_key: str) -> Iterator[str]:
        yield f"{binary_key}={self._compressed('binary', frame.module)}"
        yield f"{file_key}={self._compressed('file', _file_of(frame))}"
        yield f"{name_key}={self._compressed('function', frame.name)}"

    def function_lines(self, frame: Frame) -> Iterator[str]:
        self._file = _file_of(frame)
        return self._lines(frame, "ob", "fl", "fn")

    def file_lines(self, frame: Frame, file: str) -> list[str]:
        """Returns what switches to a file of inlined code, or back to the function's own."""
        if file == self._file:
            return []
        self._file = file
        key = "fe" if file == _file_of(frame) else "fi"
        return [f"{key}={self._compressed('file', file)}"]

    def callee_lines(self, frame: Frame) -> Iterator[str]:
        return self._lines(frame, "cob", "cfi", "cfn")


def _cost_line(line_number: int | None, costs: list[int]) -> str:
    return " ".join(map(str, (max(line_number or 0, 0), *costs)))


def _own_costs(
    row: Row, lines: Lines, events: list[_Event]
) -> Iterator[tuple[Place | None, list[int]]]:
    """Yields the costs of each of a frame's lines, and last those that have no line."""
    rest = [event.own_cost(row) for event in events]
    by_place = summed((line.innermost.without_function(), tally) for line, tally in lines.items())
    time = whole_number(row.self_time, row.frame.unit)
    parts = whole_parts((tally.seconds for tally in by_place.values()), time)
    for place, part in zip(by_place, parts, strict=True):
        costs = []
        for index, event in enumerate(events):
            costs.append(min(part, rest[index]) if event.is_divided_by_line else 0)
            rest[index] -= costs[-1]
        yield place, [*costs, 0]
    yield None, [*rest, row.calls or 0]


def _position(frame: Frame, place: Place | None) -> tuple[str, int | None]:
    """Returns a file and a line. What has no line is put on the frame's first one."""
    if place and place.line and place.file != frame.file:
        return place.path or place.file or "", place.line
    return _file_of(frame), place.line if place and place.line else frame.line


def callgrind_view(profile: Profile, layout: Layout) -> str:
    """Returns the file."""
    summary = summarise(profile)
    events = _events(profile, layout)
    edges = _edges(summary)
    edges[_ROOT.id] = edges[""]
    lines = lines_by_frame(summary)
    names = _Names()
    sums = [0] * (len(events) + 1)
    body: list[str] = []
    for row in (Row(_ROOT), *summary.rows):
        frame = row.frame
        body += ["", *names.function_lines(frame)]
        for place, costs in _own_costs(row, lines.get(frame.id, {}), events):
            for index, cost in enumerate(costs):
                sums[index] += cost
            file, line_number = _position(frame, place)
            body += [*names.file_lines(frame, file), _cost_line(line_number, costs)]
        # The last of those was in the function's own file, where all its calls are too.
        for (callee_id, line_number), edge in edges[frame.id].items():
            callee = profile.frames[callee_id]
            body += names.callee_lines(callee)
            # After calls=0, readers would add the cost to the caller's own.
            body.append(f"calls={max(edge.calls, 1)} {_cost_line(callee.line, [])}")
            costs = [event.cost_of_calls(edge, callee) for event in events]
            body.append(_cost_line(line_number or frame.line, costs))
    event_names = " ".join(event.name for event in events)
    header = [*_HEADER, f"events: {event_names} Calls", f"summary: {' '.join(map(str, sums))}"]
    return "\n".join(header + body) + "\n"

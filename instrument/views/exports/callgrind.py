"""Callgrind's format, for KCachegrind and callgrind_annotate.

The file has each function's own costs, and the total costs of its calls to each callee. A kind of
cost is called an event. Ours are the time in each unit, each metric, and the number of calls.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from instrument.base.formatting import printable
from instrument.profile.metrics import metrics_by_node, walk_with_recursion
from instrument.profile.model import Frame, Metric, Profile
from instrument.profile.totals import Row, Summary, node_totals, summarise
from instrument.views.exports import unit_name, units_of, whole_number
from instrument.views.text import Layout

# Readers take a function's total from the calls to it, so every function needs a caller.
_ROOT = Frame("[all]", "marker")
_HEADER = ("# callgrind format", "version: 1", "creator: cmake-instrument", "positions: line")


@dataclass(slots=True)
class _Edge:
    """All calls from one frame to another, with the callee's totals."""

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


def _edges(summary: Summary) -> dict[str, dict[str, _Edge]]:
    """Returns the edges by the ids of caller and callee. The root's id is empty."""
    totals = node_totals(summary.profile, summary.root)
    node_metrics = metrics_by_node(summary.profile, summary.root)
    edges: dict[str, dict[str, _Edge]] = defaultdict(dict)
    for parent, node, is_recursive in walk_with_recursion(summary.root):
        edge = edges[parent.frame].setdefault(node.frame, _Edge())
        edge.calls += node.calls or 0
        if is_recursive:
            continue
        edge.time += totals[node]
        if node in node_metrics:
            edge.metrics = edge.metrics or {}
            for name, amounts in node_metrics[node].items():
                edge.metrics[name] = edge.metrics.get(name, 0) + amounts.total
    return edges


class _Names:
    """Compresses names as the format allows: each is written once, and after that its number."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}

    def _compressed(self, kind: str, name: str) -> str:
        number = self._numbers.get((kind, name))
        if number:
            return f"({number})"
        number = self._numbers[kind, name] = len(self._numbers) + 1
        return f"({number}) {printable(name).strip() or '???'}"

    def _lines(self, frame: Frame, binary_key: str, file_key: str, name_key: str) -> Iterator[str]:
        yield f"{binary_key}={self._compressed('binary', frame.module)}"
        yield f"{file_key}={self._compressed('file', frame.path or frame.file or '')}"
        yield f"{name_key}={self._compressed('function', frame.name)}"

    def function_lines(self, frame: Frame) -> Iterator[str]:
        return self._lines(frame, "ob", "fl", "fn")

    def callee_lines(self, frame: Frame) -> Iterator[str]:
        return self._lines(frame, "cob", "cfi", "cfn")


def _cost_line(frame: Frame, costs: list[int]) -> str:
    line_number = max(frame.line or 0, 0)
    return " ".join(map(str, (line_number, *costs)))


def callgrind_view(profile: Profile, layout: Layout) -> str:
    """Returns the file."""
    summary = summarise(profile)
    events = _events(profile, layout)
    edges = _edges(summary)
    edges[_ROOT.id] = edges[""]
    names = _Names()
    sums = [0] * (len(events) + 1)
    body: list[str] = []
    for row in (Row(_ROOT), *summary.rows):
        costs = [event.own_cost(row) for event in events]
        costs.append(row.calls or 0)
        for index, cost in enumerate(costs):
            sums[index] += cost
        body += ["", *names.function_lines(row.frame), _cost_line(row.frame, costs)]
        for callee_id, edge in edges[row.frame.id].items():
            callee = profile.frames[callee_id]
            body += names.callee_lines(callee)
            # After calls=0, readers would add the cost to the caller's own.
            body.append(f"calls={max(edge.calls, 1)} {_cost_line(callee, [])}")
            body.append(
                _cost_line(row.frame, [each.cost_of_calls(edge, callee) for each in events])
            )
    event_names = " ".join(event.name for event in events)
    header = [*_HEADER, f"events: {event_names} Calls", f"summary: {' '.join(map(str, sums))}"]
    return "\n".join(header + body) + "\n"

"""Computes what follows from a call tree: each node's total, and the flat table of frames.

A total is the self time of a node and of all that is beneath it. Times in different units, such
as a host's seconds and a DSP's cycles, are never added.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from instrument.profile.flat_tree import FlatTree, flattened
from instrument.profile.merge import merged_tree
from instrument.profile.metrics import Amounts, AmountsByMetric, measured_by, metrics_by_frame
from instrument.profile.model import Frame, Metric, Node, Profile


@dataclass(eq=False, slots=True)
class Row:
    """One frame's figures, summed over all its call paths."""

    frame: Frame
    calls: int | None = None  # None for code that was only sampled
    self_time: float = 0.0
    total: float = 0.0
    samples: int = 0
    metrics: AmountsByMetric | None = None

    def amounts(self, metric: Metric) -> Amounts | None:
        """Returns the frame's figures for a metric, or None if it has none."""
        return self.metrics.get(metric.name) if self.metrics else None


def flat_totals(profile: Profile, tree: FlatTree) -> list[float]:
    """Returns the total of each node of a tree."""
    frames = profile.frames
    totals = [node.self_time for node in tree.nodes]
    unclaimed: list[float] = []  # totals that no parent has added yet. A first child's is on top
    for index in reversed(range(len(totals))):
        node = tree.nodes[index]
        total = node.self_time
        if node.children:
            unit = frames[node.frame].unit
            for child in node.children.values():
                child_total = unclaimed.pop()
                if frames[child.frame].unit == unit:
                    total += child_total
            totals[index] = total
        unclaimed.append(total)
    return totals


def node_totals(profile: Profile, root: Node) -> dict[Node, float]:
    """Returns the total of each node under `root`, parents first."""
    tree = flattened(root)
    return dict(zip(tree.nodes, flat_totals(profile, tree), strict=True))


def _add_times(rows: dict[str, Row], root: Node) -> None:
    """Adds each node's self time, total and samples to its frame's row.

    Most of the time of a large report goes here, so it is one depth-first walk that keeps nothing
    for a finished node. The walk is always among the children of one node, the caller.
    """
    caller: Row | None = None  # None at the root
    caller_unit = None
    caller_total = 0.0  # so far
    caller_is_outermost = False  # a recursive call's total is already part of the outer call's
    children = iter(root.children.values())
    saved: list[tuple[Row | None, str | None, float, bool, Iterator[Node]]] = []  # for each level
    on_path: set[Row] = set()
    while True:
        for node in children:
            row = rows[node.frame]
            self_time = node.self_time
            row.self_time += self_time
            row.samples += node.samples
            if node.children:  # Go down.
                saved.append((caller, caller_unit, caller_total, caller_is_outermost, children))
                caller, caller_unit, caller_total = row, row.frame.unit, self_time
                caller_is_outermost = row not in on_path
                children = iter(node.children.values())
                on_path.add(row)
                break
            if row not in on_path:
                row.total += self_time
            if row.frame.unit == caller_unit:
                caller_total += self_time
        else:  # The caller's children are done, so go up.
            if caller is None:
                return
            if caller_is_outermost:
                caller.total += caller_total
                on_path.remove(caller)
            unit, total = caller_unit, caller_total
            caller, caller_unit, caller_total, caller_is_outermost, children = saved.pop()
            if unit == caller_unit:
                caller_total += total


def flat_rows(profile: Profile, root: Node) -> list[Row]:
    """Returns a row for each frame, largest self time first. `root` is the merged tree."""
    rows = {frame_id: Row(frame) for frame_id, frame in profile.frames.items()}
    for thread in profile.threads:
        for frame_id, calls in thread.calls.items():
            row = rows[frame_id]
            row.calls = (row.calls or 0) + calls
    _add_times(rows, root)
    for frame_id, metrics in metrics_by_frame(profile, root).items():
        rows[frame_id].metrics = metrics
    return sorted(
        rows.values(),
        key=lambda row: (-row.self_time, -row.total, -(row.calls or 0), row.frame.name),
    )


def whole_by_unit(rows: list[Row]) -> dict[str, float]:
    """Returns the sum of all self times in each unit. Percentages are of these "wholes"."""
    whole: dict[str, float] = {}
    for row in rows:
        whole[row.frame.unit] = whole.get(row.frame.unit, 0.0) + row.self_time
    return whole


def whole_of_metric(rows: list[Row], metric: Metric) -> float:
    """Returns the sum of a metric over all frames."""
    whole: float = 0
    for row in rows:
        if row.metrics and metric.name in row.metrics:
            whole += row.metrics[metric.name].own
    return whole


@dataclass(frozen=True)
class Summary:
    """A profile with the figures that most views start from."""

    profile: Profile
    root: Node  # of the tree over all threads
    rows: list[Row]  # as flat_rows() gives them
    wholes: dict[str, float]  # by unit


def summarise(profile: Profile, metric: Metric | None = None) -> Summary:
    """Adds up a profile. With a metric, that takes the place of time: see measured_by()."""
    profile = measured_by(profile, metric)
    root = merged_tree(profile)
    rows = flat_rows(profile, root)
    return Summary(profile, root, rows, whole_by_unit(rows))


# The sort key for each value of `report --sort`.
ORDERS: dict[str, Callable[[Row], Any]] = {
    "self": lambda row: -row.self_time,
    "total": lambda row: -row.total,
    "calls": lambda row: -(row.calls or 0),
    "name": lambda row: row.frame.name,
}


def sorted_rows(rows: list[Row], order: str, metric: Metric | None = None) -> list[Row]:
    """Sorts the result of flat_rows(). With a metric, "self" and "total" are that metric's."""
    if metric is None or order not in ("self", "total"):
        if order == "self":
            return rows
        return sorted(rows, key=ORDERS[order])

    def largest_first(row: Row) -> tuple[float, float]:
        amounts = row.amounts(metric) or Amounts()
        if order == "self":
            return -amounts.own, -amounts.total
        return -amounts.total, -amounts.own

    return sorted(rows, key=largest_first)

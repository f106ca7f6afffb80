"""Adds up a window's tree by function, or by the callers of one function."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from instrument.profile.callers import callers_by_frame
from instrument.profile.metrics import runs_on_cpu, walk_with_recursion
from instrument.profile.model import Frame, Node
from instrument.profile.totals import Summary
from instrument.profile.waits import Wait

NO_CALLER = Frame("[start of the thread]", "marker")


@dataclass
class LiveRow:
    """A function's figures in a window, or those of its calls that came through one caller."""

    frame: Frame
    calls: int | None = 0
    cpu: float = 0
    total_cpu: float = 0  # with its callees
    waits: int = 0
    metrics: dict[str, float] = field(default_factory=dict)  # its own values
    blocked_on: dict[Wait, float] = field(default_factory=dict)  # seconds


class LiveRows:
    """Gives the rows of one window. `summary` must be of a profile whose times are CPU times."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._frames = summary.profile.frames
        self._callers = callers_by_frame(summary.profile)
        self._parents: dict[Node, Node] = {}
        self._recursive: set[Node] = set()
        for parent, node, is_recursive in walk_with_recursion(summary.root):
            self._parents[node] = parent
            if is_recursive:
                self._recursive.add(node)
        self._totals: dict[Node, float] = defaultdict(float)
        for node, parent in reversed(self._parents.items()):  # so children come first
            self._totals[node] += self._cpu(node)
            self._totals[parent] += self._totals[node]

    def _cpu(self, node: Node) -> float:
        return node.self_time if runs_on_cpu(self._frames[node.frame]) else 0

    def _add(self, row: LiveRow, node: Node) -> None:
        row.calls = None if row.calls is None or node.calls is None else row.calls + node.calls
        row.cpu += self._cpu(node)
        if node not in self._recursive:  # or its total is a part of the outer call's
            row.total_cpu += self._totals[node]
        for name, value in node.metrics.items():
            row.metrics[name] = row.metrics.get(name, 0) + value
        for key, tally in node.tallies.items():
            if isinstance(key, Wait):
                row.waits += tally.times
                row.blocked_on[key] = row.blocked_on.get(key, 0) + tally.seconds

    def functions(self) -> list[LiveRow]:
        """Returns a row for each frame."""
        rows = {row.frame.id: LiveRow(row.frame) for row in self._summary.rows}
        for node in self._parents:
            self._add(rows[node.frame], node)
        for row in self._summary.rows:  # These have the calls that no caller is known for, too.
            rows[row.frame.id].calls = row.calls
        return list(rows.values())

    def _caller_after(self, node: Node, chain: Sequence[str]) -> Node | None:
        """Returns the node above `chain`, or None if the node's path does not end with that."""
        for frame in chain:
            if node.frame != frame:
                return None
            node = self._parents[node]
        return node

    def callers(self, chain: Sequence[str]) -> list[LiveRow]:
        """Returns a row for each caller of a chain: a frame's id, then its caller's, and so on.

        The figures are those of the chain's first frame.
        """
        rows: dict[str, LiveRow] = {}
        for node in self._parents:
            caller = self._caller_after(node, chain)
            if caller is None:
                continue
            if caller.frame not in rows:
                rows[caller.frame] = LiveRow(self._frames.get(caller.frame, NO_CALLER))
            self._add(rows[caller.frame], node)
        if len(chain) == 1:
            for key, calls in self._callers.get(chain[0], {}).items():
                rows.setdefault(key, LiveRow(self._frames.get(key, NO_CALLER))).calls = calls
        return list(rows.values())

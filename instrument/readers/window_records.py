"""Gives a module's figures for a window, as the difference of its records at the two ends."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from instrument.modules.api import Records
from instrument.profile.model import Frame, Node, Span, Thread


def _add_difference(into: Node, later: Node, earlier: Node, sums: Collection[str]) -> None:
    """Adds what one tree has more than another. Of the metrics, only `sums` are subtracted."""
    pending = [(into, later, earlier)]
    while pending:
        node, new, old = pending.pop()
        calls = None if new.calls is None else max(new.calls - (old.calls or 0), 0)
        node.add(Node(calls=calls, self_time=max(new.self_time - old.self_time, 0)))
        for name, value in new.metrics.items():
            if name in sums:
                value -= old.metrics.get(name, 0)
            if value > 0:
                node.add_metrics({name: value})
        for frame, child in new.children.items():
            pending.append((node.child(frame), child, old.children.get(frame) or Node()))


def _add_calls(into: Thread, later: Thread, earlier: Thread) -> None:
    for frame, calls in later.calls.items():
        calls = max(calls - earlier.calls.get(frame, 0), 0)
        into.calls[frame] = into.calls.get(frame, 0) + calls


def _blank(thread: Thread) -> Thread:
    return replace(thread, root=Node(), calls={}, callers={}, metrics=())


def _sums_of(thread: Thread) -> set[str]:
    return {metric.name for metric in thread.metrics if metric.span is Span.SUM}


class _Scratch(Mapping[int, Node]):
    """Stands for a thread's nodes, and gives an empty one in place of each that is asked for."""

    def __init__(self, thread: Thread, nodes: Mapping[int, Node]) -> None:
        self._nodes = nodes
        self.thread = _blank(thread)
        self.stand_ins = {thread.root: self.thread.root}

    def __getitem__(self, number: int) -> Node:
        node = self._nodes[number]
        if node not in self.stand_ins:
            self.stand_ins[node] = Node(node.frame)
        return self.stand_ins[node]

    def __iter__(self) -> Iterator[int]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


class RecordsSince(Records):
    """Adds to a tree what the later records would add, less what the earlier ones would."""

    def __init__(self, earlier: Records, later: Records) -> None:
        super().__init__()
        self._earlier = earlier
        self._later = later
        later.keep_levels_of_latest_process()
        self.warnings = later.warnings

    def frames(self) -> dict[str, Frame]:
        return self._later.frames()

    def threads(self, number: int, host: Thread, nodes: Mapping[int, Node]) -> Iterable[Thread]:
        before = {thread.name: thread for thread in self._earlier.threads(number, host, nodes)}
        for later in self._later.threads(number, host, nodes):
            earlier = before.get(later.name, _blank(later))
            thread = replace(later, root=Node(), calls={})
            _add_difference(thread.root, later.root, earlier.root, _sums_of(later))
            _add_calls(thread, later, earlier)
            yield thread

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        earlier, later = _Scratch(thread, nodes), _Scratch(thread, nodes)
        self._earlier.count(number, earlier.thread, earlier)
        self._later.count(number, later.thread, later)
        for metric in later.thread.metrics:
            thread.add_metric(metric)
        sums = _sums_of(later.thread)
        for node, counted in later.stand_ins.items():
            _add_difference(node, counted, earlier.stand_ins.get(node) or Node(), sums)
        _add_calls(thread, later.thread, earlier.thread)

    def details(self) -> list[Any]:
        """They are of the whole run, so the window's reader only says that it leaves them out."""
        return self._later.details()

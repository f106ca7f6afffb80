"""A tree of a method's events, and how it is copied into a thread's call tree."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from instrument.modules.etdump.events import Event
from instrument.profile.model import Frame, Node


@dataclass(eq=False)
class TimedEvent:
    """An event that has a frame, with the events that happen inside it."""

    frame: Frame
    event: Event
    time: float  # the total of all its runs, in the frame's unit
    children: list[TimedEvent] = field(default_factory=list)

    @property
    def children_time(self) -> float:
        """The total time of those children that have the same unit."""
        return sum(child.time for child in self.children if child.frame.unit == self.frame.unit)

    def descendants(self) -> Iterator[TimedEvent]:
        """Yields all the events below this one."""
        pending = list(self.children)
        while pending:
            timed = pending.pop()
            yield timed
            pending += timed.children


def _not_attributed(delegate: Frame) -> Frame:
    """Returns the frame for the part of a delegate's time that its own events do not explain."""
    return Frame("[not attributed]", "marker", delegate.module, unit=delegate.unit)


def frames_of(timed_events: Collection[TimedEvent]) -> dict[str, Frame]:
    """Returns every frame that add_to_node() may use for these events, by id."""
    frames = {timed.frame.id: timed.frame for timed in timed_events}
    for timed in timed_events:
        if timed.frame.kind == "delegate":
            marker = _not_attributed(timed.frame)
            frames[marker.id] = marker
    return frames


def add_to_node(
    top_node: Node, top: TimedEvent, share: float, calls_of: Callable[[TimedEvent], int | None]
) -> None:
    """Adds the time of `top` to a node, and the events below `top` as that node's descendants.

    All times are multiplied by `share`. `calls_of` gives the calls to add for each descendant.
    """
    pending = [(top_node, top)]
    while pending:
        node, timed = pending.pop()
        self_time = max(timed.time - timed.children_time, 0)
        if timed.frame.kind == "delegate" and timed.children and self_time > 0:
            marker = node.child(_not_attributed(timed.frame).id)
            marker.calls = None
            marker.self_time += self_time * share
        else:
            node.self_time += self_time * share
        for child in timed.children:
            child_node = node.child(child.frame.id)
            child_node.add(Node(calls=calls_of(child)))
            pending.append((child_node, child))

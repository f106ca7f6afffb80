"""What the layer stored in a process's profile file: see runtime_modules/vgf/records.h."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from instrument.base.formatting import plural
from instrument.modules.api import Records
from instrument.modules.vgf.statistics import GATE_OFF, Blob, Collected, Outcome, documents
from instrument.profile.model import Frame, Node, Thread

_SEGMENT = struct.Struct("<4xIIiIiIiI100s")
_SITE = struct.Struct("<4xIIIQQddd")
_OPERATOR = struct.Struct("<4xIQQd64s")
_BLOB = struct.Struct("<4xIIIQQ")
_NANOSECOND = 1e-9
_MISSING = (
    "the program found no Vulkan layer, so its graphs were not timed; keep the build's folder "
    "instrument/vgf in or above the binary's, with no colon in its path, or use "
    "`instrument run --module vgf`"
)


class Site(NamedTuple):
    thread: int
    node: int
    dispatches: int
    timed: int
    total: float
    least: float
    most: float


class Operator(NamedTuple):
    frame: Frame
    runs: int
    total: float


@dataclass
class Segment:
    frame: Frame
    collected: Collected
    sites: list[Site] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)

    @property
    def dispatches(self) -> int:
        return sum(site.dispatches for site in self.sites)

    @property
    def total(self) -> float:
        return sum(site.total for site in self.sites)


def _frame(name: bytes, kind: str, place: str) -> Frame:
    text = name.partition(b"\0")[0].decode(errors="replace") or "graph"
    return Frame(text, kind, place, clock="device", within=(("segment", place),))


def _segments(records: Sequence[bytes]) -> dict[int, Segment]:
    segments = {}
    for data in (data for data in records if data.startswith(b"P")):
        number, *numbers, facts, name = _SEGMENT.unpack_from(data)
        outcomes = [*map(Outcome, numbers[::2], numbers[1::2])]
        collected = Collected(number, facts, outcomes, [[] for _ in outcomes])
        segments[number] = Segment(_frame(name, "dispatch", f"segment {number}"), collected)
    for data in records:
        segment = segments.get(int.from_bytes(data[4:8], "little"))
        if segment and data.startswith(b"S"):
            _, thread, node, dispatches, timed, *times = _SITE.unpack_from(data)
            seconds = (time * _NANOSECOND for time in times)
            segment.sites.append(Site(thread, node, dispatches, timed, *seconds))
        elif segment and data.startswith(b"O"):
            _, index, runs, total, name = _OPERATOR.unpack_from(data)
            frame = _frame(name, "kernel", f"{segment.frame.module}[{index}]")
            segment.operators.append(Operator(frame, runs, total * _NANOSECOND))
        elif segment and data.startswith(b"B"):
            _, kind, is_text, dispatch, size = _BLOB.unpack_from(data)
            for kept in segment.collected.blobs[kind : kind + 1]:
                kept.append(Blob(dispatch, bool(is_text), data[_BLOB.size :][:size]))
    return dict(sorted(segments.items()))


def _timing_row(segment: Segment) -> dict[str, Any]:
    timed = [site for site in segment.sites if site.timed]
    return {
        "kind": "timing",
        "segment": segment.collected.number,
        "name": segment.frame.name,
        "frame": segment.frame.id,
        "dispatches": segment.dispatches,
        "timed": sum(site.timed for site in timed),
        "total": segment.total,
        "min": min((site.least for site in timed), default=None),
        "max": max((site.most for site in timed), default=None),
    }


def _path_to(goal: Node | None, root: Node) -> list[str]:
    parents = {node: parent for parent, node in root.descendants()}
    path = []
    while goal in parents:
        path.append(goal.frame)
        goal = parents[goal]
    return path[::-1]


def _add_dispatches(parent: Node, segment: Segment, site: Site) -> None:
    """The emulation sums operators by pipeline, so each call path gets its share of them."""
    node = parent.child(segment.frame.id)
    share = site.total / segment.total if segment.total else site.dispatches / segment.dispatches
    explained = sum(operator.total for operator in segment.operators) * share
    scale = share * min(site.total / explained, 1) if explained and site.total else share
    node.add(Node(calls=site.dispatches, self_time=max(site.total - explained, 0)))
    for operator in segment.operators:
        calls = site.dispatches if operator.runs == segment.dispatches else None
        node.child(operator.frame.id).add(Node(calls=calls, self_time=operator.total * scale))


class LayerRecords(Records):
    def __init__(self, records: Sequence[bytes]) -> None:
        segments = list(_segments(records).values())
        collected = [s.collected for s in segments if s.collected.outcomes[0].cause != GATE_OFF]
        statistics = ({"kind": "statistics", "statistics": each} for each in documents(collected))
        super().__init__([*map(_timing_row, segments), *statistics])
        self._segments = segments
        self._counted: set[str] = set()
        if any(data.startswith(b"N") for data in records):
            self.warn(_MISSING)
        for segment in segments:
            self._doubt(segment)

    def _doubt(self, segment: Segment) -> None:
        name = f"{segment.frame.name} ({segment.frame.module})"
        if untimed := segment.dispatches - sum(site.timed for site in segment.sites):
            self.warn(
                f"the time of {name} leaves out {plural(untimed, 'run')}: not yet ended, "
                "overlapping the same command buffer, or on a queue without timestamps"
            )
        runs = max((operator.runs for operator in segment.operators), default=segment.dispatches)
        if runs < segment.dispatches:
            self.warn(f"the operators of {name} are those of its first {plural(runs, 'run')}")

    def frames(self) -> dict[str, Frame]:
        operators = (operator.frame for s in self._segments for operator in s.operators)
        return {frame.id: frame for frame in (*(s.frame for s in self._segments), *operators)}

    def threads(self, number: int, host: Thread, nodes: Mapping[int, Node]) -> Iterator[Thread]:
        device = Thread("Vulkan device", host.program, host.pid, host.tid, members=0)
        for segment in self._segments:
            for site in (s for s in segment.sites if s.thread == number and s.dispatches):
                parent = device.root
                for frame in _path_to(nodes.get(site.node), host.root):
                    parent = parent.child(frame)
                _add_dispatches(parent, segment, site)
                calls = {segment.frame.id: site.dispatches}
                if segment.frame.id not in self._counted:  # the first thread gets all operators
                    self._counted.add(segment.frame.id)
                    calls |= {operator.frame.id: operator.runs for operator in segment.operators}
                device.calls |= {key: device.calls.get(key, 0) + n for key, n in calls.items()}
        yield device

"""What the tracer stored in a process's profile file: see runtime_modules/etdump/etdump.h."""

import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from instrument.modules.api import Records
from instrument.modules.etdump.analysis import Part, add_children, analyse, frames_of
from instrument.modules.etdump.dump_reader import NO_TRACING
from instrument.modules.etdump.events import Event, Method
from instrument.profile.model import Frame, Node, Thread

_SAMPLE_SIZE = 256
_MODEL = struct.Struct("<IIQ")
_EVENT = struct.Struct("<IIQiiiIII6Q")
_SAMPLE = struct.Struct(f"<{_SAMPLE_SIZE}f")
_FROM_RUNTIME, _LOGGED_DELEGATE = 0, 2
_UNTRACED, _EVENTS_LOST = 1, 2


def _event(data: bytes) -> tuple[int, int, Event]:
    """With its model and its number."""
    (
        _,
        number,
        model,
        chain,
        instruction,
        delegate_id,
        source,
        name_size,
        metadata_size,
        *figures,
    ) = _EVENT.unpack_from(data)
    start, end, runs, total, least_inverted, most = figures
    tail = data[_EVENT.size + _SAMPLE.size :]
    event = Event(
        (chain, instruction),
        tail[:name_size].decode(errors="replace") or str(delegate_id),
        source != _FROM_RUNTIME,
        tail[name_size : name_size + metadata_size],
        (start, end),
        _SAMPLE.unpack_from(data, _EVENT.size)[:runs],
        *(runs, total, 2**64 - 1 - least_inverted if runs else 0, most),
        is_in_nanoseconds=source != _LOGGED_DELEGATE,
    )
    return model, number, event


def _total(node: Node) -> float:
    return node.self_time + sum(below.self_time for _, below in node.descendants())


class TracerRecords(Records):
    def __init__(self, records: Sequence[bytes], options: Mapping[str, Any]) -> None:
        super().__init__()
        methods: dict[int, Method] = {}
        for data in (data for data in records if data.startswith(b"M")):
            _, doubts, model = _MODEL.unpack_from(data)
            name, *backends = data[_MODEL.size : -1].decode(errors="replace").split("\0")
            methods[model] = Method(name, backends=backends, is_named=True)
            if doubts & _UNTRACED:
                self.warn(f"the method '{name}' has no events, because {NO_TRACING}")
            if doubts & _EVENTS_LOST:
                self.warn(
                    f"the method '{name}' had too many different events; the rest are left out"
                )
        numbered = sorted(
            (_event(d) for d in records if d.startswith(b"E")), key=lambda row: row[:2]
        )
        for model, _, event in numbered:
            methods.setdefault(model, Method("?")).events.append(event)
        uses = Counter(method.name for method in methods.values())
        for model, method in methods.items():
            # As in the name of its dump.
            method.suffix = f"-{model & 0xFFFF:04x}" if uses[method.name] > 1 else ""

        analyses = analyse([*methods.values()], options, self.warn)
        parts = {event: part for analysis in analyses for event, part in analysis.parts.items()}
        self._details = [row for analysis in analyses for row in analysis.rows]
        self._frames = {f"{m} {n}": parts[e].frame for m, n, e in numbered if e in parts}
        self._frames |= {frame.id: frame for frame in frames_of(parts.values())}
        self._delegates = {
            part.frame.id: part
            for part in parts.values()
            if part.frame.kind == "delegate" and part.children
        }
        self._counted: set[Part] = set()

    def frames(self) -> dict[str, Frame]:
        return self._frames

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        """A delegate's own events take the place of the C++ beneath it: both explain its time."""
        for node in {node for node in nodes.values() if node.frame in self._delegates}:
            self._explain(node, self._delegates[node.frame], thread)

    def _explain(self, node: Node, delegate: Part, thread: Thread) -> None:
        def calls(part: Part) -> int | None:
            each, rest = divmod(part.event.runs, delegate.event.runs or 1)
            return None if rest or node.calls is None else each * node.calls

        share = _total(node) / (delegate.time or 1)
        node.children, node.self_time, node.samples = {}, 0, 0
        # The hooks' clock and the tracer's differ by a hair, and a kernel's time is the tracer's.
        add_children(node, delegate, 1 if node.calls == delegate.event.runs else share, calls)
        for part in delegate.descendants():
            # Of events that do not come in every call, the first thread gets all.
            known = calls(part)
            known = part.event.runs * (part not in self._counted) if known is None else known
            thread.calls[part.frame.id] = thread.calls.get(part.frame.id, 0) + known
            self._counted.add(part)

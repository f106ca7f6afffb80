"""Gives a method's events their frames, their units, their places in the tree and their rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from instrument.base.errors import InstrumentError
from instrument.modules.etdump.backends import Backend, Kernel, all_backends, backend_for
from instrument.modules.etdump.etrecord import Origin, RecordedMethod
from instrument.modules.etdump.events import (
    DELEGATE_CALL,
    EXECUTE,
    KERNEL_PREFIX,
    LOAD,
    Event,
    Method,
    Place,
)
from instrument.modules.etdump.settings import NANOSECONDS, Unit
from instrument.modules.etdump.summary import spread
from instrument.profile.model import Frame, Node

_EXCESS_NOTED = 1.05


@dataclass(eq=False)
class Part:
    """An event that has a place in the tree."""

    frame: Frame
    event: Event
    time: float  # in the frame's unit
    children: list["Part"] = field(default_factory=list)

    @property
    def rest(self) -> float:
        alike = (child.time for child in self.children if child.frame.unit == self.frame.unit)
        return self.time - sum(alike)

    def descendants(self) -> Iterable["Part"]:
        pending = list(self.children)
        while pending:
            yield (part := pending.pop())
            pending += part.children


def not_attributed(delegate: Frame) -> Frame:
    return Frame("[not attributed]", "marker", delegate.module, unit=delegate.unit)


class Analysis:
    def __init__(
        self, method: Method, options: Mapping[str, Any], warn: Callable[[str], None]
    ) -> None:
        self._method, self._options, self._warn = method, options, warn
        self._places: dict[Place, list[Event]] = {}
        for event in method.events:
            self._places.setdefault(event.place, []).append(event)
        self._calls = sorted(
            (e for e in method.events if e.name == DELEGATE_CALL), key=lambda e: e.place
        )
        self.recorded = self._choose_record()
        self.rows: list[dict[str, Any]] = []
        self.parts: dict[Event, Part] = {}
        self.tops = [self._top(event) for event in method.events if event.is_method]
        instructions = [self._instruction(event) for event in method.events if event.is_instruction]
        runner = next((top for top in self.tops if top.event.name != LOAD), None)
        (runner.children if runner else self.tops).extend(instructions)
        for event in (event for event in method.events if event not in self.parts):
            if not (event.is_delegated and any(call.place == event.place for call in self._calls)):
                self._row(event, event.name, None, self._unit(event))

    def _inner(self, call: Event) -> list[Event]:
        return [event for event in self._places[call.place] if event.is_delegated]

    def _choose_record(self) -> RecordedMethod | None:
        def agrees(recorded: RecordedMethod) -> bool:
            for call in self._calls:
                name, inner = recorded.backend_at(call.place[1]), self._inner(call)
                known = self._known_backend(call) or backend_for("", inner).name
                claimed = backend_for(name, inner)
                if known not in ("", name) or (inner and claimed.name and not known):
                    return False
            return True

        record = self._options.get("etrecord")
        has_work = any(event.is_instruction for event in self._method.events)
        fitting = [*filter(agrees, record.candidates(self._method))] if record and has_work else []
        if fitting[1:]:
            one, other = (f"'{each.name}' of {each.path}" for each in fitting[:2])
            is_one_file = fitting[0].path == fitting[1].path
            fix = (
                "put the method's name in the dump's file name" if is_one_file else "give only one"
            )
            self._warn(
                f"the events of {self._method.title} fit both {one} and {other}, and are shown as "
                f"the first's; to choose, {fix}"
            )
        return next(iter(fitting), None)

    def _known_backend(self, call: Event) -> str:
        names = self._method.backends
        if len(set(names)) > 1 and len(names) == len(self._calls):
            return names[self._calls.index(call)]
        return names[0] if len(set(names)) == 1 else ""

    def _unit(self, event: Event, kernel: Kernel | None = None) -> Unit:
        if event.is_in_nanoseconds:
            return NANOSECONDS
        own = self._options.get("delegate_time_unit") if event.is_delegated else None
        known = Unit("s", kernel.seconds_per_tick) if kernel and kernel.seconds_per_tick else None
        return own or known or self._options.get("time_unit") or NANOSECONDS

    def _origins(self, event: Event) -> list[Origin]:
        return self.recorded.origins_of(event) if self.recorded else []

    def _row(
        self,
        event: Event,
        name: str,
        frame: Frame | None,
        unit: Unit,
        backend: Backend | None = None,
    ) -> None:
        origins = self._origins(event)
        operators = [origin.operator for origin in origins]
        self.rows.append(
            {
                "method": self._method.title,
                "instruction": event.place[1] if event.place[0] >= 0 else None,
                "event": event.name,
                "name": name,
                "kind": frame.kind if frame else None,
                "frame": frame.id if frame else None,
                "unit": unit.name,
                **spread(event, unit.tick),
                "operators": backend.shown_operators(operators) if backend else operators,
                "modules": list(dict.fromkeys(o.module for o in origins if o.module)),
                "sources": list(dict.fromkeys(f"{o.file}:{o.line}" for o in origins if o.file)),
            }
        )

    def _part(
        self,
        event: Event,
        name: str,
        kind: str,
        kernel: Kernel | None = None,
        backend: Backend | None = None,
    ) -> Part:
        chain, instruction = event.place
        place = (
            "" if chain < 0 else f"[{instruction}]" if chain == 0 else f"[{chain}:{instruction}]"
        )
        origins = self._origins(event) if kind == "operator" else []
        stem = name.partition(".")[0]
        # The operators that one was decomposed into share its handle.
        origin = next((o for o in origins if f".{stem}." in o.operator), next(iter(origins), None))
        unit = self._unit(event, kernel)
        frame = Frame(
            *(name, kind, self._method.title + place),
            file=origin.file if origin else None,
            line=origin.line if origin else None,
            linkage_name=origin.operator if origin else "",
            unit=unit.name,
            clock="device" if kernel and kernel.is_on_device else "wall",
            within=(("method", self._method.title), *[("op", stem)] * (kind != "method")),
        )
        self._row(event, name, frame, unit, backend)
        self.parts[event] = Part(frame, event, event.total * unit.tick)
        return self.parts[event]

    def _top(self, event: Event) -> Part:
        verb = {EXECUTE: "", LOAD: "load "}.get(event.name, "step of ")
        return self._part(
            event, verb + self._method.title if self._method.is_named else event.name, "method"
        )

    def _instruction(self, event: Event) -> Part:
        if event.name == DELEGATE_CALL:
            return self._delegate(event)
        # The call's event is the operator's. The kernel's own, inside it, only gives the name.
        named = (e.name for e in self._places[event.place] if e.name.startswith(KERNEL_PREFIX))
        return self._part(event, next(named, event.name).removeprefix(KERNEL_PREFIX), "operator")

    def _delegate(self, call: Event) -> Part:
        inner = self._inner(call)
        name = (
            self.recorded.backend_at(call.place[1]) if self.recorded else self._known_backend(call)
        )
        backend = backend_for(name, inner)
        delegate = self._part(call, name or backend.name or call.name, "delegate", backend=backend)
        if not inner:
            advice = [b.how_to_get_events for b in ([backend] if name else all_backends())]
            if any(advice):
                self._warn(f"a delegate logged no kernel events; {'; '.join(filter(None, advice))}")
            return delegate
        kernels = dict(zip(inner, backend.kernels(inner, self._options, self._warn), strict=True))
        for event, kernel in kernels.items():
            if kernel.is_counted:
                self._part(event, kernel.name, "kernel", kernel, backend)
            else:
                self._row(event, kernel.name, None, self._unit(event, kernel), backend)
        self._nest(delegate, {event: k for event, k in kernels.items() if k.is_counted})
        if delegate.time - delegate.rest > _EXCESS_NOTED * delegate.time:
            self._warn(
                f"the events of {delegate.frame.name} add up to more than its calls took, so "
                "totals in the tree are the events'; if their unit is wrong, give "
                "--delegate-time-unit"
            )
        return delegate

    def _nest(self, delegate: Part, kernels: Mapping[Event, Kernel]) -> None:
        """Events on the host's clock nest as their first runs did."""
        on_host = [event for event, kernel in kernels.items() if not kernel.is_on_device]
        around: list[Event] = []
        for event in sorted(on_host, key=lambda e: (e.interval[0], -e.interval[1])):
            # Delegates that know only durations lay their events end to end.
            while around and not (
                around[-1].contains(event)
                and event.interval[0] < around[-1].interval[1]
                and event.interval[0] < event.interval[1]
            ):
                around.pop()
            (self.parts[around[-1]] if around else delegate).children.append(self.parts[event])
            around.append(event)
        by_name = {event.name: self.parts[event] for event in on_host}
        for event, kernel in kernels.items():
            if kernel.is_on_device:
                by_name.get(kernel.within, delegate).children.append(self.parts[event])


def analyse(
    methods: Sequence[Method], options: Mapping[str, Any], warn: Callable[[str], None]
) -> list[Analysis]:
    analyses = [Analysis(method, options, warn) for method in methods]
    has_work = any(event.is_instruction for method in methods for event in method.events)
    if options.get("etrecord") and has_work and not any(a.recorded for a in analyses):
        first, *more = options["etrecord"].paths
        raise InstrumentError(
            f"{first}{', like the others,' * bool(more)} is the ETRecord of another "
            "model, whose instructions are not those that ran",
            "name the one that was exported with this program",
        )
    return analyses


def add_children(node: Node, part: Part, share: float, calls: Callable[[Part], int | None]) -> None:
    """Gives a node its `share` of the part's time, divided among the part's descendants."""
    pending = [(node, part)]
    while pending:
        node, part = pending.pop()
        own = node
        if part.frame.kind == "delegate" and part.children and part.rest > 0:
            own = node.child(not_attributed(part.frame).id)
            own.calls = None
        own.self_time += max(part.rest, 0) * share
        for child in part.children:
            node.child(child.frame.id).add(Node(calls=calls(child)))
            pending.append((node.child(child.frame.id), child))


def frames_of(parts: Iterable[Part]) -> list[Frame]:
    frames = [part.frame for part in parts]
    return frames + [not_attributed(frame) for frame in frames if frame.kind == "delegate"]

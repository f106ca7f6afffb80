"""Finds a method's delegate calls, and nests the events that each delegate reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from instrument.modules.etdump.backends import Kernel
from instrument.modules.etdump.call_tree import TimedEvent
from instrument.modules.etdump.events import DELEGATE_CALL, Event, Method, Place


@dataclass(frozen=True)
class DelegateCall:
    """An instruction that calls a delegate."""

    event: Event
    inner_events: Sequence[Event]  # those that the delegate reported itself
    backend: str  # its name as the running program gave it, or empty if that is not known


def _backend_names(method: Method, call_count: int) -> Sequence[str]:
    """Returns the backend's name for each of a method's delegate calls, in order."""
    if len(set(method.backends)) == 1:
        return [method.backends[0]] * call_count
    if len(method.backends) == call_count:
        return method.backends
    return [""] * call_count


def delegate_calls(method: Method) -> list[DelegateCall]:
    """Returns a method's delegate calls, in the order of their instructions."""
    call_events = []
    inner_events: dict[Place, list[Event]] = {}
    for event in method.events:
        if event.name == DELEGATE_CALL:
            call_events.append(event)
        if event.is_delegated:
            inner_events.setdefault(event.place, []).append(event)
    call_events.sort(key=lambda event: event.place)
    calls = []
    for event, backend in zip(call_events, _backend_names(method, len(call_events)), strict=True):
        calls.append(DelegateCall(event, inner_events.get(event.place, []), backend))
    return calls


def _encloses(outer: Event, inner: Event) -> bool:
    """Says whether the first run of `inner` took place during that of `outer`.

    A delegate that knows only durations lays its events end to end. So an event that took no time
    is inside no other, even if it touches one.
    """
    return outer.first_start <= inner.first_start < inner.first_end <= outer.first_end


def nest_kernels(delegate: TimedEvent, kernels: Mapping[TimedEvent, Kernel]) -> None:
    """Puts each of a delegate's own events under the one that it is part of, or under the call."""
    # Events on the host's clock nest as their first runs did.
    on_host = [timed for timed, kernel in kernels.items() if not kernel.is_on_device]
    still_open: list[TimedEvent] = []
    for timed in sorted(on_host, key=lambda each: (each.event.first_start, -each.event.first_end)):
        while still_open and not _encloses(still_open[-1].event, timed.event):
            still_open.pop()
        parent = still_open[-1] if still_open else delegate
        parent.children.append(timed)
        still_open.append(timed)

    # Events on a device's clock go where their backend says.
    by_name = {timed.event.name: timed for timed in on_host}
    for timed, kernel in kernels.items():
        if kernel.is_on_device:
            by_name.get(kernel.parent_event, delegate).children.append(timed)

"""Interprets the events of Arm's VGF backend, one of which holds neural statistics."""

from collections.abc import Iterator, Sequence
from typing import Any

from instrument.modules.etdump.backends import Backend, Warn
from instrument.modules.etdump.events import Event
from instrument.modules.vgf.statistics import EVENT, parse_document


class Vgf(Backend):
    """ExecuTorch's backend for Arm's VGF. It hands the statistics to the vgf module."""

    name = "VgfBackend"

    def recognises(self, events: Sequence[Event]) -> bool:
        return all(event.name.startswith("VGF_") for event in events)

    def details(self, event: Event, warn: Warn) -> Iterator[tuple[str, Any]]:
        if event.name != EVENT:
            return
        for metadata in (event.metadata, *event.latest_metadata):
            if not metadata:
                continue
            try:
                statistics = parse_document(metadata)
            except ValueError as error:
                warn(f"the statistics of a {EVENT} event are damaged ({error}), and left out")
            else:
                yield "vgf", {"kind": "statistics", "statistics": statistics}


BACKEND = Vgf()

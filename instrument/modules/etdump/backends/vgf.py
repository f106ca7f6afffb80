"""Arm's VGF backend logs neural statistics as an event's metadata."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from instrument.modules.etdump.backends import Backend
from instrument.modules.etdump.events import Event
from instrument.modules.vgf.statistics import EVENT, parse_document


class Vgf(Backend):
    name = "VgfBackend"

    def recognises(self, events: Sequence[Event]) -> bool:
        return all(event.name.startswith("VGF_") for event in events)

    def details(self, event: Event, warn: Callable[[str], None]) -> Iterator[tuple[str, Any]]:
        kept = (event.metadata, *event.latest_metadata) if event.name == EVENT else ()
        for metadata in filter(None, kept):
            try:
                yield "vgf", {"kind": "statistics", "statistics": parse_document(metadata)}
            except ValueError as error:
                warn(f"the statistics of a {EVENT} event are damaged ({error}), and left out")


BACKEND = Vgf()

"""What a delegate's inner events mean. Each file here has a Backend as BACKEND."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from instrument.modules.etdump.events import Event


@dataclass(frozen=True)
class Kernel:
    """How to show an event. Those of one name are added up."""

    name: str
    seconds_per_tick: float | None = None  # None: as the user says, or as the runtime's events
    is_on_device: bool = False  # so its start and end say nothing of where it belongs
    within: str = ""  # the event that it belongs under
    is_counted: bool = True  # else it is only listed


class Backend:
    name = ""  # as ExecuTorch has it
    how_to_get_events = ""

    def recognises(self, events: Sequence[Event]) -> bool:
        """From one delegate call's events, since an ETDump does not name backends."""
        return False

    def kernels(
        self, events: Sequence[Event], options: Mapping[str, Any], warn: Callable[[str], None]
    ) -> list[Kernel]:
        return [Kernel(event.name) for event in events]

    def details(self, event: Event, warn: Callable[[str], None]) -> Iterable[tuple[str, Any]]:
        """What any event of an ETDump holds for a module's `details`, with that module's name."""
        return ()

    def shown_operators(self, operators: list[str]) -> list[str]:
        return operators


@cache
def all_backends() -> list[Backend]:
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").BACKEND for name in names]


def backend_for(name: str, events: Sequence[Event]) -> Backend:
    """By its name, if that is known."""
    for backend in all_backends():
        if backend.name == name or (not name and events and backend.recognises(events)):
            return backend
    return Backend()

"""The runtime modules: those in this folder, and those that other packages add."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from instrument.cortex_m.settings import SETTINGS as CORTEX_M_SETTINGS
from instrument.errors import InstrumentError, unknown
from instrument.modules.interface import Diagnosis, Module
from instrument.settings import COMMON, MODULES, Setting, Settings

if TYPE_CHECKING:
    from instrument.symbols.elf import Binary

__all__ = [
    "Diagnosis",
    "Module",
    "all_modules",
    "declared_settings",
    "missed_in",
    "requested_modules",
]

ENTRY_POINT_GROUP = "instrument.modules"


def _may_have_entry_points() -> bool:
    """Spares each configure two slow imports of importlib.metadata."""
    for folder in sys.path:
        for listing in Path(folder).glob("*-info/entry_points.txt"):
            with suppress(OSError):
                if ENTRY_POINT_GROUP.encode() in listing.read_bytes():
                    return True
    return False


def _external_modules() -> Iterator[Module]:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            yield entry.load()
        except Exception as error:
            raise InstrumentError(
                f"the module '{entry.name}' from {entry.value} does not load ({error}); "
                "repair or uninstall its package"
            ) from error


@cache
def all_modules() -> tuple[Module, ...]:
    """A file here has its module as MODULE. An entry point names such an object."""
    names = sorted(
        {file.stem for file in Path(__file__).parent.glob("*.py")} - {"__init__", "interface"}
    )
    own = [importlib.import_module(f"{__name__}.{name}").MODULE for name in names]
    return (*own, *(_external_modules() if _may_have_entry_points() else ()))


def declared_settings(modules: Iterable[Module]) -> list[Setting[Any]]:
    own = (setting for module in modules for setting in module.settings)
    return [*COMMON, *own, *CORTEX_M_SETTINGS]


def requested_modules(settings: Settings, modules: Sequence[Module]) -> list[Module]:
    names = settings[MODULES]
    known = [module.name for module in modules]
    for name in names:
        if name not in (*known, "auto"):
            raise InstrumentError(
                f"in {MODULES.cmake}, {unknown('module', name, [*known, 'auto'])}"
            )
    return [module for module in modules if module.name in names or "auto" in names]


def missed_in(binary: "Binary") -> list[str]:
    """What the modules in its runtime should have reached there, but did not."""
    used = (binary.runtime or {}).get("modules", ())
    return [text for m in all_modules() if m.name in used for text in m.check(binary.path)]

"""The runtime modules: those in this folder, and those that other packages add."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from instrument.errors import InstrumentError
from instrument.modules.interface import Diagnosis, Module
from instrument.settings import COMMON, Setting

__all__ = ["Diagnosis", "Module", "all_modules", "declared_settings"]

ENTRY_POINT_GROUP = "instrument.modules"


@cache
def all_modules() -> tuple[Module, ...]:
    """A file here has its module as MODULE. An entry point names such an object."""
    files = (info.name for info in pkgutil.iter_modules(__path__) if info.name != "interface")
    modules = [importlib.import_module(f"{__name__}.{name}").MODULE for name in files]
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            modules.append(entry.load())
        except Exception as error:
            raise InstrumentError(
                f"the module '{entry.name}' from {entry.value} does not load ({error}); "
                "repair or uninstall its package"
            ) from error
    return tuple(modules)


def declared_settings(modules: Iterable[Module]) -> list[Setting[Any]]:
    return [*COMMON, *(setting for module in modules for setting in module.settings)]

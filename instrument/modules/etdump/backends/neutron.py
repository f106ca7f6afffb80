"""NXP's Neutron NPU: numbered events in its cycles, with a kernel's id as their metadata."""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from instrument.base.errors import InstrumentError
from instrument.modules.etdump.backends import Backend, Kernel
from instrument.modules.etdump.events import Event

HERTZ = 324e6  # on the i.MX RT700
_COMPILER = "neutron_compiler"
_KINDS = ("--target", "imxrt700", "--show-kernel-kinds")
_SAVE = f"`({_COMPILER} --version; {_COMPILER} {' '.join(_KINDS)}) >FILE`"
_DUMP = "Profiling dump"


class Table(NamedTuple):
    source: str
    version: str
    names: dict[int, str]


def _parse_table(source: str, text: str) -> Table:
    rows = re.findall(r"(?m)\[\s*(\d+)\s*\][ \t]*(\S.*?)\s*$", text)
    outside = re.sub(r"(?m)\[\s*\d+\s*\].*", "", text)
    version = re.search(r"(?i)version\D{0,9}(\d+\.\d+\.\d+)", outside)
    version = version or re.search(r"(\d+\.\d+\.\d+)", outside)
    return Table(source, version[1] if version else "", {int(n): name for n, name in rows})


def read_table(name: str) -> Table:
    data = Path(name).read_bytes()
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    table = _parse_table(name, data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace"))
    if not table.names or not table.version:
        lack = "the compiler's version" if table.names else "lines of `[ id ] name`"
        raise InstrumentError(f"{name} lacks {lack}", f"save it with {_SAVE}")
    return table


@cache
def _installed_table() -> Table | None:
    from instrument.base.tools import output_of

    if not shutil.which(_COMPILER):
        return None
    return _parse_table(
        _COMPILER, output_of(_COMPILER, "--version") + output_of(_COMPILER, *_KINDS)
    )


def _driver_version(events: Sequence[Event]) -> str:
    words = [int.from_bytes(e.metadata, "little") for e in events if len(e.metadata) == 2]
    return ".".join(str(words[0] >> shift & 15) for shift in (8, 4, 0)) if words else ""


def _names(driver: str, table: Table | None, warn: Callable[[str], None]) -> dict[int, str]:
    """Ids change from one release to the next, so a name from another would mislead."""
    if not driver:
        cause = "the dump does not hold the driver's version"
    elif not table:
        cause = (
            f"{_COMPILER} {driver} is not on PATH; or give --neutron-kernels a table from {_SAVE}"
        )
    elif table.version != driver:
        cause = f"the driver is {driver}, but {table.source} is {table.version or 'of no version'}"
    else:
        return table.names
    warn(f"Neutron's kernels have numbers for names, because {cause}")
    return {}


class Neutron(Backend):
    name = "NeutronBackend"
    how_to_get_events = "for Neutron, export the model with --use_profiling"

    def recognises(self, events: Sequence[Event]) -> bool:
        is_numbered = {event.name for event in events} == set(map(str, range(len(events))))
        return is_numbered and any(len(event.metadata) in (1, 2) for event in events)

    def kernels(
        self, events: Sequence[Event], options: Mapping[str, Any], warn: Callable[[str], None]
    ) -> list[Kernel]:
        tick = 1 / (options.get("npu_frequency") or HERTZ)
        table = options.get("neutron_kernels") or _installed_table()
        names = _names(_driver_version(events), table, warn)

        def name_of(metadata: bytes) -> str:
            if len(metadata) == 2 or metadata == b"\0":
                return _DUMP
            if len(metadata) != 1:
                return "Invalid metadata size"
            return names.get(metadata[0], f"Neutron kernel {metadata[0]}")

        # The dump's start is on the NPU's clock, and its end on a mix of that and the host's.
        return [
            Kernel(name, tick, is_on_device=True, is_counted=name != _DUMP)
            for name in (name_of(event.metadata) for event in events)
        ]

    def shown_operators(self, operators: list[str]) -> list[str]:
        return [name for name in operators if "quantized_decomposed" not in name] or operators


BACKEND = Neutron()

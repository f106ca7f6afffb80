"""Interprets the events of NXP's Neutron NPU.

The events are numbered from 0, and timed in the NPU's cycles. Each has one byte of metadata, which
is its kernel's id. One more event is the dump of the profiling data itself, and may have two bytes,
which are the driver's version. Only Neutron's compiler knows the name for each id.
"""

import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from instrument.base.errors import InstrumentError
from instrument.base.tools import output_of
from instrument.modules.etdump.backends import Backend, Kernel, Options, Warn
from instrument.modules.etdump.events import Event
from instrument.modules.etdump.settings import NEUTRON_KERNELS, NPU_FREQUENCY

_DEFAULT_HERTZ = 324e6  # that of the i.MX RT700
_COMPILER = "neutron_compiler"
_LIST_KERNELS = ("--target", "imxrt700", "--show-kernel-kinds")
_SAVE_COMMAND = f"`({_COMPILER} --version; {_COMPILER} {' '.join(_LIST_KERNELS)}) >FILE`"
_KERNEL_ID_SIZE = 1
_VERSION_SIZE = 2


class KernelTable(NamedTuple):
    """The names of the kernels, as one version of Neutron's compiler lists them."""

    source: str  # the file or the program that it came from
    version: str  # empty if it is not known
    names: dict[int, str]  # by id


def _compiler_version(text: str) -> str:
    without_kernels = re.sub(r"(?m)\[\s*\d+\s*\].*", "", text)
    for pattern in (r"(?i)version\D{0,9}(\d+\.\d+\.\d+)", r"(\d+\.\d+\.\d+)"):
        match = re.search(pattern, without_kernels)
        if match:
            return match[1]
    return ""


def _parse_kernel_table(source: str, text: str) -> KernelTable:
    rows = re.findall(r"(?m)\[\s*(\d+)\s*\][ \t]*(\S.*?)\s*$", text)  # such as `[ 12 ] Conv2D`
    names = {int(kernel_id): name for kernel_id, name in rows}
    return KernelTable(source, _compiler_version(text), names)


def read_kernel_table(file: str) -> KernelTable:
    """Reads what the user saved of the compiler's output, for --neutron-kernels."""
    data = Path(file).read_bytes()
    encoding = "utf-8-sig"
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell saves it
        encoding = "utf-16"
    table = _parse_kernel_table(file, data.decode(encoding, errors="replace"))
    fix = f"save it with {_SAVE_COMMAND}"
    if not table.names:
        raise InstrumentError(f"{file} lacks lines of `[ id ] name`", fix)
    if not table.version:
        raise InstrumentError(f"{file} lacks the compiler's version", fix)
    return table


@cache
def _installed_kernel_table() -> KernelTable | None:
    if not shutil.which(_COMPILER):
        return None
    text = output_of(_COMPILER, "--version") + output_of(_COMPILER, *_LIST_KERNELS)
    return _parse_kernel_table(_COMPILER, text)


def _driver_version(events: Sequence[Event]) -> str:
    for event in events:
        if len(event.metadata) == _VERSION_SIZE:
            number = int.from_bytes(event.metadata, "little")  # 0x321 is version 3.2.1
            return f"{number >> 8 & 0xF}.{number >> 4 & 0xF}.{number & 0xF}"
    return ""


def _kernel_names(driver: str, table: KernelTable | None, warn: Warn) -> dict[int, str]:
    """Returns the table's names only if it is of the driver's version, because the ids change."""
    if not driver:
        cause = "the dump does not hold the driver's version"
    elif not table:
        cause = (
            f"{_COMPILER} {driver} is not on PATH; "
            f"or give --neutron-kernels a table from {_SAVE_COMMAND}"
        )
    elif table.version != driver:
        cause = f"the driver is {driver}, but {table.source} is {table.version or 'of no version'}"
    else:
        return table.names
    warn(f"Neutron's kernels have numbers for names, because {cause}")
    return {}


def _kernel(metadata: bytes, names: dict[int, str], seconds_per_tick: float) -> Kernel:
    if len(metadata) == _VERSION_SIZE or metadata == b"\0":
        # Its duration means nothing: it starts on the NPU's clock, and ends on a mix of that and
        # the host's.
        return Kernel("Profiling dump", seconds_per_tick, is_on_device=True, is_in_tree=False)
    if len(metadata) == _KERNEL_ID_SIZE:
        name = names.get(metadata[0], f"Neutron kernel {metadata[0]}")
    else:
        name = "Invalid metadata size"
    return Kernel(name, seconds_per_tick, is_on_device=True)


class Neutron(Backend):
    """ExecuTorch's backend for NXP's Neutron NPU."""

    name = "NeutronBackend"
    how_to_get_events = "for Neutron, export the model with --use_profiling"

    def recognises(self, events: Sequence[Event]) -> bool:
        numbers = {str(number) for number in range(len(events))}
        if {event.name for event in events} != numbers:
            return False
        return any(len(event.metadata) in (_KERNEL_ID_SIZE, _VERSION_SIZE) for event in events)

    def kernels(self, events: Sequence[Event], options: Options, warn: Warn) -> list[Kernel]:
        hertz = options.get(NPU_FREQUENCY.name) or _DEFAULT_HERTZ
        table = options.get(NEUTRON_KERNELS.name) or _installed_kernel_table()
        names = _kernel_names(_driver_version(events), table, warn)
        return [_kernel(event.metadata, names, 1 / hertz) for event in events]

    def shown_operators(self, operators: list[str]) -> list[str]:
        """Leaves out quantisation, unless nothing else would remain."""
        return [name for name in operators if "quantized_decomposed" not in name] or operators


BACKEND = Neutron()

"""The module's setting, and its options of `instrument report`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, frequency, whole_number
from instrument.formats.reader import ReadingOption

if TYPE_CHECKING:
    from instrument.modules.etdump.backends.neutron import KernelTable
    from instrument.modules.etdump.etrecord import ETRecords

RUNS = Setting(
    whole_number,
    "How many of each ExecuTorch method's first runs also go into an .etdump file; 0 writes none",
    default="10",
    cmake="INSTRUMENT_ETDUMP_RUNS",
    environment="INSTRUMENT_ETDUMP_RUNS",
)


class Unit(NamedTuple):
    """How the ticks of a clock are shown."""

    name: str  # a frame's unit, such as s or cycles
    tick: float  # the length of one tick, in that unit


NANOSECONDS = Unit("s", 1e-9)
_NAMED_UNITS = {
    "ns": NANOSECONDS,
    "us": Unit("s", 1e-6),
    "ms": Unit("s", 1e-3),
    "s": Unit("s", 1),
    "cycles": Unit("cycles", 1),
}


def _parse_unit(text: str) -> Unit:
    name = text.strip().lower()
    if name in _NAMED_UNITS:
        return _NAMED_UNITS[name]
    try:
        return Unit("s", 1 / frequency(text))
    except InstrumentError:
        fix = f"use {', '.join(_NAMED_UNITS)}, or a clock's rate such as 25MHz"
        raise InstrumentError(f"'{text}' is not a unit", fix) from None


def _read_etrecord(file: str) -> ETRecords:
    from instrument.modules.etdump.etrecord import read_etrecord

    return read_etrecord(file)


def _read_kernel_table(file: str) -> KernelTable:
    from instrument.modules.etdump.backends.neutron import read_kernel_table

    return read_kernel_table(file)


ETRECORD = ReadingOption(
    "etrecord", "FILE", "Map events to operators, modules and lines.", _read_etrecord, adds_up=True
)
TIME_UNIT = ReadingOption(
    "time_unit", "UNIT", "An ETDump's tick: ns (default), us, ms, s, cycles or a rate.", _parse_unit
)
DELEGATE_TIME_UNIT = ReadingOption(
    "delegate_time_unit",
    "UNIT",
    "The tick of a delegate's own events, as for --time-unit.",
    _parse_unit,
)
NPU_FREQUENCY = ReadingOption(
    "npu_frequency", "RATE", "Neutron's clock rate. Default: 324MHz.", frequency
)
NEUTRON_KERNELS = ReadingOption(
    "neutron_kernels", "FILE", "A saved table of Neutron's kernels.", _read_kernel_table
)
READING_OPTIONS = (ETRECORD, TIME_UNIT, DELEGATE_TIME_UNIT, NPU_FREQUENCY, NEUTRON_KERNELS)

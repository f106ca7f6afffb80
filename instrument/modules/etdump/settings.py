"""The options of `instrument report` for ExecuTorch's events."""

from typing import Any, NamedTuple

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, frequency, whole_number
from instrument.formats.reader import ReadingOption

RUNS = Setting(
    whole_number,
    "How many of each ExecuTorch method's first runs also go into an .etdump file; 0 writes none",
    "10",
    "INSTRUMENT_ETDUMP_RUNS",
    "INSTRUMENT_ETDUMP_RUNS",
)


class Unit(NamedTuple):
    name: str
    tick: float


NANOSECONDS = Unit("s", 1e-9)
_UNITS = {
    "ns": NANOSECONDS,
    "us": Unit("s", 1e-6),
    "ms": Unit("s", 1e-3),
    "s": Unit("s", 1),
    "cycles": Unit("cycles", 1),
}


def _unit(text: str) -> Unit:
    try:
        return _UNITS.get(text.strip().lower()) or Unit("s", 1 / frequency(text))
    except InstrumentError:
        raise InstrumentError(
            f"'{text}' is not a unit", f"use {', '.join(_UNITS)}, or a clock's rate such as 25MHz"
        ) from None


def _etrecord(name: str) -> Any:
    from instrument.modules.etdump.etrecord import read_etrecord

    return read_etrecord(name)


def _kernel_table(name: str) -> Any:
    from instrument.modules.etdump.backends.neutron import read_table

    return read_table(name)


OPTIONS = (
    ReadingOption(
        "etrecord", "FILE", "Map events to operators, modules and lines.", _etrecord, adds_up=True
    ),
    ReadingOption(
        "time_unit", "UNIT", "An ETDump's tick: ns (default), us, ms, s, cycles or a rate.", _unit
    ),
    ReadingOption("delegate_time_unit", "UNIT", "The same for delegates' own events.", _unit),
    ReadingOption("npu_frequency", "RATE", "Neutron's clock rate. Default: 324MHz.", frequency),
    ReadingOption("neutron_kernels", "FILE", "A saved table of Neutron's kernels.", _kernel_table),
)

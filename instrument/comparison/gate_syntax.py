"""Parses a gate, such as `calls:+5%`, `self:+20ms` or `allocated_bytes.total:+1MiB`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from instrument.base.errors import InstrumentError, unknown
from instrument.comparison.func_gates import FUNC_ONLY_METRICS
from instrument.comparison.model import CALLS, SELF, Gate, Quantity, quantities_by_name
from instrument.profile.model import Metric

# These names mean `self`, but only of the frames whose time has a certain unit.
_FRAME_UNITS = {"time": "s", "packets": "packets", "cycles": "cycles"}
_LIMIT = re.compile(r"\+?\s*(?P<number>\d+\.?\d*|\.\d+)\s*(?P<suffix>%|[num]?s|(?:[kmg]i)?b|)")
_DECIMAL_SIZE = re.compile(r"\d\s*[kmg]b?\s*$")


@dataclass(frozen=True)
class _Suffix:
    """A unit in which a limit may be written."""

    spelling: str
    unit: str  # of the quantities that it fits
    scale: float


_SUFFIXES = {
    "s": _Suffix("s", "s", 1),
    "ms": _Suffix("ms", "s", 1e-3),
    "us": _Suffix("us", "s", 1e-6),
    "ns": _Suffix("ns", "s", 1e-9),
    "b": _Suffix("B", "bytes", 1),
    "kib": _Suffix("KiB", "bytes", 2**10),
    "mib": _Suffix("MiB", "bytes", 2**20),
    "gib": _Suffix("GiB", "bytes", 2**30),
}


def _fits(suffix: _Suffix, quantity: Quantity, frame_unit: str | None) -> bool:
    if quantity.metric:
        return suffix.unit == quantity.metric.unit
    return suffix.unit == "s" and quantity != CALLS and frame_unit in (None, "s")


def parse_gate(text: str, metrics: Iterable[Metric] = ()) -> Gate:
    """Parses NAME:+LIMIT in any letter case. NAME is built in, or is of one of `metrics`."""
    name, _, limit = text.lower().partition(":")
    name = name.strip()
    quantities = {metric.name: Quantity("self", metric) for metric in FUNC_ONLY_METRICS}
    quantities |= quantities_by_name(metrics) | dict.fromkeys(_FRAME_UNITS, SELF)
    if name not in quantities:
        raise unknown("figure", name, quantities).with_prefix("in --fail-on, ")
    quantity = quantities[name]
    frame_unit = _FRAME_UNITS.get(name)

    match = _LIMIT.fullmatch(limit.strip())
    if not match and _DECIMAL_SIZE.search(limit):
        raise InstrumentError(
            f"the gate '{text}' has an unknown unit", "write a size in B, KiB, MiB or GiB"
        )
    if not match:
        raise InstrumentError(
            f"the gate '{text}' has no limit on growth", f"write it like {name}:+5%"
        )
    number = float(match["number"])
    start = f"{name}:+{match['number']}"
    if match["suffix"] == "%":
        return Gate(f"{start}%", quantity, frame_unit, number / 100, is_relative=True)
    if not match["suffix"]:
        return Gate(start, quantity, frame_unit, number, is_relative=False)

    suffix = _SUFFIXES[match["suffix"]]
    if not _fits(suffix, quantity, frame_unit):
        kind = "time" if suffix.unit == "s" else "size"
        raise InstrumentError(
            f"the gate '{text}' gives {name} as a {kind}", f"drop the '{suffix.spelling}'"
        )
    if quantity.metric is None:
        frame_unit = "s"  # a limit in seconds says nothing about cycles
    limit_in_unit = number * suffix.scale
    return Gate(start + suffix.spelling, quantity, frame_unit, limit_in_unit, is_relative=False)

"""Warns when a notable part of a profile's times cannot be trusted."""

from instrument.profile.heap import ALLOCATIONS
from instrument.profile.model import MEASURED, SAMPLED, Profile
from instrument.profile.names import short_name
from instrument.profile.totals import Row, whole_by_unit

_FEW_SAMPLES = 100
_NOTABLE_SHARE = 0.1  # of all time
# The default mode would have stopped timing a function with so many calls that are so short.
_MANY_CALLS = 10_000
_TINY_CALL_SECONDS = 1e-6


def _sampling_warnings(rows: list[Row]) -> list[str]:
    samples = 0
    time = 0.0
    for row in rows:
        if row.frame.timing == SAMPLED and row.frame.unit == "s":
            samples += row.samples
            time += row.self_time
    if not 0 < samples < _FEW_SAMPLES or time < _NOTABLE_SHARE * whole_by_unit(rows)["s"]:
        return []
    return [f"sampled times rest on under {_FEW_SAMPLES} samples; a longer run is more exact"]


def _is_tiny_and_timed(row: Row) -> bool:
    frame = row.frame
    if frame.kind != "function" or frame.clock != "wall" or frame.timing != MEASURED:
        return False
    calls = row.calls or 0
    return calls >= _MANY_CALLS and row.self_time < _TINY_CALL_SECONDS * calls


def _overhead_warnings(rows: list[Row]) -> list[str]:
    tiny = [row for row in rows if _is_tiny_and_timed(row)]
    time = sum(row.self_time for row in tiny)
    if not tiny or time <= _NOTABLE_SHARE * whole_by_unit(rows).get("s", 0):
        return []
    return [
        f"tiny functions such as {short_name(tiny[0].frame.name)} were timed at every call, so "
        "much of their time is the hooks'; go by their counts"
    ]


def modes_of(profile: Profile) -> list[str]:
    """Returns the modes that a profile's runs were recorded in, as far as they are known.

    Recording the heap counts too, because it can double the time of code that allocates.
    """
    modes = set()
    for thread in profile.threads:
        heap = " with --heap" if ALLOCATIONS in thread.metrics else ""
        modes |= {mode + heap for mode in thread.modes}
    return sorted(modes)


def _mode_warnings(profile: Profile) -> list[str]:
    modes = modes_of(profile)
    if len(modes) < 2:
        return []
    return [
        f"these times add up runs in different modes ({' and '.join(modes)}), whose hooks have "
        "different costs; report on each mode by itself"
    ]


def warnings_about_times(profile: Profile, rows: list[Row]) -> list[str]:
    """Returns warnings about too few samples, mixed modes, and times that are mostly overhead."""
    return _sampling_warnings(rows) + _mode_warnings(profile) + _overhead_warnings(rows)

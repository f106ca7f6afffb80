"""Adds up the calls that were counted by caller: see Thread.callers."""

from collections.abc import Container

from instrument.profile.model import CallsByCaller, Profile


def add_callers(into: CallsByCaller, callers: CallsByCaller) -> None:
    """Adds some counts to others."""
    for callee, counts in callers.items():
        sums = into.setdefault(callee, {})
        for caller, calls in counts.items():
            sums[caller] = sums.get(caller, 0) + calls


def callers_by_frame(profile: Profile) -> CallsByCaller:
    """Returns the counts of all threads."""
    sums: CallsByCaller = {}
    for thread in profile.threads:
        add_callers(sums, thread.callers)
    return sums


def callers_among(callers: CallsByCaller, frames: Container[str]) -> CallsByCaller:
    """Returns only the counts that name no other frames than the given ones."""
    kept = {}
    for callee, counts in callers.items():
        if callee in frames:
            kept[callee] = {key: calls for key, calls in counts.items() if not key or key in frames}
    return kept

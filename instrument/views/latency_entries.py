"""The JSON's entries for latencies, which readers/stored_latency.py reads."""

from dataclasses import asdict
from functools import cache
from typing import Any

from instrument.profile.latency import PERCENTILES, Latency, SlowCall, seconds_in
from instrument.profile.latency_totals import latencies_of
from instrument.profile.model import Profile, Thread

Entry = dict[str, Any]

_DIGITS = 4  # of a bucket's duration, which is enough to find the bucket again


def _slow_call_entry(call: SlowCall) -> Entry:
    parts = []
    for part in call.parts:
        entry: Entry = {"seconds": part.seconds, "state": part.state, "path": part.path}
        if part.wait:
            entry["wait"] = asdict(part.wait)
        parts.append(entry)
    when = {"seconds": call.seconds, "started": call.started, "tid": call.tid}
    return {**when, "callers": call.callers, "parts": parts}


def frame_latency_entries(latency: Latency) -> Entry:
    """Returns a frame's key `latency`, and `slowest_calls` if it has any."""
    figures = {f"p{percent}": latency.percentile(percent) for percent in PERCENTILES}
    entries: Entry = {"latency": {**figures, "max": latency.longest}}
    if latency.slowest:
        entries["slowest_calls"] = [_slow_call_entry(call) for call in latency.slowest]
    return entries


@cache
def _rounded_seconds_in(bucket: int) -> float:
    return float(f"{seconds_in(bucket):.{_DIGITS}g}")


def _histogram_entry(latency: Latency) -> Entry:
    counts = []
    for bucket, calls in sorted(latency.counts.items()):
        counts.append([_rounded_seconds_in(bucket), calls])
    entry: Entry = {"counts": counts, "max": latency.longest}
    if latency.slowest:
        entry["slowest_calls"] = [_slow_call_entry(call) for call in latency.slowest]
    if latency.is_watched:
        entry["watched"] = True
    if latency.unseen_ends:
        entry["unseen_ends"] = {"count": latency.unseen_ends, "seconds": latency.unseen_seconds}
    return entry


def thread_latency_entries(profile: Profile, thread: Thread) -> dict[str, Entry]:
    """Returns a thread's `latencies`."""
    latencies = latencies_of(profile, [thread])
    return {frame: _histogram_entry(latency) for frame, latency in latencies.items()}

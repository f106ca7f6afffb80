"""Reads a thread's latencies back from a JSON report: see views/latency_entries.py."""

from collections.abc import Mapping
from typing import Any

from instrument.profile.latency import STATES, Latency, Part, SlowCall, add_latencies, bucket_of
from instrument.readers.json_values import integer, number, text, typed
from instrument.readers.stored_waits import read_wait

Entry = dict[str, Any]


def _part(entry: Entry, frame_ids: Mapping[str, str]) -> Part:
    state = text(entry["state"])
    if state not in STATES:
        raise TypeError(f"{state!r} is no state")
    path = tuple(frame_ids[stored_id] for stored_id in entry["path"])
    wait = read_wait(entry["wait"]) if entry.get("wait") else None
    return Part(number(entry["seconds"]), state, path, wait)


def _slow_call(entry: Entry, frame_ids: Mapping[str, str]) -> SlowCall:
    return SlowCall(
        seconds=number(entry["seconds"]),
        started=number(entry["started"]),
        tid=integer(entry["tid"]),
        callers=tuple(frame_ids[stored_id] for stored_id in entry["callers"]),
        parts=tuple(_part(part, frame_ids) for part in entry["parts"]),
    )


def _latency(entry: Entry, frame_ids: Mapping[str, str]) -> Latency:
    counts: dict[int, int] = {}
    for seconds, calls in entry["counts"]:
        bucket = bucket_of(number(seconds))
        counts[bucket] = counts.get(bucket, 0) + integer(calls)
    if not counts or min(counts.values()) <= 0:
        raise ValueError("a histogram has a bucket without calls")
    unseen = entry.get("unseen_ends", {"count": 0, "seconds": 0.0})
    return Latency(
        counts,
        longest=number(entry["max"]),
        slowest=tuple(_slow_call(call, frame_ids) for call in entry.get("slowest_calls", ())),
        is_watched=typed(entry.get("watched", False), bool),
        unseen_ends=integer(unseen["count"]),
        unseen_seconds=number(unseen["seconds"]),
    )


def has_watched_frames(stored: Mapping[str, Entry]) -> bool:
    """Says whether any of a thread's latencies is of a frame that was named to --watch."""
    return any("watched" in entry for entry in stored.values())


def read_latencies(stored: Mapping[str, Entry], frame_ids: Mapping[str, str]) -> dict[str, Latency]:
    """Returns a thread's latencies. `frame_ids` maps the file's ids to the profile's."""
    latencies: dict[str, Latency] = {}
    for stored_id, entry in stored.items():
        add_latencies(latencies, {frame_ids[stored_id]: _latency(entry, frame_ids)})
    return latencies

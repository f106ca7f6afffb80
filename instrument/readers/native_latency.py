"""Turns one thread's recorded histograms and slow calls into latencies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from instrument.formats.latency_records import (
    ActivityKind,
    LatencyRow,
    RawPart,
    RawSlowCall,
    latency_rows,
    listed_calls,
    slow_calls,
    wait_place,
)
from instrument.formats.recording import WATCHED, RawThread, Recording
from instrument.profile.latency import (
    ASLEEP,
    BUCKET_ERROR,
    ON_CPU,
    PREEMPTED,
    SAMPLED_ON_CPU,
    SLOWEST_CALLS,
    Latency,
    Part,
    SlowCall,
    add_latencies,
    bucket_of,
)
from instrument.profile.model import MEASURED, Frame, Node
from instrument.profile.waits import Wait
from instrument.readers.native_calls import CallNamer
from instrument.readers.native_nodes import ROOT

_STATES: dict[int, str] = {
    ActivityKind.CPU: ON_CPU,
    ActivityKind.SAMPLE: SAMPLED_ON_CPU,
    ActivityKind.BLOCKED: ASLEEP,
    ActivityKind.RUNNABLE: PREEMPTED,
}


def _has_latency(frame: Frame) -> bool:
    """A frame that was not timed throughout has only its first calls in the file.

    In older recordings, a parallel loop's durations mix the whole loop with its iterations.
    """
    return frame.timing == MEASURED and not frame.is_parallel


class LatencyReader:
    """Reads the latencies of one thread. `frames` and `nodes` are by their numbers in the file."""

    def __init__(
        self,
        recording: Recording,
        frames: Mapping[int, Frame],
        namer: CallNamer,
        thread: RawThread,
        nodes: Mapping[int, Node],
    ) -> None:
        self._recording = recording
        self._frames = frames
        self._namer = namer
        self._thread = thread
        self._nodes = nodes
        self._tick = tick = recording.header.tick_ns_q32 / 2**32 / 1e9
        self._bucket_of = cache(lambda ticks: bucket_of(ticks * tick))
        self._paths: dict[int, tuple[str, ...]] = {}

    def _path_to(self, target: int) -> tuple[str, ...]:
        if target not in self._paths:
            path = []
            number = target
            while number != ROOT:
                if number in self._nodes and self._nodes[number].frame:
                    path.append(self._nodes[number].frame)
                number = self._thread.parent_of(number)
            self._paths[target] = tuple(reversed(path))
        return self._paths[target]

    def _place_of(self, part: RawPart, frame: str) -> tuple[tuple[str, ...], Wait | None]:
        """Returns a part's path beneath a call of `frame`, and its wait."""
        node, wait = part.node, None
        if part.kind == ActivityKind.BLOCKED:
            node, wait = self._namer.describe(self._thread, wait_place(node, part.call, part.lock))
            wait = replace(wait, line=None)
        path = self._path_to(node)
        if frame not in path:  # What a tail call leads to is charged to the caller's caller.
            return (), wait
        return path[path.index(frame) + 1 :], wait

    def _parts_of(self, call: RawSlowCall, frame: str) -> tuple[Part, ...]:
        """Samples stand for no more than the time that was not measured."""
        sampled = sum(part.ticks for part in call.parts if part.kind == ActivityKind.SAMPLE)
        measured = sum(part.ticks for part in call.parts) - sampled
        seconds: dict[Part, float] = defaultdict(float)
        for part in call.parts:
            ticks: float = part.ticks
            if part.kind == ActivityKind.SAMPLE:
                ticks *= min((call.ticks - measured) / sampled, 1)
            if part.kind in _STATES and ticks > 0:
                key = Part(0, _STATES[part.kind], *self._place_of(part, frame))
                seconds[key] += ticks * self._tick
        parts = [replace(key, seconds=value) for key, value in seconds.items()]
        return tuple(sorted(parts, key=lambda part: -part.seconds))

    def _slow_calls(self) -> dict[str, list[SlowCall]]:
        """The file has more of them than are shown, for the sake of windows."""
        header = self._recording.header
        by_frame: dict[str, list[SlowCall]] = defaultdict(list)
        for raw in sorted(slow_calls(self._thread), key=lambda call: -call.ticks):
            if raw.node not in self._nodes or raw.node == ROOT:
                continue
            frame = self._nodes[raw.node].frame
            if len(by_frame[frame]) == SLOWEST_CALLS:
                continue
            started = header.started_ns / 1e9 + (raw.started_at - header.first_tick) * self._tick
            callers = self._path_to(raw.node)[:-1]
            parts = self._parts_of(raw, frame)
            by_frame[frame].append(
                SlowCall(raw.ticks * self._tick, started, raw.tid, callers, parts)
            )
        return by_frame

    def _latency_of(self, number: int, calls: Sequence[int], rows: Sequence[LatencyRow]) -> Latency:
        """Adds up one frame's listed calls, which are in ticks, and the rows of its histogram."""
        counts: dict[int, int] = {}
        for ticks in calls:
            bucket = self._bucket_of(ticks)
            counts[bucket] = counts.get(bucket, 0) + 1
        longest = max(calls, default=0)
        unseen_ends = 0
        for row in rows:
            longest = max(longest, row.longest)
            unseen_ends += row.unseen_ends
            for column, count in enumerate(row.counts):
                if count:
                    bucket = self._bucket_of(row.middle_of(column))
                    counts[bucket] = counts.get(bucket, 0) + count
        is_watched = bool(self._recording.frames[number].flags & WATCHED)
        unseen_seconds = unseen_ends * (self._recording.header.sample_period / 1e9)
        return Latency(counts, longest * self._tick, (), is_watched, unseen_ends, unseen_seconds)

    def read(self) -> dict[str, Latency]:
        """Returns the latencies by frame id."""
        listed: dict[int, list[int]] = defaultdict(list)
        for number, ticks in listed_calls(self._thread):
            listed[number].append(ticks)
        rows: dict[int, list[LatencyRow]] = defaultdict(list)
        for row in latency_rows(self._thread):
            if any(row.counts):
                rows[row.frame].append(row)

        latencies: dict[str, Latency] = {}
        for number in dict.fromkeys([*listed, *rows]):
            frame = self._frames.get(number)
            if frame is None or not _has_latency(frame):
                continue
            latency = self._latency_of(number, listed.get(number, ()), rows.get(number, ()))
            add_latencies(latencies, {frame.id: latency})
        for frame_id, calls in self._slow_calls().items():
            if frame_id in latencies:
                latency = latencies[frame_id]
                # The histogram of a window knows its longest call only to within a bucket.
                if calls[0].seconds * BUCKET_ERROR >= latency.longest:
                    latency = replace(latency, longest=calls[0].seconds)
                latencies[frame_id] = latency.with_slowest(calls)
        return latencies

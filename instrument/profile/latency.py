"""How long the single calls of a frame took: a histogram, and the slowest calls with their causes.

Histograms have the same buckets in every profile, so they can be added.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache

from instrument.profile.waits import Wait

SLOWEST_CALLS = 5  # that are kept of each frame
PERCENTILES = (50, 90, 99)
BUCKET_ERROR = 1.05  # the most that a duration in a histogram is off, as a factor

# What a thread was doing in a part of a call. The first three are the names of metrics.
ON_CPU = "cpu"
ASLEEP = "blocked"
PREEMPTED = "runnable"
SAMPLED_ON_CPU = "sampled"  # on a processor too, but the time is an estimate from samples
STATES = (ON_CPU, ASLEEP, PREEMPTED, SAMPLED_ON_CPU)

# These are finer than the runtime's buckets, which are in clock ticks, so they add little error.
_BUCKETS_PER_DOUBLING = 64
_NANOSECOND = 1e-9
# A histogram says nothing once this many calls, and this share of its time, have no known end.
_FEWEST_UNSEEN_ENDS = 3
_LARGEST_UNSEEN_SHARE = 0.1


def bucket_of(seconds: float) -> int:
    """Returns the number of the bucket that a duration falls into."""
    return round(_BUCKETS_PER_DOUBLING * math.log2(max(seconds / _NANOSECOND, 1)))


@cache
def seconds_in(bucket: int) -> float:
    """Returns the duration that a bucket stands for."""
    return _NANOSECOND * math.pow(2, bucket / _BUCKETS_PER_DOUBLING)


@dataclass(frozen=True)
class Part:
    """Some of the time of one call."""

    seconds: float
    state: str  # one of STATES
    path: tuple[str, ...]  # the ids of the frames beneath the call's own, outermost first
    wait: Wait | None = None  # if it was blocked


@dataclass(frozen=True)
class SlowCall:
    """One call, and where its time went."""

    seconds: float
    started: float  # in seconds since 1970
    tid: int
    callers: tuple[str, ...]  # frame ids, outermost first
    parts: tuple[Part, ...]  # the largest, largest first


def slowest_of(calls: Iterable[SlowCall]) -> tuple[SlowCall, ...]:
    """Returns the calls that are worth keeping, slowest first."""
    return tuple(sorted(calls, key=lambda call: -call.seconds)[:SLOWEST_CALLS])


@dataclass(slots=True)
class Latency:
    """The durations of a frame's calls that have ended.

    Never change one. The class is not frozen only because frozen ones are slow to create.
    """

    counts: Mapping[int, int]  # by bucket. None is 0, and there is at least one
    longest: float
    slowest: tuple[SlowCall, ...] = ()
    is_watched: bool = False  # it was named to --watch
    # Calls that ended in a tail call to untimed code, and the time that may be missing from them.
    unseen_ends: int = 0
    unseen_seconds: float = 0.0

    @property
    def calls(self) -> int:
        """The number of calls."""
        return sum(self.counts.values())

    @property
    def seconds(self) -> float:
        """The sum of all durations, to within a few percent."""
        return sum(seconds_in(bucket) * calls for bucket, calls in self.counts.items())

    @property
    def is_reliable(self) -> bool:
        """Whether the ends of enough calls were seen for the percentiles to be right."""
        if self.unseen_ends < _FEWEST_UNSEEN_ENDS:
            return True
        return self.unseen_seconds <= _LARGEST_UNSEEN_SHARE * self.seconds

    def _duration_after(self, slower: int) -> float:
        """Returns the duration of the call that comes after so many slower ones, or else 0."""
        for bucket in sorted(self.counts, reverse=True):
            slower -= self.counts[bucket]
            if slower < 0:
                return min(seconds_in(bucket), self.longest)
        return 0

    def percentile(self, percent: int) -> float:
        """Returns the shortest duration that at least `percent` in 100 calls did not exceed."""
        slower = self.calls * (100 - percent) // 100
        return self._duration_after(slower) if slower else self.longest

    def with_slowest(self, calls: Iterable[SlowCall]) -> Latency:
        """Returns this latency with the slowest of these calls.

        The runtime may have had no room for some of a window's slowest. The histogram shows that,
        and quicker calls are then not listed in their place.
        """
        slowest = slowest_of(calls)
        if not slowest:
            return self
        last_listed = self._duration_after(SLOWEST_CALLS - 1)
        slowest = tuple(call for call in slowest if call.seconds * BUCKET_ERROR >= last_listed)
        return replace(self, slowest=slowest)

    def plus(self, other: Latency) -> Latency:
        """Returns the latency of both sets of calls together."""
        counts = dict(self.counts)
        for bucket, calls in other.counts.items():
            counts[bucket] = counts.get(bucket, 0) + calls
        both = Latency(
            counts,
            max(self.longest, other.longest),
            is_watched=self.is_watched or other.is_watched,
            unseen_ends=self.unseen_ends + other.unseen_ends,
            unseen_seconds=self.unseen_seconds + other.unseen_seconds,
        )
        return both.with_slowest(self.slowest + other.slowest)


def add_latencies(into: dict[str, Latency], more: Mapping[str, Latency]) -> None:
    """Adds latencies to others, frame by frame."""
    for frame, latency in more.items():
        into[frame] = into[frame].plus(latency) if frame in into else latency

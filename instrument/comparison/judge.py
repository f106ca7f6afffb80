"""Estimates each figure's change in one job, and how far noise could account for it.

Every view and every gate goes by these estimates. docs/reference/statistics.md states the method.
Counts are judged here, and times in times.py.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from instrument.comparison.evidence import FALSE_ALARM_RATE, Estimate, sum_of_squares
from instrument.comparison.model import CALLS, SELF, PairedJob, Quantity
from instrument.comparison.noise import JITTER_SECONDS
from instrument.comparison.repeats import Sides
from instrument.comparison.times import Times
from instrument.profile.heap import LIVE_BLOCKS, LIVE_BYTES
from instrument.profile.metrics import runs_on_cpu
from instrument.profile.model import CPU, WAITING, Frame

_SMALLEST_SHARE = 1e-4  # of the job's chance of a false alarm, that one frame gets


def _count_estimate(before: Sequence[float], after: Sequence[float], chance: float) -> Estimate:
    """Judges counts against their spread, which is none if they are exact."""
    change = fmean(after) - fmean(before)
    if min(before) == max(before) and min(after) == max(after):
        return Estimate(after[0] - before[0], before[0])
    degrees = len(before) + len(after) - 2
    variance = (sum_of_squares(before) + sum_of_squares(after)) / degrees
    spread = 1 / len(before) + 1 / len(after)
    return Estimate(change, fmean(before), variance * spread, 0, degrees, 2 / spread, chance)


def _counts_are_unknown(sides: Sides, is_same_build: bool) -> bool:
    if sides.degrees or not any(run.has_threads for run in sides.runs):
        return False
    return is_same_build or any(run.threads_interact for run in sides.runs)


class Judge:
    """Judges the figures of one job. `chance` is the job's part of FALSE_ALARM_RATE."""

    def __init__(self, job: PairedJob, sides: Sides, chance: float) -> None:
        self._sides = sides
        # They are sorted, so that sums have the same rounding errors every time.
        self._frames = dict(sorted((job.before.frames | job.after.frames).items()))
        self._chance = chance
        self._times = Times(sides, self._frames)
        # A board or a DSP runs nothing else, so its times are as steady as its counts.
        self._is_bare_metal = all(each.run for each in (*job.before.threads, *job.after.threads))
        self._sums: dict[tuple[Quantity, str], float] = {}  # of all frames' sizes, by unit
        self._estimates: dict[tuple[str, Quantity], Estimate] = {}
        self._has_different_modes = bool(job.different_modes())
        self.is_same_build = job.is_same_build()
        self.has_repeats = bool(sides.degrees)
        # The counts may depend on the scheduler, and there are no repeats to show whether they do.
        self.counts_are_unknown = not self._is_bare_metal and _counts_are_unknown(
            sides, self.is_same_build
        )

    @property
    def drift(self) -> float:
        """How much more time the machine took for the same work after, as a fraction."""
        return 0 if self._is_bare_metal else math.expm1(self._times.drift.correction().shift)

    def _is_noisy(self, unit: str) -> bool:
        return unit == "s" and not self._is_bare_metal

    def can_compare(self, unit: str) -> bool:
        """Says whether figures in this unit mean the same on both sides."""
        return unit != "s" or not self._has_different_modes

    def can_tell(self, unit: str, amount: float) -> bool:
        """Says whether so much of a figure, over all the runs of a side, could show a change."""
        return not self._is_noisy(unit) or amount > JITTER_SECONDS

    def _size(self, frame: Frame, quantity: Quantity) -> float:
        return max(map(fmean, self._sides.values(frame, quantity)))

    def _chance_for(self, frame: Frame, quantity: Quantity) -> float:
        """Divides the job's chance of a false alarm among its frames, by their sizes."""
        key = quantity, frame.unit
        if key not in self._sums:
            self._sums[key] = 0
            for other in self._frames.values():
                if other.unit == frame.unit and other.id != WAITING.id:
                    self._sums[key] += self._size(other, quantity)
        share = self._size(frame, quantity) / self._sums[key] if self._sums[key] > 0 else 1
        return self._chance * min(max(share, _SMALLEST_SHARE), 1)

    def _estimate(self, frame: Frame, quantity: Quantity) -> Estimate:
        chance = self._chance_for(frame, quantity)
        unit = quantity.metric.unit if quantity.metric else frame.unit
        if quantity != CALLS and self._is_noisy(unit):
            return self._times.estimate(frame, quantity, chance)
        before, after = self._sides.values(frame, quantity)
        estimate = _count_estimate(before, after, chance)
        if quantity.metric in (LIVE_BYTES, LIVE_BLOCKS) and not any(before):
            return estimate  # A new leak is one, whichever timing of threads brought it out.
        if estimate.change and self.counts_are_unknown and frame.clock != "device":
            return Estimate(estimate.change, estimate.before, degrees=0)
        return estimate

    def estimate(self, frame: Frame, quantity: Quantity) -> Estimate:
        """Returns how much one figure of a frame grew. Both sides must have the figure."""
        if quantity == Quantity("self", CPU) and runs_on_cpu(frame):
            quantity = SELF
        if (frame.id, quantity) not in self._estimates:
            self._estimates[frame.id, quantity] = self._estimate(frame, quantity)
        return self._estimates[frame.id, quantity]

    def estimate_of_sum(self, frames: Mapping[str, Frame], has_controls: bool) -> Estimate:
        """Returns how much the self times of some frames of one unit grew: see Times."""
        if all(self._is_noisy(frame.unit) for frame in frames.values()):
            return self._times.estimate_of_sum(frames, has_controls)
        before, after = self._sides.sums(frames)
        return _count_estimate(before, after, FALSE_ALARM_RATE)

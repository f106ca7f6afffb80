"""Sums a comparison up: did the time change, and what caused each frame's change?"""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import Enum

from instrument.comparison.evidence import Estimate
from instrument.comparison.model import CALLS, SELF, Change, Comparison, Status
from instrument.profile.model import WAITING, Frame, Job

_SMALLEST_CHANGE = 0.001  # of the whole. A noisy time that changed by less is not worth a verdict
_SMALLEST_IN_ONE_RUN = 0.01  # A single stall of the machine can put this much into one frame.


class Outcome(Enum):
    """What became of the whole time. The values are the words in reports."""

    FASTER = "faster"
    SLOWER = "slower"
    UNCHANGED = "no measurable change"


@dataclass(frozen=True)
class Verdict:
    """The change of all jobs' time in one unit."""

    outcome: Outcome
    unit: str
    before: float
    estimate: Estimate  # of the change
    left_out: float = 0  # the change of the frames that may be noise, if the estimate lacks it

    @property
    def relative(self) -> float | None:
        """The change as a fraction of the time before, unless that was zero."""
        return self.estimate.change / self.before if self.before else None


def _sum_of(estimates: list[Estimate]) -> Estimate:
    """Their systematic errors have one cause, the machine, so those add up as deviations."""
    return Estimate(
        change=sum(each.change for each in estimates),
        before=sum(each.before for each in estimates),
        random=sum(each.random for each in estimates),
        systematic=sum(math.sqrt(each.systematic) for each in estimates) ** 2,
        degrees=min((each.degrees for each in estimates), default=math.inf),
        repeats=min((each.repeats for each in estimates), default=1),
    )


def _is_cause(change: Change) -> bool:
    return change.has_really_changed(SELF) or change.has_really_changed(CALLS)


def _verdict_in(comparison: Comparison, unit: str, changes: list[Change]) -> Verdict:
    """The frames that are known to have changed are measured against the others, which is precise.

    The others together can be measured only against what is known about the machine.
    """
    groups: dict[tuple[Job, bool], dict[str, Frame]] = defaultdict(dict)
    for change in changes:
        groups[change.job, _is_cause(change)][change.frame.id] = change.frame
    of_causes: list[Estimate] = []
    of_others: list[Estimate] = []
    for (job, are_causes), frames in groups.items():
        estimate = comparison.judges[job].estimate_of_sum(frames, has_controls=are_causes)
        (of_causes if are_causes else of_others).append(estimate)
    causes, others = _sum_of(of_causes), _sum_of(of_others)
    whole = _sum_of([*of_causes, *of_others])

    estimate = causes if causes.is_real and not others.is_real else whole
    smallest = _SMALLEST_CHANGE if estimate.repeats > 1 else _SMALLEST_IN_ONE_RUN
    is_large = estimate.is_exact or abs(estimate.change) >= smallest * whole.before
    if not estimate.is_real or not is_large:
        return Verdict(Outcome.UNCHANGED, unit, whole.before, whole)
    outcome = Outcome.SLOWER if estimate.change > 0 else Outcome.FASTER
    return Verdict(outcome, unit, whole.before, estimate, whole.change - estimate.change)


def verdicts(comparison: Comparison) -> list[Verdict]:
    """Returns a verdict for each unit of time, seconds first.

    There is none for seconds if the sides were recorded in different modes.
    """
    by_unit: dict[str, list[Change]] = defaultdict(list)
    for change in comparison.all_changes:
        if change.frame.id != WAITING.id:
            by_unit[change.frame.unit].append(change)
    if comparison.different_modes():
        by_unit.pop("s", None)
    units = sorted(by_unit, key=lambda unit: unit != "s")
    return [_verdict_in(comparison, unit, by_unit[unit]) for unit in units]


def cause_of(change: Change) -> str:
    """Says why a frame's self time changed. It is empty if neither that nor its calls did."""
    if change.status is not Status.KEPT or not _is_cause(change):
        return ""
    time = change.estimate(SELF)
    if not change.has(CALLS):
        if not time.is_real:
            return ""
        return "takes more time" if time.change > 0 else "takes less time"
    calls = change.estimate(CALLS)
    causes = []
    if calls.is_real:
        causes.append("called more often" if calls.change > 0 else "called less often")
    # What is left after the change in calls, even one that may be noise, is in each call.
    growth = calls.change / calls.before if calls.before else 0
    rest = time.change - growth * time.before
    if change.is_comparable(SELF) and abs(rest) > time.margin:
        causes.append("each call costs more" if rest > 0 else "each call costs less")
    if not causes and time.is_real:
        causes.append("called more often" if time.change > 0 else "called less often")
    return ", and ".join(causes)

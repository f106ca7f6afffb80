"""The result of comparing two profiles, which are called the sides "before" and "after".

A Comparison has one Change for each frame in each job that both sides ran. A job may have been
run several times, and those runs are its repeats.
"""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from instrument.comparison.evidence import Estimate
from instrument.profile.accuracy import modes_of
from instrument.profile.metrics import runs_on_cpu
from instrument.profile.model import BLOCKED, CPU, RUNNABLE, Frame, Job, Metric, Profile, Thread

if TYPE_CHECKING:
    from instrument.comparison.funcs import FuncChange, PipelineChange
    from instrument.comparison.judge import Judge


class Quantity(NamedTuple):
    """Something that is compared for each frame: its calls, or its self or total of anything."""

    part: str  # "calls", "self" or "total"
    metric: Metric | None = None  # None for calls and for time

    @property
    def name(self) -> str:
        """What users write for it after --sort and --fail-on."""
        if self.metric is None:
            return self.part
        if self.part == "self":
            return self.metric.name
        return f"{self.metric.name}.{self.part}"


CALLS = Quantity("calls")
SELF = Quantity("self")
TOTAL = Quantity("total")
BUILT_IN_QUANTITIES = (CALLS, SELF, TOTAL)


def quantities_by_name(metrics: Iterable[Metric]) -> dict[str, Quantity]:
    """Returns the built-in quantities, and then the self and the total of each metric."""
    quantities = list(BUILT_IN_QUANTITIES)
    for metric in metrics:
        quantities += [Quantity("self", metric), Quantity("total", metric)]
    return {quantity.name: quantity for quantity in quantities}


@dataclass(frozen=True)
class Figure:
    """One quantity of one frame, with a value for each repeat of the job."""

    values: tuple[float, ...]

    @property
    def median(self) -> float:
        """The value that reports show."""
        if len(self.values) == 1:
            return self.values[0]
        return statistics.median(self.values)


@dataclass(frozen=True)
class Side:
    """One frame's figures in one job, either before or after."""

    # Code without hooks has no calls. A metric is there if the frame has it on either side.
    figures: dict[Quantity, Figure]
    whole: float  # the job's time in the frame's unit, without time off the processor
    metric_wholes: dict[Metric, float]  # the job's sum of each metric
    is_present: bool

    def whole_of(self, quantity: Quantity) -> float:
        """Returns the job's sum of the time or the metric that a quantity is about."""
        if quantity.metric is None:
            return self.whole
        return self.metric_wholes.get(quantity.metric, 0)


class Status(Enum):
    """Which sides have a frame. The values are the words in reports."""

    KEPT = "kept"
    NEW = "new"
    VANISHED = "vanished"


@dataclass(frozen=True)
class Gate:
    """A limit on how much a quantity may grow in any frame. `--fail-on` gives one."""

    text: str  # in its usual spelling, such as "calls:+5%"
    quantity: Quantity
    frame_unit: str | None  # if given, it is only for frames whose time has this unit
    limit: float
    is_relative: bool  # the limit is a fraction of the value before


@dataclass
class Change:
    """One frame in one job, before and after."""

    job: Job
    frame: Frame
    before: Side
    after: Side
    judge: Judge = field(repr=False)
    is_inlining: bool = False  # it came or went because the compiler inlined differently
    # All the frames between which inlining has moved code, if this is one of them.
    inlining_group: list[Change] = field(default_factory=list, repr=False, compare=False)
    broken_gates: list[Gate] = field(default_factory=list)
    is_accepted: bool = False  # --accept lets it break gates

    @property
    def status(self) -> Status:
        """Whether the frame is on both sides."""
        if not self.after.is_present:
            return Status.VANISHED
        if not self.before.is_present:
            return Status.NEW
        return Status.KEPT

    @property
    def fails(self) -> bool:
        """Whether it makes the comparison fail."""
        return bool(self.broken_gates) and not self.is_accepted

    @property
    def is_on_cpu(self) -> bool:
        """Whether its self time is known to be CPU time."""
        return CPU in self.after.metric_wholes and runs_on_cpu(self.frame)

    def has(self, quantity: Quantity) -> bool:
        """Says whether both sides have a figure for a quantity."""
        return quantity in self.before.figures and quantity in self.after.figures

    def unit_of(self, quantity: Quantity) -> str:
        """Returns the unit of a quantity for this frame."""
        if quantity.metric:
            return quantity.metric.unit
        if quantity == CALLS:
            return "count"
        return self.frame.unit

    def delta(self, quantity: Quantity) -> float:
        """Returns how much the median grew, or 0 if a side has no figure."""
        if not self.has(quantity):
            return 0
        return self.after.figures[quantity].median - self.before.figures[quantity].median

    def estimate(self, quantity: Quantity) -> Estimate:
        """Returns how much a figure grew once the machine's drift is taken off, and how surely."""
        if not self.has(quantity):
            return Estimate(0, 0)
        return self.judge.estimate(self.frame, quantity)

    def is_comparable(self, quantity: Quantity) -> bool:
        """Says whether both sides measured a quantity in the same way."""
        return self.judge.can_compare(self.unit_of(quantity))

    def is_worth_judging(self, quantity: Quantity) -> bool:
        """Says whether a figure differs at all, and is not too short a time to tell from noise."""
        if not self.has(quantity) or not self.is_comparable(quantity):
            return False
        before, after = self.before.figures[quantity].values, self.after.figures[quantity].values
        if before == after:
            return False
        return self.judge.can_tell(self.unit_of(quantity), max(sum(before), sum(after)))

    def has_really_changed(self, quantity: Quantity) -> bool:
        """Says whether a figure changed by more than noise."""
        return self.is_worth_judging(quantity) and self.estimate(quantity).is_real

    def is_doubtful(self, quantity: Quantity) -> bool:
        """Says whether a figure's change may be noise, but is larger than noise mostly is."""
        return self.is_worth_judging(quantity) and self.estimate(quantity).is_doubtful

    def share_of_whole(self, quantity: Quantity) -> float | None:
        """Returns the growth as a fraction of the whole job before, unless that was zero."""
        whole = self.before.whole_of(quantity)
        if quantity == TOTAL and self.is_on_cpu:  # A total has the time off the processor too.
            whole += sum(self.before.metric_wholes.get(each, 0) for each in (BLOCKED, RUNNABLE))
        if not whole:
            return None
        return self.delta(quantity) / whole


@dataclass(frozen=True)
class PairedJob:
    """The threads of a job that both sides ran."""

    before: Profile
    after: Profile

    def metrics(self) -> list[Metric]:
        """Returns the metrics that can be compared, because both sides recorded them."""
        before = self.before.metrics().values()
        return [metric for metric in self.after.metrics().values() if metric in before]

    def is_same_build(self) -> bool:
        """Says whether both sides are known to have run the same binaries."""
        builds = []
        for side in (self.before, self.after):
            builds.append({key for thread in side.threads for _, key in thread.binaries})
        return builds[0] == builds[1] and bool(builds[0]) and "" not in builds[0]

    def different_modes(self) -> str:
        """Names the sides' modes if they differ, and otherwise is empty.

        Each mode's hooks have their own cost, which would pass for a change in the program.
        """
        before, after = (" and ".join(modes_of(side)) for side in (self.before, self.after))
        if before and after and before != after:
            return f"different modes ({before} before, {after} after)"
        return ""

    def sides_without(self, metric: Metric) -> list[str]:
        """Returns which of "before" and "after" did not record a metric."""
        sides = []
        if metric not in self.before.metrics().values():
            sides.append("before")
        if metric not in self.after.metrics().values():
            sides.append("after")
        return sides


@dataclass
class Comparison:
    """All that `instrument diff` shows. gates.apply_gates() fills in the gates and failures."""

    before: Profile  # a frame has the same id on both sides: see matching.py
    after: Profile
    all_changes: list[Change] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)  # those to show and to gate
    pipelines: list[PipelineChange] = field(default_factory=list)  # over all jobs together
    judges: dict[Job, Judge] = field(default_factory=dict)
    jobs: dict[Job, PairedJob] = field(default_factory=dict)
    missing: dict[Job, str] = field(default_factory=dict)  # with the side that lacks the job
    warnings: list[str] = field(default_factory=list)
    gates: list[Gate] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # those that are not about one frame

    @property
    def failed(self) -> list[Change]:
        """The changes that break a gate and are not accepted."""
        return [change for change in self.changes if change.fails]

    @property
    def failed_funcs(self) -> list[FuncChange]:
        """The Funcs that break a gate and are not accepted."""
        failed = []
        for pipeline in self.pipelines:
            failed += [change for change in pipeline.funcs if change.fails]
        return failed

    @property
    def passes(self) -> bool:
        """Whether nothing fails."""
        return not self.failures and not self.failed and not self.failed_funcs

    def different_modes(self) -> str:
        """Names the modes of a job whose sides were recorded in different ones, or is empty."""
        for job in self.jobs.values():
            if modes := job.different_modes():
                return modes
        return ""

    def recorded_metrics(self) -> dict[str, Metric]:
        """Returns the metrics that either side recorded, by name."""
        return self.before.metrics() | self.after.metrics()

    def compared_metrics(self) -> list[Metric]:
        """Returns the metrics that both sides recorded in at least one job."""
        found: list[Metric] = []
        for job in self.jobs.values():
            found += [metric for metric in job.metrics() if metric not in found]
        return found


def repeat_count(threads: Iterable[Thread]) -> int:
    """Returns how many runs of a job some threads come from, which is at least one."""
    names: set[str] = set()
    for thread in threads:
        names |= thread.repeats
    return len(names) or 1

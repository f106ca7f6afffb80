"""The result of comparing two profiles, which are called the sides "before" and "after".

A Comparison has one Change for each frame in each job that both sides ran. A job may have been
run several times, and those runs are its repeats.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from instrument.profile.model import Frame, Job, Metric, Profile, Thread

_OUTLIER_DIVISOR = 8  # this part of the repeats, at either end, is outside the usual range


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

    @property
    def usual_lowest(self) -> float:
        """The lowest value, once the lowest eighth is left out."""
        return sorted(self.values)[len(self.values) // _OUTLIER_DIVISOR]

    @property
    def usual_highest(self) -> float:
        """The highest value, once the highest eighth is left out."""
        return sorted(self.values, reverse=True)[len(self.values) // _OUTLIER_DIVISOR]


@dataclass(frozen=True)
class Side:
    """One frame's figures in one job, either before or after."""

    # Code without hooks has no calls. A metric is there if the frame has it on either side.
    figures: dict[Quantity, Figure]
    samples: float  # in one repeat
    whole: float  # the job's time in the frame's unit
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
    is_inlining: bool = False  # it came or went because the compiler inlined differently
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

    def share_of_whole(self, quantity: Quantity) -> float | None:
        """Returns the growth as a fraction of the whole job before, unless that was zero."""
        whole = self.before.whole_of(quantity)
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
    changes: list[Change] = field(default_factory=list)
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
    def passes(self) -> bool:
        """Whether nothing fails."""
        return not self.failures and not self.failed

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

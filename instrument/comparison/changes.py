"""The figures of each frame before and after, for each job that both sides ran."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from instrument.comparison.inlining import inlining_notes
from instrument.comparison.matching import matched
from instrument.profile.merge import merged_tree
from instrument.profile.model import Frame, Job, Profile, Thread
from instrument.profile.totals import doubts_about_times, flat_rows, whole_by_unit

METRICS = ("calls", "self", "total")


@dataclass(frozen=True)
class Figure:
    """One value for each repeat of a job."""

    values: tuple[float, ...]

    @property
    def middle(self) -> float:
        return self.values[0] if len(self.values) == 1 else median(self.values)

    @property
    def usual(self) -> tuple[float, float]:
        """The lowest and the highest, without the most extreme eighth at either end."""
        ordered, dropped = sorted(self.values), len(self.values) // 8
        return ordered[dropped], ordered[-1 - dropped]


@dataclass(frozen=True)
class Side:
    figures: dict[str, Figure]  # by metric; code without hooks has no calls
    samples: float  # in one repeat
    whole: float
    is_present: bool


@dataclass
class Change:
    job: Job
    frame: Frame
    before: Side
    after: Side
    is_inlining: bool = False  # the compiler's choice explains it
    failures: list[str] = field(default_factory=list)  # the gates that it broke
    is_accepted: bool = False

    @property
    def status(self) -> str:
        return "vanished" if not self.after.is_present else "" if self.before.is_present else "new"

    def pair(self, metric: str) -> tuple[Figure, Figure] | None:
        before, after = self.before.figures.get(metric), self.after.figures.get(metric)
        return (before, after) if before and after else None

    def delta(self, metric: str) -> float:
        pair = self.pair(metric)
        return pair[1].middle - pair[0].middle if pair else 0

    def of_whole(self, metric: str) -> float | None:
        return self.delta(metric) / self.before.whole if self.before.whole else None


@dataclass
class Comparison:
    before: Profile  # with matched frames
    after: Profile
    changes: list[Change] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)  # that both sides have
    threads: dict[Job, tuple[list[Thread], list[Thread]]] = field(default_factory=dict)
    missing: dict[Job, str] = field(default_factory=dict)  # and the side that lacks it
    warnings: list[str] = field(default_factory=list)
    gates: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # those that are not about one frame

    @property
    def failed(self) -> list[Change]:
        return [change for change in self.changes if change.failures and not change.is_accepted]

    @property
    def passes(self) -> bool:
        return not self.failures and not self.failed


def _part(profile: Profile, threads: list[Thread]) -> Profile:
    used = {frame for thread in threads for frame in thread.frame_ids()}
    return Profile({key: profile.frames[key] for key in used}, threads)


class _Measures:
    """Of one job on one side."""

    def __init__(self, profile: Profile, threads: list[Thread]) -> None:
        self.part = _part(profile, threads)
        repeats: dict[frozenset[str], list[Thread]] = {}
        for thread in threads:
            repeats.setdefault(thread.repeats, []).append(thread)
        groups, self._scale = list(repeats.values()), 1.0
        if any(len(names) > 1 for names in repeats):  # folded, so only their mean is known
            groups, self._scale = [threads], 1 / len(frozenset().union(*repeats))
        parts = [self.part] if len(groups) == 1 else [_part(profile, group) for group in groups]
        tables = [flat_rows(part, merged_tree(part)) for part in parts]
        self._rows = [{row.frame.id: row for row in table} for table in tables]
        self._wholes = [whole_by_unit(table) for table in tables]

    def side(self, frame: Frame) -> Side:
        rows = [table.get(frame.id) for table in self._rows]
        columns: dict[str, list[float]] = {
            "calls": [(row.calls or 0) if row else 0 for row in rows],
            "self": [row.self_time if row else 0 for row in rows],
            "total": [row.total if row else 0 for row in rows],
        }
        if any(rows) and all(row.calls is None for row in rows if row):
            del columns["calls"]
        return Side(
            {name: Figure(tuple(self._scale * v for v in each)) for name, each in columns.items()},
            self._scale * median(row.samples if row else 0 for row in rows),
            self._scale * median(whole.get(frame.unit, 0) for whole in self._wholes),
            any(rows),
        )


def _by_job(sides: Sequence[Profile], by_test: bool) -> Iterator[dict[Job, list[Thread]]]:
    labels = [{thread.job.label for thread in side.threads} for side in sides]
    by_test = by_test and all(any(t.job.test for t in side.threads) for side in sides)
    only = "".join(labels[-1]) if all(len(each) == 1 for each in labels) else None
    for side in sides:
        jobs: dict[Job, list[Thread]] = {}
        for thread in side.threads:
            job = Job(thread.job.label if only is None else only, thread.job.test * by_test)
            jobs.setdefault(job, []).append(thread)
        yield jobs


def _changes(job: Job, old: _Measures, new: _Measures) -> Iterator[Change]:
    frames = old.part.frames | new.part.frames
    explained = inlining_notes(old.part, new.part)
    for key, frame in sorted(frames.items()):
        yield Change(job, frame, old.side(frame), new.side(frame), key in explained)


def compare(before: Profile, after: Profile, by_test: bool = True) -> Comparison:
    """If each side has one label, the two are paired whatever they are."""
    result = Comparison(*matched(before, after))
    for name, side in (("before", before), ("after", after)):
        doubts = doubts_about_times(flat_rows(side, merged_tree(side)))
        result.warnings += [f"{name}: {warning}" for warning in (*side.warnings, *doubts)]
    old, new = _by_job((result.before, result.after), by_test)
    result.jobs = sorted(old.keys() & new.keys())
    result.missing = {
        job: "after" if job in old else "before" for job in sorted(old.keys() ^ new.keys())
    }
    for job in result.jobs:
        result.threads[job] = old[job], new[job]
        sides = _Measures(result.before, old[job]), _Measures(result.after, new[job])
        result.changes += _changes(job, *sides)
    return result

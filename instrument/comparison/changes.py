"""Pairs the jobs of two profiles, and finds each frame's figures before and after."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

from instrument.comparison.evidence import FALSE_ALARM_RATE
from instrument.comparison.funcs import compare_pipelines
from instrument.comparison.inlining import inlining_changes
from instrument.comparison.judge import Judge
from instrument.comparison.matching import matched
from instrument.comparison.model import (
    CALLS,
    SELF,
    TOTAL,
    Change,
    Comparison,
    Figure,
    PairedJob,
    Quantity,
    Side,
)
from instrument.comparison.repeats import Repeat, Sides, profile_of, repeats_of
from instrument.profile.accuracy import warnings_about_times
from instrument.profile.merge import merged_tree
from instrument.profile.metrics import Amounts, on_cpu
from instrument.profile.model import CPU, Frame, Job, Metric, Profile, Thread
from instrument.profile.totals import Row, flat_rows, whole_of_metric


class _JobFigures:
    """The figures of one job on one side."""

    def __init__(self, repeats: list[Repeat], metrics: Sequence[Metric]) -> None:
        self._repeats = repeats
        self._wholes: dict[str, float] = {}  # by unit, filled as they are needed
        self._metric_wholes = {metric: self._metric_whole(metric) for metric in metrics}

    def _repeats_with(self, metric: Metric) -> list[Repeat]:
        """A run that did not record a metric is left out, and does not count as zero."""
        return [repeat for repeat in self._repeats if metric in repeat.metric_scales]

    def _metric_whole(self, metric: Metric) -> float:
        wholes = []
        for repeat in self._repeats_with(metric):
            whole = whole_of_metric(list(repeat.rows.values()), metric)
            wholes.append(repeat.metric_scales[metric] * whole)
        return median(wholes)

    def _whole(self, unit: str) -> float:
        if unit not in self._wholes:
            wholes = [repeat.scale * repeat.wholes.get(unit, 0) for repeat in self._repeats]
            self._wholes[unit] = median(wholes)
        return self._wholes[unit]

    def _metric_figures(self, frame: Frame, metric: Metric) -> dict[Quantity, Figure]:
        own = []
        total = []
        for repeat in self._repeats_with(metric):
            row = repeat.rows.get(frame.id) or Row(frame)
            amounts = row.amounts(metric) or Amounts()
            own.append(repeat.metric_scales[metric] * amounts.own)
            total.append(repeat.metric_scales[metric] * amounts.total)
        return {
            Quantity("self", metric): Figure(tuple(own)),
            Quantity("total", metric): Figure(tuple(total)),
        }

    def has_values(self, frame: Frame, metric: Metric) -> bool:
        """Says whether a frame has a metric in any repeat."""
        for repeat in self._repeats:
            row = repeat.rows.get(frame.id)
            if row and row.amounts(metric):
                return True
        return False

    def side(self, frame: Frame, metrics: Iterable[Metric]) -> Side:
        """Returns a frame's figures. They are zero in a repeat that does not have the frame."""
        calls, own, total = [], [], []
        is_present = False
        is_counted = False
        for repeat in self._repeats:
            row = repeat.rows.get(frame.id)
            if row is None:
                row = Row(frame)
            else:
                is_present = True
                is_counted = is_counted or row.calls is not None
            calls.append(repeat.scale * (row.calls or 0))
            own.append(repeat.scale * row.self_time)
            total.append(repeat.scale * row.total)
        figures = {SELF: Figure(tuple(own)), TOTAL: Figure(tuple(total))}
        if is_counted or not is_present:
            figures[CALLS] = Figure(tuple(calls))
        for metric in metrics:
            figures |= self._metric_figures(frame, metric)
        whole = self._whole(frame.unit)
        return Side(figures, whole, self._metric_wholes, is_present)


def _changes_in(job: Job, comparison: Comparison) -> list[Change]:
    paired = comparison.jobs[job]
    metrics = paired.metrics()
    repeats = Sides(repeats_of(paired.before), repeats_of(paired.after))
    judge = Judge(paired, repeats, FALSE_ALARM_RATE / len(comparison.jobs))
    comparison.judges[job] = judge
    before, after = (_JobFigures(side, metrics) for side in repeats)
    changes = {}
    inlining = inlining_changes(paired.before, paired.after)
    frames = paired.before.frames | paired.after.frames
    for key, frame in sorted(frames.items()):
        own_metrics = []
        for metric in metrics:
            if before.has_values(frame, metric) or after.has_values(frame, metric):
                own_metrics.append(metric)
        changes[key] = Change(
            job,
            frame,
            before.side(frame, own_metrics),
            after.side(frame, own_metrics),
            judge,
            is_inlining=key in inlining.changed,
        )
    for keys in inlining.groups:
        group = [changes[key] for key in sorted(keys)]
        for change in group:
            change.inlining_group = group
    return list(changes.values())


def _has_tests(profile: Profile) -> bool:
    return any(thread.job.test for thread in profile.threads)


def _common_label(before: Profile, after: Profile) -> str | None:
    """If each side has just one label, the two are paired, under the label of `after`."""
    labels_before = {thread.job.label for thread in before.threads}
    labels_after = {thread.job.label for thread in after.threads}
    if len(labels_before) == 1 and len(labels_after) == 1:
        return labels_after.pop()
    return None


def _threads_by_job(side: Profile, label: str | None, by_test: bool) -> dict[Job, list[Thread]]:
    jobs: dict[Job, list[Thread]] = {}
    for thread in side.threads:
        job = thread.job
        if label is not None:
            job = job._replace(label=label)
        if not by_test:
            job = job._replace(test="")
        jobs.setdefault(job, []).append(thread)
    return jobs


def _warnings_about(side: Profile, name: str) -> list[str]:
    side = on_cpu(side)
    warnings = side.warnings + warnings_about_times(side, flat_rows(side, merged_tree(side)))
    return [f"{name}: {warning}" for warning in warnings]


def _with_cpu_as(side: Profile, other: Profile) -> Profile:
    """Gives a profile of an earlier release the metric CPU, whose values are its self times."""
    if CPU in side.metrics().values() or CPU not in other.metrics().values():
        return side
    threads = [replace(thread, metrics=(CPU, *thread.metrics)) for thread in side.threads]
    return replace(side, threads=threads)


def compare(before: Profile, after: Profile, by_test: bool = True) -> Comparison:
    """Compares two profiles, job by job, and changes neither.

    Each test is a job of its own if `by_test` is set and both sides have tests.
    """
    result = Comparison(*matched(_with_cpu_as(before, after), _with_cpu_as(after, before)))
    result.warnings = _warnings_about(before, "before") + _warnings_about(after, "after")
    label = _common_label(before, after)
    by_test = by_test and _has_tests(before) and _has_tests(after)
    jobs_before = _threads_by_job(result.before, label, by_test)
    jobs_after = _threads_by_job(result.after, label, by_test)
    for job in sorted(jobs_before.keys() | jobs_after.keys()):
        if job not in jobs_before:
            result.missing[job] = "before"
        elif job not in jobs_after:
            result.missing[job] = "after"
        else:
            result.jobs[job] = PairedJob(
                profile_of(result.before, jobs_before[job]),
                profile_of(result.after, jobs_after[job]),
            )
    if modes := result.different_modes():
        result.warnings.append(
            f"the sides were recorded in {modes}, so only their counts can be compared; "
            "record both in the same way"
        )
    for job in result.jobs:
        result.all_changes += _changes_in(job, result)
    result.changes = result.all_changes
    result.pipelines = compare_pipelines(before, after)
    return result

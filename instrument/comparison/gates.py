"""Checks a comparison against gates, which are limits on how much a frame's figure may grow.

A frame breaks a gate only if its estimated growth is over both the limit and the noise. A gate also
fails if the data that it needs is missing, so that a broken measurement does not pass for good.
"""

from collections.abc import Sequence

from instrument.base.formatting import plural
from instrument.comparison.func_gates import (
    FUNC_ONLY_METRICS,
    funcs_that_break,
    has_data,
    is_for_funcs,
)
from instrument.comparison.limits import (
    Minimums,
    check_inlining_groups,
    is_over_limit,
    shrunk_by_inlining,
)
from instrument.comparison.model import SELF, Change, Comparison, Gate
from instrument.profile.focus import names_frame
from instrument.profile.model import BLOCKED, WAITING, Frame, Job, Metric
from instrument.profile.names import matches_glob, short_name
from instrument.profile.unread import unread_inputs

_ACCEPT_INCOMPLETE = "incomplete"
_WAITING_GREW = "[waiting] grew past the limit, which fails no gate; gate on blocked to catch that"


def _names_job(pattern: str, job: Job) -> bool:
    kind, _, glob = pattern.partition(":")
    if kind == "label" and job.label:
        return matches_glob(job.label, glob)
    if kind == "test" and job.test:
        return matches_glob(job.test, glob)
    return False


class _Accepted:
    """The patterns of --accept. It remembers which of them were of use."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._used: set[str] = set()

    def _use(self, matching: list[str]) -> bool:
        self._used.update(matching)
        return bool(matching)

    def accepts_incomplete(self) -> bool:
        return self._use([pattern for pattern in self._patterns if pattern == _ACCEPT_INCOMPLETE])

    def accepts_job(self, job: Job) -> bool:
        return self._use([pattern for pattern in self._patterns if _names_job(pattern, job)])

    def accepts_frame(self, frame: Frame) -> bool:
        return self._use([pattern for pattern in self._patterns if names_frame(pattern, frame)])

    def accepts_change(self, change: Change) -> bool:
        by_job = self.accepts_job(change.job)
        by_frame = self.accepts_frame(change.frame)
        return by_job or by_frame

    def unused(self) -> list[str]:
        return [pattern for pattern in self._patterns if pattern not in self._used]


def _check_inputs_were_read(comparison: Comparison, accepted: _Accepted) -> None:
    for side, profile in (("before", comparison.before), ("after", comparison.after)):
        unread = unread_inputs(profile)
        if comparison.gates and unread and not accepted.accepts_incomplete():
            others = f" and {plural(len(unread) - 1, 'other input')}" if len(unread) > 1 else ""
            comparison.failures.append(
                f"the profile {side} lacks {unread[0]}{others}, which could not be read; "
                f"rerun it, or pass --accept {_ACCEPT_INCOMPLETE}"
            )


def _check_completeness(comparison: Comparison, accepted: _Accepted) -> None:
    if unread_inputs(comparison.after):  # which has a failure of its own
        return
    became_incomplete = comparison.before.complete and not comparison.after.complete
    if comparison.gates and became_incomplete and not accepted.accepts_incomplete():
        comparison.failures.append(
            f"only the profile after is incomplete; rerun it, or pass --accept {_ACCEPT_INCOMPLETE}"
        )


def _missing_job_text(job: Job, side: str) -> str:
    if str(job):
        return f"the job '{job}' is missing {side}"
    other_side = "before" if side == "after" else "after"
    return f"a job is unlabelled only {other_side}"


def _check_missing_jobs(comparison: Comparison, accepted: _Accepted) -> None:
    """A new test only has nothing to be compared with, but a new label may be a lost baseline."""
    compared_labels = {job.label for job in comparison.jobs}
    for job, side in comparison.missing.items():
        text = _missing_job_text(job, side)
        is_only_a_test = job.label in compared_labels
        is_new_test = is_only_a_test and side == "before"
        if accepted.accepts_job(job) or is_new_test or not comparison.gates:
            comparison.warnings.append(text)
            continue
        pattern = f"test:{job.test}" if is_only_a_test else f"label:{job.label}"
        comparison.failures.append(f"{text}; run it, or pass --accept '{pattern}'")


def _no_data_text(gate: Gate) -> str:
    return f"there is no data for the gate {gate.text}; gate on what both profiles measure"


def _check_metric_is_recorded(
    comparison: Comparison, gate: Gate, metric: Metric, accepted: _Accepted
) -> None:
    """Fails for each job in which only one side has the metric, and if no job has it at all."""
    if not comparison.jobs or metric.name not in comparison.recorded_metrics():
        comparison.failures.append(_no_data_text(gate))
        return
    is_compared_somewhere = metric in comparison.compared_metrics()
    for job, paired in comparison.jobs.items():
        sides = paired.sides_without(metric)
        if not sides:
            continue
        place = f" in '{job}'" if str(job) else ""
        text = (
            f"the gate {gate.text} has no data{place}, because {metric.name} ({metric.unit}) "
            f"was not recorded {' or '.join(sides)}"
        )
        is_for_other_jobs = len(sides) > 1 and is_compared_somewhere
        if is_for_other_jobs or accepted.accepts_job(job):
            comparison.warnings.append(text)
        else:
            comparison.failures.append(f"{text}; record it on both sides")


def _undecided_text(gate: Gate, changes: list[Change]) -> str:
    """Says that some frames are over the limit by no more than noise, and what would decide."""
    largest = max(changes, key=lambda change: change.estimate(gate.quantity).change)
    estimate = largest.estimate(gate.quantity)
    subject = short_name(largest.frame.name)
    if len(changes) > 1:
        subject += f" and {plural(len(changes) - 1, 'other frame')}"
    repeats = estimate.repeats_to_see(estimate.change)
    if not estimate.degrees:
        reason, fix = "counts may vary with the timing of threads", f"{repeats} repeats a side"
    elif repeats:
        reason, fix = "that is within the noise", f"about {repeats} repeats a side"
    else:
        reason, fix = "that is within the machine's drift", "more repeats that alternate the sides"
    doubt = f"{subject} may be over it, but {reason}"
    return f"the gate {gate.text} cannot decide: {doubt}; {fix} would tell"


def _changes_under(gate: Gate, comparison: Comparison) -> list[Change]:
    changes = []
    for change in comparison.changes:
        if change.has(gate.quantity) and gate.frame_unit in (None, change.frame.unit):
            changes.append(change)
    return changes


def _apply_gate(
    comparison: Comparison, gate: Gate, minimums: Minimums, accepted: _Accepted
) -> None:
    quantity = gate.quantity
    changes = _changes_under(gate, comparison)
    if not all(change.is_comparable(quantity) for change in changes):
        modes = comparison.different_modes()
        comparison.failures.append(
            f"the gate {gate.text} cannot be checked, because the sides were recorded in {modes}"
        )
        return
    if quantity.metric:  # it may well be zero everywhere, as leaked bytes should be
        _check_metric_is_recorded(comparison, gate, quantity.metric, accepted)
    elif not any(change.after.figures[quantity].median for change in changes):
        comparison.failures.append(_no_data_text(gate))

    shrunk = shrunk_by_inlining(comparison, quantity)
    undecided = []
    for change in changes:
        if change.is_inlining:
            continue
        with_inlined = [change]
        for mark in change.frame.inlined if change.inlining_group else ():
            with_inlined += shrunk.get((change.job, mark), [])
        if not is_over_limit(gate, with_inlined, minimums):
            continue
        estimate = change.estimate(quantity)
        if change.frame == WAITING and not quantity.metric:
            is_split = BLOCKED in change.after.metric_wholes
            if quantity == SELF and not is_split and _WAITING_GREW not in comparison.warnings:
                comparison.warnings.append(_WAITING_GREW)
        elif estimate.is_real:
            change.broken_gates.append(gate)
        elif estimate.is_doubtful:
            undecided.append(change)
    if quantity.part == "self":
        undecided += check_inlining_groups(gate, changes, minimums)
    if undecided:
        comparison.warnings.append(_undecided_text(gate, undecided))


def _apply_func_gate(
    comparison: Comparison, gate: Gate, metric: Metric, minimums: Minimums, accepted: _Accepted
) -> None:
    """Checks each Func, and each frame too if the call tree has the gate's metric."""
    for pipeline in comparison.pipelines:
        for change in funcs_that_break(gate, metric, pipeline, minimums.share):
            change.broken_gates.append(gate.text)
            change.is_accepted = accepted.accepts_frame(change.frame)
    if metric.name in comparison.recorded_metrics() or not has_data(comparison.pipelines, metric):
        _apply_gate(comparison, gate, minimums, accepted)
    elif metric not in FUNC_ONLY_METRICS:
        comparison.warnings.append(
            f"the gate {gate.text} checks only Funcs, because the heap was not recorded"
        )


def apply_gates(
    comparison: Comparison, gates: Sequence[Gate], minimums: Minimums, accept: Sequence[str] = ()
) -> None:
    """Adds to a comparison which frames break which gates, and its other failures and warnings.

    `accept` has the patterns of --accept: frames, `label:GLOB`, `test:GLOB` or `incomplete`.
    """
    comparison.gates = list(gates)
    accepted = _Accepted(accept)
    _check_inputs_were_read(comparison, accepted)
    _check_completeness(comparison, accepted)
    _check_missing_jobs(comparison, accepted)
    for gate in gates:
        if gate.quantity.metric and is_for_funcs(gate):
            _apply_func_gate(comparison, gate, gate.quantity.metric, minimums, accepted)
        else:
            _apply_gate(comparison, gate, minimums, accepted)
    for change in comparison.changes:
        if change.broken_gates:
            change.is_accepted = accepted.accepts_change(change)
    for pattern in accepted.unused():
        comparison.warnings.append(f"--accept '{pattern}' accepts nothing")

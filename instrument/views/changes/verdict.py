"""Puts the verdict of a comparison into words."""

from instrument.base.formatting import plural, signed_amount
from instrument.comparison.evidence import FALSE_ALARM_RATE
from instrument.comparison.model import CALLS, SELF, Comparison
from instrument.comparison.verdict import Outcome, Verdict, verdicts
from instrument.profile.model import CPU

_NOTABLE_DRIFT = 0.03
_SMALL_CHANGE = 0.02  # of the whole. A smaller one that may be noise is not worth more runs


def _subject(verdict: Verdict, comparison: Comparison) -> str:
    if verdict.unit != "s":
        return verdict.unit
    return "CPU time" if CPU in comparison.compared_metrics() else "time"


def _size(verdict: Verdict, change: float) -> str:
    if verdict.before:
        return f"{max(change / verdict.before, -1):+.1%}"
    return signed_amount(change, verdict.unit)


def _certainty(verdict: Verdict) -> str:
    estimate = verdict.estimate
    if estimate.is_exact:
        return "as counted"
    lowest, highest = (_size(verdict, estimate.change + sign * estimate.margin) for sign in (-1, 1))
    return f"{1 - FALSE_ALARM_RATE:.0%} confidence interval {lowest} to {highest}"


def _what_would_tell(verdict: Verdict) -> str:
    estimate = verdict.estimate
    if abs(estimate.change) < _SMALL_CHANGE * verdict.before:
        return ""
    repeats = estimate.repeats_to_see(estimate.change)
    if repeats:
        return f"; about {repeats} repeats a side would tell"
    return "; to tell, repeat the two sides in turn, at least 5 times"


def _sentence(verdict: Verdict, comparison: Comparison) -> str:
    change = f"{_subject(verdict, comparison)} {_size(verdict, verdict.estimate.change)}"
    text = f"{verdict.outcome.value.capitalize()}: {change} ({_certainty(verdict)})"
    if verdict.outcome is Outcome.UNCHANGED:
        text += _what_would_tell(verdict)
    return f"{text}."


def _drift_lines(comparison: Comparison) -> list[str]:
    """Explains why the verdict may differ from the times before and after."""
    jobs = {change.job for change in comparison.changes if change.has_really_changed(SELF)}
    drifts = [comparison.judges[job].drift for job in jobs]
    largest = max(drifts, key=abs, default=0)
    if abs(largest) < _NOTABLE_DRIFT:
        return []
    size = f"{'up to ' if len(drifts) > 1 else ''}{abs(largest):.0%}"
    way = "more" if largest > 0 else "less"
    return [f"The machine took {size} {way} time for the same work after, which is allowed for."]


def _left_out_lines(found: list[Verdict]) -> list[str]:
    """Explains the other reason for such a difference."""
    lines = []
    for verdict in found:
        if verdict.before and abs(verdict.left_out) >= _NOTABLE_DRIFT * verdict.before:
            size = _size(verdict, verdict.left_out)
            lines.append(f"That leaves out {size} in frames whose changes may be noise.")
    return lines


def _count_lines(comparison: Comparison) -> list[str]:
    differing = 0
    for change in comparison.changes:
        differing += change.judge.counts_are_unknown and bool(change.delta(CALLS))
    if not differing:
        return []
    return [
        f"The calls of {plural(differing, 'frame')} differ, but may vary with the timing of "
        "threads; 3 repeats a side would tell."
    ]


def _call_lines(comparison: Comparison, found: list[Verdict]) -> list[str]:
    """Counts can show a change that is too small for the times."""
    if any(verdict.outcome is not Outcome.UNCHANGED for verdict in found):
        return []
    before = change = 0.0
    for each in comparison.all_changes:
        before += each.before.figures[CALLS].median if each.has(CALLS) else 0
        if each.has_really_changed(CALLS) and not each.is_inlining:
            change += each.estimate(CALLS).change
    if not before or abs(change) < _SMALL_CHANGE * before:
        return []
    return [f"But there are {abs(change) / before:.1%} {'more' if change > 0 else 'fewer'} calls."]


def verdict_lines(comparison: Comparison) -> list[str]:
    """Returns a sentence for each unit of time, and then what a reader must know beside them."""
    found = verdicts(comparison)
    lines = [_sentence(verdict, comparison) for verdict in found]
    if modes := comparison.different_modes():
        lines.append(f"No verdict on time: the sides were recorded in {modes}.")
    lines += _call_lines(comparison, found) + _left_out_lines(found)
    return lines + _drift_lines(comparison) + _count_lines(comparison)

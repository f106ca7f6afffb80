"""Puts the figures and the outcome of a comparison into words, for all of its views."""

from collections import defaultdict
from dataclasses import dataclass

from instrument.base.formatting import amount, first_of, plural, printable, signed_amount
from instrument.comparison.model import CALLS, SELF, Change, Comparison, Quantity, Side, Status
from instrument.comparison.verdict import cause_of
from instrument.profile.heap import MINOR_METRICS
from instrument.profile.model import CPU, THREAD_STATES, Metric
from instrument.profile.names import short_name
from instrument.views.changes.funcs import func_failure_text
from instrument.views.changes.rows import OWN_ALLOCATIONS, Rows, count_stands_out

# The columns of figures in table_cells(). Columns of text follow them.
BEFORE, AFTER, CHANGE, OF_WHOLE, CALL_COUNT, CALLS_CHANGE = range(6)
FIGURE_COLUMNS = 6
_NOTABLE_CORRECTION = 0.03  # of a figure
_MOST_NAMED_FRAMES = 3
_NOTABLE_TIME_OFF = 0.05  # of the CPU time


def _figure_text(change: Change, side: Side, quantity: Quantity) -> str:
    """Returns the median, and half the range of the repeats if they differ."""
    figure = side.figures.get(quantity)
    if not figure or not side.is_present:
        return "-"
    text = amount(figure.median, change.unit_of(quantity))
    half_range = (max(figure.values) - min(figure.values)) / 2
    if half_range and figure.median:
        text += f" ±{half_range / figure.median:.1%}"
    return text


def _change_text(change: Change, quantity: Quantity) -> str:
    if not change.has(quantity):
        return "-"
    delta, before = change.delta(quantity), change.before.figures[quantity].median
    if not delta:
        return "0"
    text = signed_amount(delta, change.unit_of(quantity))
    if before:
        text += f" / {delta / before:+.1%}"
    return text


def _corrected_text(change: Change, quantity: Quantity) -> str:
    """Gives a real change without the machine's part in it, if that makes a difference."""
    if change.status is not Status.KEPT or not change.has_really_changed(quantity):
        return ""
    estimate = change.estimate(quantity)
    if not estimate.before or change.unit_of(quantity) != "s":
        return ""
    if abs(estimate.change - change.delta(quantity)) < _NOTABLE_CORRECTION * estimate.before:
        return ""
    return f"{estimate.change / estimate.before:+.0%} at equal speed"


def _judgement(change: Change, quantity: Quantity) -> str:
    """Says why a frame's figure changed, or that it may not have."""
    cause = cause_of(change) if quantity in (SELF, CALLS, Quantity("self", CPU)) else ""
    if cause or change.has_really_changed(quantity) or change.has_really_changed(CALLS):
        return cause
    if not change.is_comparable(quantity):
        return "not comparable"
    if change.is_doubtful(quantity):
        return "may be noise"
    return "within noise" if change.delta(quantity) else ""


def note(change: Change, quantity: Quantity = SELF) -> str:
    """Returns what to know about a change, such as "FAILS calls:+5%, new". It may be empty."""
    parts = []
    if change.broken_gates:
        outcome = "accepted" if change.is_accepted else "FAILS"
        parts.append(" ".join([outcome, *(gate.text for gate in change.broken_gates)]))
    if change.status is not Status.KEPT:
        parts.append(change.status.value)
    if change.is_inlining:
        parts.append("inlining")
    parts += [_judgement(change, quantity), _corrected_text(change, quantity)]
    if quantity != OWN_ALLOCATIONS and count_stands_out(change, OWN_ALLOCATIONS):
        parts.append(f"allocations {_change_text(change, OWN_ALLOCATIONS)}")
    return ", ".join(filter(None, parts))


def _inlining_text(change: Change, quantities: list[Quantity]) -> str:
    """Names the frames that a failed one shares code with, and says how much all of them grew."""
    own = [quantity for quantity in quantities if quantity.part == "self"]
    others = [each for each in change.inlining_group if each is not change]
    if not own or not others:
        return ""
    growths = []
    for quantity in own:
        growth = sum(each.delta(quantity) for each in change.inlining_group)
        growths.append(f"{quantity.name} {signed_amount(growth, change.unit_of(quantity))}")
    others.sort(key=lambda each: -abs(each.delta(own[0])))
    largest = [short_name(each.frame.name) for each in others[:_MOST_NAMED_FRAMES]]
    names = first_of(largest, len(others))
    together = f"together they have {', '.join(growths)}"
    return f"; inlining moved code between it and {names}, so the cause may be in any: {together}"


def failure_text(change: Change) -> str:
    """Returns the sentence that says which gates a change broke, and by how much."""
    gates = change.broken_gates
    quantities = {gate.quantity.name: gate.quantity for gate in gates}
    growths = []
    for name, quantity in sorted(quantities.items()):
        growths += [f"{name} {_change_text(change, quantity)}", _corrected_text(change, quantity)]
    place = f" in '{change.job}'" if str(change.job) else ""
    broken = " and ".join(gate.text for gate in gates)
    text = f"{change.frame.name}{place} breaks {broken}: {', '.join(filter(None, growths))}"
    return text + _inlining_text(change, [quantities[name] for name in sorted(quantities)])


def failure_texts(comparison: Comparison) -> list[str]:
    """Returns a sentence for each Func and each frame that makes a comparison fail."""
    texts = [func_failure_text(change) for change in comparison.failed_funcs]
    return texts + [failure_text(change) for change in comparison.failed]


def outcome_text(comparison: Comparison) -> str:
    """Says whether the gates pass, or how many jobs were compared if there is no gate."""
    if not comparison.gates:
        return f"{plural(len(comparison.jobs), 'job')} compared"
    gates = " and ".join(gate.text for gate in comparison.gates)
    if comparison.passes:
        return f"the gate {gates} passes"
    failed_frames = {change.frame.id for change in comparison.failed}
    grown = []
    if comparison.failed_funcs:
        grown.append(plural(len(comparison.failed_funcs), "Func"))
    if failed_frames:
        grown.append(plural(len(failed_frames), "frame"))
    if not grown:
        return f"the gate {gates} FAILS"
    return f"the gate {gates} FAILS: {' and '.join(grown)} grew"


@dataclass
class _Sums:
    """The whole of a time or a metric on both sides."""

    before: float = 0
    after: float = 0

    def line(self, title: str, unit: str) -> str:
        text = f"{title}: {amount(self.before, unit)} to {amount(self.after, unit)}"
        if self.before:
            text += f" ({self.after / self.before - 1:+.1%})"
        return text


def whole_lines(comparison: Comparison) -> list[str]:
    """Returns a line for each label's whole time in each unit, and for each of its metrics."""
    times: dict[tuple[str, str], _Sums] = defaultdict(_Sums)
    metrics: dict[tuple[str, Metric], _Sums] = defaultdict(_Sums)
    # Each change holds the wholes of its job, so one change for each job and unit is enough.
    for change in {(c.job, c.frame.unit): c for c in comparison.all_changes}.values():
        sums = times[change.job.label, change.frame.unit]
        sums.before += change.before.whole
        sums.after += change.after.whole
    for change in {c.job: c for c in comparison.all_changes}.values():
        for metric, whole_after in change.after.metric_wholes.items():
            if metric == CPU or metric in MINOR_METRICS:  # CPU is the whole time
                continue
            sums = metrics[change.job.label, metric]
            sums.before += change.before.metric_wholes[metric]
            sums.after += whole_after
    lines = [sums.line(label or "whole", unit) for (label, unit), sums in times.items()]
    for (label, metric), sums in metrics.items():
        seconds = times[label, "s"] if metric in THREAD_STATES else None
        if seconds and max(sums.before, sums.after) < _NOTABLE_TIME_OFF * seconds.before:
            continue
        lines.append(sums.line(f"{label or 'whole'}, {metric.name}", metric.unit))
    return lines


def table_cells(changes: list[Change], quantity: Quantity) -> list[list[str]]:
    """Returns the headings, and then the cells of each change apart from its name.

    The columns for the job and the note are there only if some change has one.
    """
    if quantity == CALLS:  # which always have columns of their own
        quantity = SELF
    name = quantity.name
    if quantity == SELF and all(change.is_on_cpu for change in changes):
        name = CPU.name
    rows = [[f"{name} before", "after", "change", "of whole", "calls", "calls change"]]
    for change in changes:
        share = change.share_of_whole(quantity) if change.has(quantity) else None
        rows.append(
            [
                _figure_text(change, change.before, quantity),
                _figure_text(change, change.after, quantity),
                _change_text(change, quantity),
                "-" if share is None else f"{share:+.1%}",
                _figure_text(change, change.after, CALLS),
                _change_text(change, CALLS),
            ]
        )
    text_columns = {
        "job": [printable(str(change.job)) for change in changes],
        "note": [note(change, quantity) for change in changes],
    }
    for heading, cells in text_columns.items():
        if any(cells):
            for row, cell in zip(rows, [heading, *cells], strict=True):
                row.append(cell)
    return rows


def left_out_text(rows: Rows) -> str:
    """Says what a table leaves out. It is empty if that is nothing, and the table has rows."""
    parts = []
    if rows.smaller:
        parts.append(plural(rows.smaller, "smaller change"))
    if rows.within_noise:
        parts.append(f"{plural(rows.within_noise, 'difference')} within noise")
    if rows.shown:
        return f"... and {', and '.join(parts)}" if parts else ""
    if parts:
        return f"No single {'count' if rows.omits_times else 'frame'} stands out, with {parts[0]}."
    return "No count changed." if rows.omits_times else "Nothing changed."

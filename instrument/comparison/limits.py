"""Says whether a frame, or a group that inlining has mixed, grew past a gate's limit."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from instrument.comparison.inlining import mark_of
from instrument.comparison.model import CALLS, Change, Comparison, Gate, Quantity
from instrument.profile.model import THREAD_STATES, Job

_ROUNDING_ERROR = 1e-9  # relative


@dataclass(frozen=True)
class Minimums:
    """A frame that is smaller than these breaks no gate."""

    calls: int = 1000  # for gates on calls
    share: float = 0.01  # of the job's whole, for all other gates


def _minimum(quantity: Quantity, change: Change, minimums: Minimums) -> float:
    if quantity == CALLS:
        return minimums.calls
    if quantity.metric in THREAD_STATES:  # Idle threads must not hide what the others do.
        return minimums.share * change.after.whole
    return minimums.share * change.after.whole_of(quantity)


def is_over_limit(
    gate: Gate, changes: Sequence[Change], minimums: Minimums, margin: float = 0
) -> bool:
    """Says whether the estimated growth of some frames together is over the limit and `margin`."""
    quantity = gate.quantity
    after = sum(change.after.figures[quantity].median for change in changes)
    if after < _minimum(quantity, changes[0], minimums):
        return False
    estimates = [change.estimate(quantity) for change in changes]
    before, growth = sum(each.before for each in estimates), sum(each.change for each in estimates)
    allowed = gate.limit * before if gate.is_relative else gate.limit
    return growth > allowed + margin + _ROUNDING_ERROR * after


def shrunk_by_inlining(
    comparison: Comparison, quantity: Quantity
) -> dict[tuple[Job, str], list[Change]]:
    """Returns the functions whose self figure may have moved to their hosts, by job and mark."""
    shrunk: dict[tuple[Job, str], list[Change]] = defaultdict(list)
    for change in comparison.all_changes:
        if quantity.part == "self" and change.inlining_group and change.delta(quantity) < 0:
            shrunk[change.job, mark_of(change.frame)].append(change)
    return shrunk


def check_inlining_groups(gate: Gate, changes: list[Change], minimums: Minimums) -> list[Change]:
    """Judges the frames between which inlining has moved code by their sum.

    Which of them grew is not known, so the one whose own figure grew most breaks the gate. Returns
    the frames of groups that are over the limit, but whose counts cannot be judged.
    """
    quantity = gate.quantity
    undecided = []
    groups: dict[int, list[Change]] = defaultdict(list)
    for change in changes:
        if change.inlining_group:
            groups[id(change.inlining_group)].append(change)
    for gated in groups.values():
        group = [change for change in gated[0].inlining_group if change.has(quantity)]
        if any(gate in change.broken_gates for change in group):
            continue
        margin = sum(change.estimate(quantity).margin for change in group)
        if is_over_limit(gate, group, minimums, margin):
            max(gated, key=lambda change: change.delta(quantity)).broken_gates.append(gate)
        elif is_over_limit(gate, group, minimums):
            undecided += [change for change in group if not change.estimate(quantity).degrees]
    return undecided

"""Chooses which changes a view of a comparison shows, and in which order."""

from dataclasses import dataclass
from typing import NamedTuple

from instrument.comparison.model import CALLS, SELF, Change, Comparison, Quantity, Status
from instrument.profile.heap import ALLOCATIONS
from instrument.profile.model import BLOCKED, WAITING

OWN_ALLOCATIONS = Quantity("self", ALLOCATIONS)

_DEFAULT_ROWS = 25
_NOTABLE_COUNT = 0.02  # as a part of those before


@dataclass(frozen=True)
class ChangeLayout:
    """How the user wants a comparison shown."""

    quantity: Quantity = SELF  # what to show and to sort by
    width: int | None = None
    top: int | None = None  # the number of rows: 0 for all, None for the view's own choice
    chosen: list[Change] | None = None  # if given, these are shown in this order, changed or not
    has_source: bool = False  # whether a page may hold lines of source files


def _size(change: Change, quantity: Quantity) -> float:
    """Returns how large a change is, in a way that can be compared between frames."""
    size = change.delta(quantity)
    if change.has_really_changed(quantity) or change.is_doubtful(quantity):
        size = change.estimate(quantity).change
    elif quantity == SELF and change.status is Status.KEPT and change.has_really_changed(CALLS):
        # The times differ by noise, so the calls say better how much this frame matters.
        calls = change.estimate(CALLS)
        size = change.before.figures[SELF].median * calls.change / (calls.before or calls.change)
    if quantity == CALLS or quantity.metric:  # these have one unit in all frames
        return abs(size)
    return abs(size) / (change.before.whole or change.after.whole or 1)


def count_stands_out(change: Change, count: Quantity) -> bool:
    """Says whether a change in a frame's calls, or in another exact count, is worth showing.

    If two runs of one build differ a little in their counts, a hash seed is the likely cause.
    """
    if not change.has_really_changed(count):
        return False
    estimate = change.estimate(count)
    is_rerun = change.judge.is_same_build and not change.judge.has_repeats
    return not is_rerun or abs(estimate.change) >= _NOTABLE_COUNT * estimate.before


def _stands_out(change: Change, quantity: Quantity) -> bool:
    """Says whether a table shows a change. After an edit, a doubtful one is worth a look too."""
    if change.broken_gates or count_stands_out(change, CALLS):
        return True
    if count_stands_out(change, OWN_ALLOCATIONS):
        return True
    if change.frame.id == WAITING.id and BLOCKED in change.after.metric_wholes:
        return False  # `blocked` says the same, and where
    if change.has_really_changed(quantity):
        return True
    return not change.judge.is_same_build and change.is_doubtful(quantity)


def _ranked(changes: list[Change], quantity: Quantity) -> list[Change]:
    """Puts those that broke a gate first, then those that stand out, each by size."""

    def key(change: Change) -> tuple[bool, bool, bool, float, float]:
        is_noise = not _stands_out(change, quantity)
        size, calls = _size(change, quantity), abs(change.delta(CALLS))
        return not change.broken_gates, change.is_accepted, is_noise, -size, -calls

    return sorted(changes, key=key)


def _differs(change: Change) -> bool:
    if change.status is not Status.KEPT:
        return True
    comparable = filter(change.is_comparable, change.after.figures)
    return any(change.delta(quantity) for quantity in comparable)


def all_rows(comparison: Comparison, layout: ChangeLayout) -> list[Change]:
    """Returns the rows of a format for programs, which has unchanged frames too."""
    changes = layout.chosen
    if changes is None:
        changes = _ranked(comparison.changes, layout.quantity)
    return changes[: layout.top or None]


class Rows(NamedTuple):
    """The rows of a table for people."""

    shown: list[Change]
    smaller: int = 0  # the number of changes that are left out for lack of room
    within_noise: int = 0  # the number of differences that are left out as noise
    omits_times: bool = False  # the sides' times cannot be compared


def notable_rows(comparison: Comparison, layout: ChangeLayout) -> Rows:
    """Returns the changes that are more than noise. A `top` of 0 gives all differences."""
    if layout.chosen is not None:
        return Rows(layout.chosen)
    differing = [change for change in comparison.changes if _differs(change)]
    omits_times = bool(comparison.different_modes())
    if layout.top == 0:
        return Rows(_ranked(differing, layout.quantity), omits_times=omits_times)
    changes = [change for change in differing if _stands_out(change, layout.quantity)]
    top = layout.top or max(_DEFAULT_ROWS, len(comparison.failed))
    shown = _ranked(changes, layout.quantity)[:top]
    return Rows(shown, len(changes) - len(shown), len(differing) - len(changes), omits_times)

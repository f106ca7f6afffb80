"""Chooses which changes a view of a comparison shows, and in which order."""

from dataclasses import dataclass

from instrument.comparison.model import CALLS, SELF, Change, Comparison, Quantity, Status

_DEFAULT_ROWS = 25


@dataclass(frozen=True)
class ChangeLayout:
    """How the user wants a comparison shown."""

    quantity: Quantity = SELF  # what to show and to sort by
    width: int | None = None
    top: int | None = None  # the number of rows: 0 for all, None for the view's own choice
    chosen: list[Change] | None = None  # if given, these are shown in this order, changed or not
    has_source: bool = True  # whether a page may hold lines of source files


def _ranked(comparison: Comparison, quantity: Quantity) -> list[Change]:
    """Puts those that broke a gate first, and then sorts by the size of the change."""

    def key(change: Change) -> tuple[bool, bool, float, float]:
        if quantity == CALLS or quantity.metric:  # these have one unit in all frames
            size = change.delta(quantity)
        else:
            size = change.share_of_whole(quantity) or 0
        return not change.broken_gates, change.is_accepted, -abs(size), -abs(change.delta(CALLS))

    return sorted(comparison.changes, key=key)


def _has_changed(change: Change) -> bool:
    if change.status is not Status.KEPT:
        return True
    return any(change.delta(quantity) for quantity in change.after.figures)


def all_rows(comparison: Comparison, layout: ChangeLayout) -> list[Change]:
    """Returns the rows of a format for programs, which has unchanged frames too."""
    changes = layout.chosen
    if changes is None:
        changes = _ranked(comparison, layout.quantity)
    return changes[: layout.top or None]


def notable_rows(comparison: Comparison, layout: ChangeLayout) -> tuple[list[Change], int]:
    """Returns the rows of a table for people, and the number of changes that are left out."""
    if layout.chosen is not None:
        return layout.chosen, 0
    changes = [change for change in _ranked(comparison, layout.quantity) if _has_changed(change)]
    top = layout.top
    if top is None:
        top = max(_DEFAULT_ROWS, len(comparison.failed))
    shown = changes[: top or None]
    return shown, len(changes) - len(shown)

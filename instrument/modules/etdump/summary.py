"""Each event's figures as a row of `details`, and how rows from many sources add up."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from instrument.base.formatting import amount, count
from instrument.base.selection import Chooser
from instrument.modules.api import Section
from instrument.modules.etdump.events import Event, percentile

Row = dict[str, Any]

_KEPT_VALUES = 64
_IDENTITY = ("method", "instruction", "event", "name", "unit", "frame")
_SHOWN_OPERATORS = 3


def _thinned(ordered: Sequence[float]) -> list[float]:
    """Enough to merge rows later: all the values, or evenly spaced percentiles."""
    if len(ordered) <= _KEPT_VALUES:
        return list(ordered)
    return [percentile(ordered, (step + 0.5) / _KEPT_VALUES) for step in range(_KEPT_VALUES)]


def _percentiles(ordered: Sequence[float], runs: int) -> Row:
    return {
        "p50": percentile(ordered, 0.5),
        "p90": percentile(ordered, 0.9),
        "estimated": len(ordered) < runs,
        "values": _thinned(ordered),
    }


def spread(event: Event, tick: float) -> Row:
    """An event that has started, but never ended, has no runs."""
    ordered = sorted(value * tick for value in event.values) or [0.0]
    mean = event.total * tick / (event.runs or 1)
    figures = {
        "runs": event.runs,
        "min": event.least * tick,
        "max": event.most * tick,
        "mean": mean,
    }
    return figures | _percentiles(ordered, event.runs)


def _merged(rows: Sequence[Row]) -> Row:
    rows = [row for row in rows if row["runs"]] or rows[:1]
    if len(rows) == 1:
        return rows[0]
    runs = sum(row["runs"] for row in rows)
    is_whole = all(len(row["values"]) == row["runs"] for row in rows)
    # Otherwise each row gives values in proportion to its runs.
    sizes = (max(round(16 * _KEPT_VALUES * row["runs"] / runs), 1) for row in rows)
    values = [
        value
        for row, size in zip(rows, sizes, strict=True)
        for value in (
            row["values"]
            if is_whole
            else (percentile(row["values"], (step + 0.5) / size) for step in range(size))
        )
    ]
    return rows[0] | {
        "runs": runs,
        "min": min(row["min"] for row in rows),
        "max": max(row["max"] for row in rows),
        "mean": sum(row["mean"] * row["runs"] for row in rows) / runs,
        **_percentiles(sorted(values), runs),
        "estimated": not is_whole,
    }


def summarise(rows: Sequence[Row], chooser: Chooser) -> list[Row]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        names = [row["name"], row["name"].partition(".")[0], *row["operators"][:1]]
        if row["kind"] == "method" or chooser.chooses("op", names):
            groups.setdefault(tuple(row[key] for key in _IDENTITY), []).append(row)
    return [_merged(group) for group in groups.values()]


def _origin(row: Mapping[str, Any]) -> str:
    operators = list(dict.fromkeys(name.split(".")[-2:][0] for name in row["operators"]))
    more = ", ..." if operators[_SHOWN_OPERATORS:] else ""
    facts = (
        ", ".join(operators[:_SHOWN_OPERATORS]) + more,
        *row["modules"][: len(row["modules"]) == 1],
        *(source.rpartition("/")[2] for source in row["sources"][: len(row["sources"]) == 1]),
    )
    return "  ".join(filter(None, facts))


def _table(title: str, rows: Sequence[Row], is_brief: bool) -> Section:
    rows = sorted(rows, key=lambda row: -row["mean"] * row["runs"])
    figures = ("min", "p50", "p90", "max", "mean")
    cells = [
        (
            count(row["runs"]),
            *(
                "~" * (row["estimated"] and key[0] == "p") + amount(row[key], row["unit"])
                for key in figures
            ),
            row["method"] + ("" if row["instruction"] is None else f"[{row['instruction']}]"),
            row["name"],
            _origin(row),
        )
        for row in rows
    ]
    heading = ("runs", *figures, "where", "event", "from" * any(cell[-1] for cell in cells))
    owners = [[row["frame"]] if row["frame"] else [] for row in rows]
    return Section(title * bool(cells), heading, cells, 3, is_brief, row_frames=owners)


def event_sections(rows: Sequence[Row]) -> Iterator[Section]:
    yield _table("ExecuTorch's events", [row for row in rows if row["frame"]], is_brief=True)
    others = [row for row in rows if not row["frame"]]
    yield _table("Events that are not in the tree, or are part of another", others, is_brief=False)

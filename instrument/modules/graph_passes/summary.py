"""Passes and partitioned operators: added up over processes, and as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from instrument.base.formatting import amount, count, plural
from instrument.base.selection import Chooser, Selection
from instrument.modules.api import Section
from instrument.profile.model import Profile
from instrument.profile.totals import Row as FrameRow

Row = dict[str, Any]

FIGURES = (
    *("calls", "skipped", "retraces", "recompiles"),
    *("repeating", "idle", "nodes_before", "nodes_after"),
)
_ADDED = (*FIGURES, "nodes")
_FAULTS = {
    "repeating": "re-traces or recompiles more than once",
    "idle": "re-traces or recompiles, and changes nothing",
}
_TITLE = "Graph passes. A call is " + "; ".join(
    f"{key} if it {why}" for key, why in _FAULTS.items()
)


def _waste(row: Row) -> list[str]:
    return [f"{text}, in {plural(row[key], 'call')}" for key, text in _FAULTS.items() if row[key]]


def summarise(rows: Sequence[Row], chooser: Chooser) -> list[Row]:
    merged: dict[str, Row] = {}
    for row in rows:
        identity = repr([(k, v) for k, v in row.items() if k not in (*_ADDED, "waste")])
        known = merged.setdefault(identity, row | {key: 0 for key in _ADDED if key in row})
        known |= {key: known[key] + row[key] for key in _ADDED if key in row}
    for row in merged.values():
        if row["kind"] == "pass":
            row["waste"] = _waste(row)
        elif row["kind"] == "operator":  # the hooks did the matching; this is for the warnings
            chooser.chooses("delegate", [row["operator"], *row["patterns"]])
    return list(merged.values())


def delegate_list_warnings(profiles: Iterable[Profile]) -> list[str]:
    """Returns warnings about `delegate:` patterns that had no effect in a run."""
    rows: list[Row] = []
    selection = Selection()
    for profile in profiles:
        rows += profile.details.get("graph_passes", ())
        selection = selection.then(profile.selection)
    if not any("partitioner" in row for row in rows):
        return ["no partitioner was seen to finish, so the delegate: patterns did nothing"]
    chooser = Chooser(selection.of_kind("delegate"))
    summarise(rows, chooser)
    return chooser.warnings(chooser.unmatched())


def _pass_cells(row: Row, frame: FrameRow) -> tuple[str, ...]:
    sizes = (round(row[key] / (row["calls"] or 1)) for key in ("nodes_before", "nodes_after"))
    return (
        *(amount(frame.total, "s"), amount(frame.self_time, "s")),
        *(count(row[key]) for key in ("calls", "retraces", "recompiles")),
        " > ".join(map(count, sizes)),
        *(row["name"], ", ".join(f"{row[key]:,} {key}" for key in _FAULTS if row[key])),
    )


def _decision(row: Row) -> str:
    patterns = f" ({', '.join(dict.fromkeys(row['patterns']))})" if row["patterns"] else ""
    if not row["decided_by"]:
        return "the partitioner"
    if row["decided_by"] == "allow" and not row["delegated"]:
        return "the allow list, which lacks it"
    return f"the {row['decided_by']} list{patterns}"


def sections(rows: Sequence[Row], frames: Mapping[str, FrameRow]) -> Iterator[Section]:
    passes = [(r, frames[r["frame"]]) for r in rows if r["kind"] == "pass" and r["frame"] in frames]
    passes.sort(key=lambda pair: -pair[1].self_time)
    heading = (
        "total",
        "self",
        "calls",
        "re-traces",
        "recompiles",
        "nodes",
        "pass",
        "wasteful calls",
    )
    cells = [_pass_cells(*pair) for pair in passes]
    owners = [[frame.frame.id] for _, frame in passes]
    yield Section(_TITLE * bool(cells), heading, cells, text_columns=2, row_frames=owners)

    operators = [row for row in rows if row["kind"] == "operator"]
    for name in dict.fromkeys(row["partitioner"] for row in operators):
        own = (row for row in operators if row["partitioner"] == name)
        table = [
            (
                count(r["nodes"]),
                "delegated" if r["delegated"] else "CPU",
                r["operator"],
                _decision(r),
            )
            for r in sorted(own, key=lambda row: (row["delegated"], row["operator"]))
        ]
        yield Section(name, ("nodes", "place", "operator", "decided by"), table, text_columns=3)

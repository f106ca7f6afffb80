"""Adds pipelines' records up over threads and processes, and applies the lists to them."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from instrument.base.selection import Chooser

Row = dict[str, Any]

_ADDED = (
    *("runs", "finished", "allocations", "allocated_bytes", "computed", "needed"),
    *("entries", "iterations", "points", "time", "overhead"),
)
_LARGEST = ("peak_bytes", "stack_bytes")
# Each list in a record, and the keys that tell its rows apart.
_LISTS = {
    "arguments": ("values",),
    "funcs": ("name",),
    "sites": ("frame",),
    "threads": ("pid", "tid"),
}


def _add(into: Row, row: Row) -> None:
    for key, value in row.items():
        if key in _ADDED:
            into[key] = None if into[key] is None or value is None else into[key] + value
        elif key in _LARGEST:
            into[key] = max(into[key], value)
        elif key in _LISTS:
            into[key] = into[key] + value


def _combine(rows: Iterable[Row], identity: Sequence[str]) -> list[Row]:
    combined: dict[str, Row] = {}
    for row in rows:
        key = json.dumps([row[name] for name in identity])
        if key in combined:
            _add(combined[key], row)
        else:
            combined[key] = dict(row)
    for row in combined.values():
        row.update({key: _combine(row[key], _LISTS[key]) for key in _LISTS if key in row})
    return list(combined.values())


def summarise(records: Sequence[Row], chooser: Chooser) -> list[Row]:
    chosen = (record for record in records if chooser.chooses("pipeline", [record["pipeline"]]))
    pipelines = _combine(chosen, ("pipeline", "target", "signature", "loop_nest", "unit"))
    for pipeline in pipelines:
        pipeline["arguments"].sort(key=lambda row: -row["runs"])
        pipeline["funcs"] = [f for f in pipeline["funcs"] if chooser.chooses("func", [f["name"]])]
        pipeline["sites"] = [
            s for s in pipeline["sites"] if chooser.chooses("func", [s["name"], s["func"]])
        ]
        for func in pipeline["funcs"]:
            # A run that did not finish computed points, but does not count those that it needed.
            if pipeline["finished"] != pipeline["runs"]:
                func["needed"] = None
            is_known = func["computed"] is not None and func["needed"]
            func["recompute"] = func["computed"] / func["needed"] if is_known else None
    return pipelines

"""The module's `details`: added up over processes, as tables, and as files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from instrument.base.formatting import amount, byte_size, count, plural
from instrument.modules.api import Section
from instrument.modules.vgf.statistics import BLOB_KINDS, blobs_in, bytes_of, check

Row = dict[str, Any]


def _documents(rows: Sequence[Row]) -> list[Row]:
    return [row["statistics"] for row in rows if row["kind"] == "statistics"]


def _merged(rows: Sequence[Row]) -> Row:
    sums = {key: sum(row[key] for row in rows) for key in ("dispatches", "timed", "total")}
    timed = [row for row in rows if row["timed"]]
    least = min((row["min"] for row in timed), default=None)
    return rows[0] | sums | {"min": least, "max": max((r["max"] for r in timed), default=None)}


def summarise(rows: Sequence[Row]) -> list[Row]:
    timings: dict[str, list[Row]] = {}
    for row in (row for row in rows if row["kind"] == "timing"):
        timings.setdefault(row["frame"], []).append(row)
    statistics = ({"kind": "statistics", "statistics": check(each)} for each in _documents(rows))
    return [*map(_merged, timings.values()), *statistics]


def _timing_cells(row: Row) -> tuple[str, ...]:
    times = (row["min"], row["total"] / row["timed"], row["max"]) if row["timed"] else ()
    figures = [amount(time, "s") for time in times] or "---"
    return count(row["dispatches"]), *figures, str(row["segment"]), row["name"]


def _blob_cells(key: tuple[int, str], blobs: Sequence[Mapping[str, Any]]) -> tuple[str, ...]:
    sizes = [len(bytes_of(blob)) for blob in blobs if blob["available"]]
    if not sizes:
        return str(key[0]), "-", key[1], f"not available: {blobs[-1].get('reason')}"
    kept = plural(len(sizes), "run") + " kept" if key[1] == BLOB_KINDS[2] else "available"
    return str(key[0]), byte_size(max(sizes)), key[1], kept


def sections(rows: Sequence[Row]) -> Iterator[Section]:
    graphs = [row for row in rows if row["kind"] == "timing"]
    timings, owners = [*map(_timing_cells, graphs)], [[row["frame"]] for row in graphs]
    heading = ("dispatches", "min", "mean", "max", "segment", "graph")
    yield Section(
        "Vulkan data graphs, on the device" * bool(timings), heading, timings, row_frames=owners
    )

    blobs: dict[tuple[int, str], list[Mapping[str, Any]]] = {}
    reasons = {}
    for document in _documents(rows):
        for segment, kind, blob in blobs_in(document):
            blobs.setdefault((segment, kind), []).append(blob)
        if not document.get("segments"):
            reasons["-", "-", "all", f"not available: {document.get('reason')}"] = True
    cells = [*(_blob_cells(*entry) for entry in blobs.items()), *reasons]
    has_data = any(blob["available"] for kept in blobs.values() for blob in kept)
    title = "Neural statistics" + " (--extract DIR writes them to files)" * has_data
    owners = [[g["frame"] for g in graphs if row[0] in ("-", str(g["segment"]))] for row in cells]
    columns = ("segment", "size", "blob", "state")
    yield Section(title * bool(cells), columns, cells, text_columns=2, row_frames=owners)


def files(rows: Sequence[Row]) -> Iterator[tuple[str, bytes]]:
    for number, document in enumerate(_documents(rows)):
        yield f"{number}/statistics.json", json.dumps(document).encode()
        for segment, kind, blob in blobs_in(document):
            if blob["available"]:
                yield f"{number}/segment-{segment}.{kind}.bin", bytes_of(blob)

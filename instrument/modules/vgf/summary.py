"""Adds up the module's `details` over processes, and turns them into tables and files.

There are two kinds of row. A `timing` row has the times of one segment (a data graph pipeline). A
`statistics` row has one document of neural statistics: see statistics.py.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from instrument.base.formatting import amount, byte_size, count, plural
from instrument.modules.api import Section
from instrument.modules.vgf.records import BlobKind
from instrument.modules.vgf.statistics import Document, StoredBlob, blobs_in, checked, key_of

Row = dict[str, Any]

_EVERY_SEGMENT = "-"  # in the table's column of segments


def _timing_rows(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["kind"] == "timing"]


def _documents(rows: Sequence[Row]) -> list[Document]:
    return [row["statistics"] for row in rows if row["kind"] == "statistics"]


def _merge_timings(rows: Sequence[Row]) -> Row:
    """Merges the rows that several processes have for one segment."""
    merged = dict(rows[0])
    for key in ("dispatches", "timed", "total"):
        merged[key] = sum(row[key] for row in rows)
    timed = [row for row in rows if row["timed"]]
    merged["min"] = min((row["min"] for row in timed), default=None)
    merged["max"] = max((row["max"] for row in timed), default=None)
    return merged


def summarise(rows: Sequence[Row]) -> list[Row]:
    """Returns one timing row for each segment, and then every document, after checking it."""
    timings_by_frame: dict[str, list[Row]] = {}
    for row in _timing_rows(rows):
        timings_by_frame.setdefault(row["frame"], []).append(row)
    summary = [_merge_timings(timings) for timings in timings_by_frame.values()]
    for document in _documents(rows):
        summary.append({"kind": "statistics", "statistics": checked(document)})
    return summary


def _timing_section(timings: Sequence[Row]) -> Section:
    table = []
    row_frames = []
    for row in timings:
        times = ["-", "-", "-"]
        if row["timed"]:
            mean = row["total"] / row["timed"]
            times = [amount(row["min"], "s"), amount(mean, "s"), amount(row["max"], "s")]
        table.append([count(row["dispatches"]), *times, str(row["segment"]), row["name"]])
        row_frames.append([row["frame"]])
    heading = ("dispatches", "min", "mean", "max", "segment", "graph")
    return Section("Vulkan data graphs, on the device", heading, table, row_frames=row_frames)


def _blob_cells(blobs: Sequence[StoredBlob]) -> list[str]:
    """Returns the table's row for all the blobs of one kind that one segment has."""
    latest = blobs[-1]
    sizes = [len(blob.data()) for blob in blobs if blob.is_available]
    if not sizes:
        size = "-"
        state = f"not available: {latest.entry.get('reason')}"
    elif latest.kind is BlobKind.STATISTICS_MEMORY:
        size = byte_size(max(sizes))
        state = f"{plural(len(sizes), 'run')} kept"
    else:
        size = byte_size(max(sizes))
        state = "available"
    return [str(latest.segment), size, key_of(latest.kind), state]


def _frames_of_segment(segment: str, timings: Sequence[Row]) -> list[str]:
    frames = []
    for row in timings:
        if segment in (_EVERY_SEGMENT, str(row["segment"])):
            frames.append(row["frame"])
    return frames


def _statistics_section(documents: Sequence[Document], timings: Sequence[Row]) -> Section:
    title = "Neural statistics"
    groups: dict[tuple[int, BlobKind], list[StoredBlob]] = {}
    for document in documents:
        for blob in blobs_in(document):
            groups.setdefault((blob.segment, blob.kind), []).append(blob)
            if blob.is_available:
                title = "Neural statistics (--extract DIR writes them to files)"
    table = [_blob_cells(blobs) for blobs in groups.values()]

    # A document without segments has one reason for all of them.
    for document in documents:
        cells = [_EVERY_SEGMENT, "-", "all", f"not available: {document.get('reason')}"]
        if not document.get("segments") and cells not in table:
            table.append(cells)

    row_frames = [_frames_of_segment(segment, timings) for segment, *_ in table]
    heading = ("segment", "size", "blob", "state")
    return Section(title, heading, table, text_columns=2, row_frames=row_frames)


def sections(rows: Sequence[Row]) -> list[Section]:
    """Returns the table of times and the table of statistics, unless they are empty."""
    timings = _timing_rows(rows)
    both = [_timing_section(timings), _statistics_section(_documents(rows), timings)]
    return [section for section in both if section.rows]


def files(rows: Sequence[Row]) -> Iterator[tuple[str, bytes]]:
    """Yields the path and the content of each document and each blob, in a folder per document."""
    for number, document in enumerate(_documents(rows)):
        yield f"{number}/statistics.json", json.dumps(document).encode()
        for blob in blobs_in(document):
            if blob.is_available:
                yield f"{number}/segment-{blob.segment}.{key_of(blob.kind)}.bin", blob.data()

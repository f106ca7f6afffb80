"""The whole profile as JSON, which readers/stored_json.py reads back.

The manual lists the keys. The Python API makes its objects from the entries that are made here.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from instrument.profile.callers import callers_by_frame
from instrument.profile.latency import Latency
from instrument.profile.latency_totals import latencies_by_frame
from instrument.profile.line_totals import Lines, lines_by_frame
from instrument.profile.model import BLOCKED, Profile, Thread
from instrument.profile.totals import Row, Summary, sorted_rows, summarise
from instrument.profile.uncertainty import uncertain_frames
from instrument.readers.stored_json import OPENING, SCHEMA_VERSION
from instrument.views.advice import advice_entries
from instrument.views.latency_entries import frame_latency_entries, thread_latency_entries
from instrument.views.line_entries import LineTable, frame_line_entries
from instrument.views.text import Layout
from instrument.views.tree_entries import metrics_entry, tree_entries
from instrument.views.wait_entries import deadlock_entries, lock_entries, position_entry

_ENTRIES_IN_A_PIECE = 1000


def row_fields(row: Row) -> dict[str, Any]:
    """Returns the keys of a frame that the CSV has too."""
    frame = row.frame
    return {
        "id": frame.id,
        "name": frame.name,
        "kind": frame.kind,
        "module": frame.module,
        "file": frame.file,
        "line": frame.line,
        "calls": row.calls,
        "self": row.self_time,
        "total": row.total,
        "unit": frame.unit,
        "clock": frame.clock,
        "timing": frame.timing,
        "samples": row.samples,
    }


def _frame_entry(
    row: Row, lines: Lines | None, latency: Latency | None, is_uncertain: bool
) -> dict[str, Any]:
    frame = row.frame
    entry = row_fields(row)
    entry["linkage_name"] = frame.linkage_name
    entry["path"] = frame.path
    entry["targets"] = frame.targets
    if frame.within:
        entry["within"] = dict(frame.within)
    if frame.is_parallel:
        entry["parallel"] = True
    if frame.inlined:
        entry["inlined"] = frame.inlined
    if frame.is_inlined:
        entry["is_inlined"] = True
    if is_uncertain:
        entry["uncertain"] = True
    if row.metrics:
        entry["metrics"] = metrics_entry(row.metrics)
    if latency:
        entry |= frame_latency_entries(latency)
    if lines:
        entry["lines"] = frame_line_entries(lines)
        if frame.built_at is not None:
            entry["built_at"] = frame.built_at
    return entry


def frame_entries(summary: Summary, rows: Iterable[Row]) -> Iterator[dict[str, Any]]:
    """Yields the entries of `frames`, for a summary's rows in any order."""
    lines = lines_by_frame(summary)
    latencies = latencies_by_frame(summary.profile)
    uncertain = uncertain_frames(summary.rows)
    callers = callers_by_frame(summary.profile)
    for row in rows:
        key = row.frame.id
        entry = _frame_entry(row, lines.get(key), latencies.get(key), key in uncertain)
        if key in callers:
            entry["callers"] = callers[key]
        yield entry


def _thread_without_tree(profile: Profile, thread: Thread) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "name": thread.name,
        "program": thread.program,
        "pid": thread.pid,
        "tid": thread.tid,
        "members": thread.members,
        "label": thread.job.label,
    }
    loops, loop_seconds = thread.speed_loop
    only_if_set = {
        "test": thread.job.test,
        "repeats": sorted(thread.repeats),
        "run": thread.run,
        "link": thread.link,
        "earlier_processes": thread.earlier_processes,
        "metrics": [metric.name for metric in thread.metrics],
        "started": thread.started,
        "binaries": [{"path": path, "build_id": key} for path, key in sorted(thread.binaries)],
        "modes": sorted(thread.modes),
        "speed_loop": {"count": loops, "seconds": loop_seconds} if loops else None,
        "positions": [position_entry(position) for position in thread.positions],
        "latencies": thread_latency_entries(profile, thread),
        "callers": thread.callers,
    }
    for key, value in only_if_set.items():
        if value:
            entry[key] = value
    entry["calls"] = thread.calls
    return entry


def _joined(separator: str, entries: Iterable[str]) -> Iterator[str]:
    """Does as str.join(), a piece at a time."""
    remaining = iter(entries)
    before = ""
    while batch := list(islice(remaining, _ENTRIES_IN_A_PIECE)):
        yield before + separator.join(batch)
        before = separator


def _list_member(key: str, entries: Iterable[str]) -> Iterator[str]:
    """Puts each entry on a line: grep can read that, and it is quicker than indents."""
    pieces = _joined(",\n  ", entries)
    first = next(pieces, None)
    if first is None:
        yield f',\n "{key}": []'
        return
    yield f',\n "{key}": [\n  {first}'
    yield from pieces
    yield "\n ]"


def _member(key: str, value: Any) -> Iterator[str]:
    """Yields a key of the top level and its value, after a comma."""
    if isinstance(value, list):
        yield from _list_member(key, map(json.dumps, value))
    else:
        yield f',\n "{key}": {json.dumps(value)}'


def _threads_member(profile: Profile, lines: LineTable) -> Iterator[str]:
    if not profile.threads:
        yield from _member("threads", [])
        return
    before = ',\n "threads": [\n  '
    for thread in profile.threads:
        head = json.dumps(_thread_without_tree(profile, thread))
        yield before + head.removesuffix("}") + ', "tree": ['
        # With only this thread, because the work for each must not grow with the number of threads.
        alone = Profile(profile.frames, [thread])
        yield from _joined(", ", tree_entries(alone, thread.root, lines))
        yield "]}"
        before = ",\n  "
    yield "\n ]"


def json_pieces(profile: Profile, layout: Layout) -> Iterator[str]:
    """Yields the profile as JSON, in pieces, so that the whole text need never be in memory.

    The layout's metric changes only the order of `frames`.
    """
    summary = summarise(profile)
    yield OPENING
    yield from _member("schema_version", SCHEMA_VERSION)
    yield from _member("complete", profile.complete)
    yield from _member("warnings", profile.warnings)
    yield from _member("labels", profile.labels)
    if profile.window:
        yield from _member("window", profile.window._asdict())
    metrics = {}
    for metric in profile.metrics().values():
        metrics[metric.name] = {"unit": metric.unit, "help": metric.help}
    if metrics:
        yield from _member("metrics", metrics)

    rows = sorted_rows(summary.rows, "self", layout.metric)
    yield from _list_member("frames", map(json.dumps, frame_entries(summary, rows)))
    yield from _list_member("tree", tree_entries(profile, summary.root))
    table = LineTable()
    yield from _threads_member(profile, table)
    if source_lines := table.entries():
        yield from _member("source_lines", source_lines)
    if BLOCKED in profile.metrics().values():
        yield from _member("locks", lock_entries(summary.root))
        yield from _member("deadlocks", deadlock_entries(profile))
    yield from _member("details", profile.details)
    yield from _member("advice", advice_entries(summary))
    yield "\n}\n"


def json_view(profile: Profile, layout: Layout) -> str:
    """Returns the profile as JSON, in one string."""
    return "".join(json_pieces(profile, layout))

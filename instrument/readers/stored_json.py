"""Reads back what `report --format json` wrote. It needs neither binaries nor modules.

A script may have changed or written the file, so the type of every value is checked. The trees
are read from `threads`. Totals, and the figures in `frames`, are computed from those again.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from instrument.base.errors import InstrumentError
from instrument.formats.reader import LinesOf, Reader, Reading
from instrument.profile.callers import add_callers
from instrument.profile.model import (
    CPU,
    MEASURED,
    MERGED,
    SAMPLED,
    Frame,
    Job,
    Metric,
    Node,
    Profile,
    Tally,
    Thread,
    Window,
)
from instrument.readers.json_values import (
    integer,
    number,
    optional_integer,
    optional_text,
    text,
    texts,
    typed,
)
from instrument.readers.stored_latency import has_watched_frames, read_latencies
from instrument.readers.stored_lines import LINE_KEYS, LineReader
from instrument.readers.stored_waits import WAIT_KEYS, add_waits, read_position
from instrument.registry import declared_metrics

SCHEMA = "instrument.profile"
SCHEMA_VERSION = 1
OPENING = f'{{\n "schema": "{SCHEMA}"'  # how a file that we wrote starts

# What is around the tree over all threads, in a file that we wrote. No string has a raw line break.
_TREE_START = b'\n "tree": [\n'
_TREE_END = b'\n ],\n "threads": ['

_BYTE_ORDER_MARKS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"
_ONLY_CPU = {CPU.name}  # the metrics of most nodes, which only repeat the self time
_WRITE_AGAIN = "write it again with `instrument report --format json`"


def _starts_like_an_object(head: bytes) -> bool:
    without_zeros = head.replace(b"\0", b"")  # which leaves the ASCII of UTF-16 and UTF-32
    return without_zeros.lstrip(_BYTE_ORDER_MARKS_AND_SPACE).startswith(b"{")


def _frame(row: dict[str, Any]) -> Frame:
    timing = text(row.get("timing", MEASURED))
    if timing not in (MEASURED, SAMPLED, MERGED):
        raise TypeError(f"{timing!r} is no timing")
    within = [(kind, text(name)) for kind, name in row.get("within", {}).items()]
    return Frame(
        name=text(row["name"]),
        kind=text(row["kind"]),
        module=text(row.get("module") or ""),
        file=optional_text(row.get("file")),
        line=optional_integer(row.get("line")),
        linkage_name=text(row.get("linkage_name", "")),
        unit=text(row.get("unit", "s")),
        clock=text(row.get("clock", "wall")),
        timing=timing,
        path=optional_text(row.get("path")),
        targets=tuple(texts(row.get("targets", []))),
        within=tuple(within),
        is_parallel=typed(row.get("parallel", False), bool),
        inlined=tuple(texts(row.get("inlined", []))),
        is_inlined=typed(row.get("is_inlined", False), bool),
        built_at=number(row["built_at"]) if "built_at" in row else None,
    )


def _as_one_thread(stored: dict[str, Any]) -> dict[str, Any]:
    """Makes a thread of the flat table, for a file that a script wrote without `threads`."""
    calls = {}
    tree = []
    for row in stored["frames"]:
        if row.get("calls") is not None:
            calls[row["id"]] = row["calls"]
        tree.append({"samples": 0, **row, "frame": row["id"]})
    identity = {"name": "", "program": "", "pid": 0, "tid": 0, "members": 1}
    return {**identity, "metrics": list(stored.get("metrics", {})), "calls": calls, "tree": tree}


class _ThreadReader:
    """Reads the threads of one file. Creating it adds the file's frames to the profile."""

    def __init__(self, stored: dict[str, Any], profile: Profile, reading: Reading) -> None:
        # An id in the file may be anything that a script chose, so each is computed again.
        self._frame_ids = {row["id"]: profile.add_frame(_frame(row)) for row in stored["frames"]}
        self._wants_latencies = reading.wants_latencies
        wants_lines = reading.lines_of & (LinesOf.SAMPLES | LinesOf.CALLS)
        self._lines = LineReader(stored) if wants_lines else None
        self._default_label = profile.labels[0] if len(profile.labels) == 1 else ""
        self._metrics: dict[str, Metric] = {}
        for name, fields in stored.get("metrics", {}).items():
            self._metrics[name] = Metric(name, text(fields["unit"]), text(fields.get("help", "")))

    def _metric(self, name: str) -> Metric:
        """A metric whose unit the file does not give is an installed module's, or else a count."""
        if name not in self._metrics:
            self._metrics[name] = declared_metrics().get(name) or Metric(name, "count")
        return self._metrics[name]

    def _add_metrics(self, thread: Thread, node: Node, stored: dict[str, Any]) -> None:
        for name, amounts in stored.items():
            metric = self._metric(name)
            own = number(amounts["self"])
            thread.add_metric(metric)
            # CPU time is the self time. A zero is there only for the sake of the total.
            if metric != CPU and (own or not amounts.get("total")):
                node.add_metrics({name: own})

    def _add_tree(self, thread: Thread, entries: list[dict[str, Any]]) -> None:
        frame_ids = self._frame_ids
        has_cpu = CPU in thread.metrics
        nodes: dict[int | None, Node] = {None: thread.root}  # by index
        for index, entry in enumerate(entries):
            calls, time, samples = entry.get("calls"), entry["self"], entry["samples"]
            # The usual case is tested here, because three calls for each node would be slow.
            are_integers = type(calls) is int and type(samples) is int
            if not (are_integers and type(time) is float and math.isfinite(time)):
                calls = optional_integer(calls)
                time = float(number(time))
                samples = integer(samples)
            node = Node(frame_ids[entry["frame"]], calls, time, samples, {})
            if "links" in entry:
                node.links = tuple(texts(entry["links"]))
            if "metrics" in entry and not (has_cpu and entry["metrics"].keys() == _ONLY_CPU):
                self._add_metrics(thread, node, entry["metrics"])
            if not WAIT_KEYS.isdisjoint(entry):
                add_waits(node, entry)
            if self._lines and not LINE_KEYS.isdisjoint(entry):
                self._lines.add_lines(node, entry)
            # Two entries are one path if their frames turn out to have the same id.
            nodes[index] = nodes[entry.get("parent")].children.setdefault(node.frame, node)
            if nodes[index] is not node:
                nodes[index].add(node)

    def read(self, stored: dict[str, Any]) -> Thread:
        label = text(stored.get("label", self._default_label))
        thread = Thread(
            name=text(stored["name"]),
            program=text(stored["program"]),
            pid=integer(stored["pid"]),
            tid=integer(stored["tid"]),
            members=integer(stored["members"]),
            link=text(stored.get("link", "")),
            run=text(stored.get("run", "")),
            job=Job(label, text(stored.get("test", ""))),
            repeats=frozenset(texts(stored.get("repeats", []))),
            earlier_processes=integer(stored.get("earlier_processes", 0)),
            modes=frozenset(texts(stored.get("modes", []))),
            started=number(stored.get("started", 0)),
            binaries=frozenset(
                (text(each["path"]), text(each["build_id"])) for each in stored.get("binaries", ())
            ),
        )
        if "speed_loop" in stored:
            loop = stored["speed_loop"]
            thread.speed_loop = Tally(integer(loop["count"]), number(loop["seconds"]))
        for entry in stored.get("positions", ()):
            thread.positions += (read_position(entry, self._frame_ids),)
        for name in texts(stored.get("metrics", [])):
            thread.add_metric(self._metric(name))
        for stored_id, count in stored["calls"].items():
            frame_id = self._frame_ids[stored_id]
            thread.calls[frame_id] = thread.calls.get(frame_id, 0) + integer(count)
        for callee, counts in stored.get("callers", {}).items():
            for caller, count in counts.items():
                pair = {
                    self._frame_ids[callee]: {caller and self._frame_ids[caller]: integer(count)}
                }
                add_callers(thread.callers, pair)
        latencies = stored.get("latencies", {})
        if self._wants_latencies or has_watched_frames(latencies):
            thread.latencies = read_latencies(latencies, self._frame_ids)
        self._add_tree(thread, stored["tree"])
        return thread


def _profile(stored: dict[str, Any], reading: Reading) -> Profile:
    profile = Profile(
        complete=typed(stored["complete"], bool),
        warnings=texts(stored["warnings"]),
        labels=texts(stored.get("labels", [])),
        details={name: typed(rows, list) for name, rows in stored.get("details", {}).items()},
    )
    if "window" in stored:
        profile.window = Window(*(number(stored["window"][key]) for key in Window._fields))
    reader = _ThreadReader(stored, profile, reading)
    if "threads" in stored:
        profile.threads = [reader.read(thread) for thread in stored["threads"]]
    else:
        profile.threads = [reader.read(_as_one_thread(stored))]
    return profile


def _without_merged_tree(data: bytes) -> bytes | None:
    """Cuts the tree over all threads out of a file that we wrote: it is half, and is not used."""
    start = data.find(_TREE_START)
    end = data.find(_TREE_END, start)
    if not data.startswith(OPENING.encode()) or start < 0 or end < 0:
        return None
    if data.find(b"\n ]", start) != end:  # a script has put another key between the two
        return None
    view = memoryview(data)  # whose slices are no copies
    return b"".join([view[: start + len(_TREE_START)], view[end:]])


def _shortened_text(path: Path) -> str | None:
    shorter = _without_merged_tree(path.read_bytes())
    return shorter.decode() if shorter else None


def _parse(path: Path) -> Any:
    with suppress(ValueError):  # The error must give its place in the whole file.
        shorter = _shortened_text(path)
        if shorter:
            return json.loads(shorter)
    return json.loads(path.read_bytes())


def _read_file(path: Path, reading: Reading) -> Profile:
    try:
        stored = _parse(path)
    except (ValueError, RecursionError) as error:
        cause = f"{path} is truncated or is not JSON ({error})"
        raise InstrumentError(cause, _WRITE_AGAIN) from None
    if stored.get("schema") != SCHEMA:
        raise InstrumentError(f"{path} is JSON, but not a profile", _WRITE_AGAIN)
    try:
        if integer(stored["schema_version"]) > SCHEMA_VERSION:
            raise InstrumentError(
                f"{path} has schema version {stored['schema_version']}, newer than the "
                f"{SCHEMA_VERSION} that this release reads",
                "upgrade cmake-instrument",
            )
        return _profile(stored, reading)
    except KeyError as error:
        raise InstrumentError(f"{path} is damaged ({error} is missing)", _WRITE_AGAIN) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InstrumentError(f"{path} is damaged ({error})", _WRITE_AGAIN) from None


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    for path in reading.progress(paths, "reports"):
        try:
            profile = _read_file(path, reading)
        except InstrumentError as error:
            reading.failures[path] = error
            continue
        for thread in profile.threads:
            if not thread.repeats:
                thread.repeats = frozenset([thread.run or str(path)])
        yield profile


STORED_JSON = Reader("JSON", _starts_like_an_object, _read)

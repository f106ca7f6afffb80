"""Reads back what `report --format json` wrote. It needs neither binaries nor modules.

A script may have changed or written the file, so the type of every value is checked. The trees
are read from `threads`. Totals, and the figures in `frames`, are computed from those again.
"""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from instrument.base.errors import InstrumentError
from instrument.formats.reader import Reader, Reading
from instrument.profile.model import (
    MEASURED,
    MERGED,
    SAMPLED,
    Frame,
    Job,
    Metric,
    Node,
    Profile,
    Thread,
)
from instrument.registry import declared_metrics

SCHEMA = "instrument.profile"
SCHEMA_VERSION = 1

_BYTE_ORDER_MARKS_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"
_WRITE_AGAIN = "write it again with `instrument report --format json`"

T = TypeVar("T")


def _starts_like_an_object(head: bytes) -> bool:
    without_zeros = head.replace(b"\0", b"")  # which leaves the ASCII of UTF-16 and UTF-32
    return without_zeros.lstrip(_BYTE_ORDER_MARKS_AND_SPACE).startswith(b"{")


def _typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is no {kind.__name__}")
    return value


def _text(value: Any) -> str:
    return _typed(value, str)


def _optional_text(value: Any) -> str | None:
    return None if value is None else _typed(value, str)


def _texts(values: Any) -> list[str]:
    return [_typed(value, str) for value in _typed(values, list)]


def _integer(value: Any) -> int:
    """Also takes 3.0, which some tools write for 3."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return _typed(value, int)


def _optional_integer(value: Any) -> int | None:
    return None if value is None else _integer(value)


def _number(value: Any) -> float:
    """Leaves an integer as it is, so that large counts stay exact."""
    if type(value) not in (int, float) or not math.isfinite(value):
        raise TypeError(f"{value!r:.40} is no float")
    number: float = value
    return number


def _frame(row: dict[str, Any]) -> Frame:
    timing = _text(row.get("timing", MEASURED))
    if timing not in (MEASURED, SAMPLED, MERGED):
        raise TypeError(f"{timing!r} is no timing")
    within = [(kind, _text(name)) for kind, name in row.get("within", {}).items()]
    return Frame(
        name=_text(row["name"]),
        kind=_text(row["kind"]),
        module=_text(row.get("module") or ""),
        file=_optional_text(row.get("file")),
        line=_optional_integer(row.get("line")),
        linkage_name=_text(row.get("linkage_name", "")),
        unit=_text(row.get("unit", "s")),
        clock=_text(row.get("clock", "wall")),
        timing=timing,
        path=_optional_text(row.get("path")),
        targets=tuple(_texts(row.get("targets", []))),
        within=tuple(within),
        is_parallel=_typed(row.get("parallel", False), bool),
        inlined=tuple(_texts(row.get("inlined", []))),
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

    def __init__(self, stored: dict[str, Any], profile: Profile) -> None:
        # An id in the file may be anything that a script chose, so each is computed again.
        self._frame_ids = {row["id"]: profile.add_frame(_frame(row)) for row in stored["frames"]}
        self._default_label = profile.labels[0] if len(profile.labels) == 1 else ""
        self._metrics: dict[str, Metric] = {}
        for name, fields in stored.get("metrics", {}).items():
            self._metrics[name] = Metric(name, _text(fields["unit"]), _text(fields.get("help", "")))

    def _metric(self, name: str) -> Metric:
        """A metric whose unit the file does not give is an installed module's, or else a count."""
        if name not in self._metrics:
            self._metrics[name] = declared_metrics().get(name) or Metric(name, "count")
        return self._metrics[name]

    def _add_tree(self, thread: Thread, entries: list[dict[str, Any]]) -> None:
        frame_ids = self._frame_ids
        nodes: dict[int | None, Node] = {None: thread.root}  # by index
        for index, entry in enumerate(entries):
            calls, time, samples = entry.get("calls"), entry["self"], entry["samples"]
            # The usual case is tested here, because three calls for each node would be slow.
            are_integers = type(calls) is int and type(samples) is int
            if not (are_integers and type(time) is float and math.isfinite(time)):
                calls = _optional_integer(calls)
                time = float(_number(time))
                samples = _integer(samples)
            node = Node(frame_ids[entry["frame"]], calls, time, samples, {})
            if "links" in entry:
                node.links = tuple(_texts(entry["links"]))
            if "metrics" in entry:
                for name, amounts in entry["metrics"].items():
                    thread.add_value(self._metric(name), node, _number(amounts["self"]))
            # Two entries are one path if their frames turn out to have the same id.
            nodes[index] = nodes[entry.get("parent")].children.setdefault(node.frame, node)
            if nodes[index] is not node:
                nodes[index].add(node)

    def read(self, stored: dict[str, Any]) -> Thread:
        label = _text(stored.get("label", self._default_label))
        thread = Thread(
            name=_text(stored["name"]),
            program=_text(stored["program"]),
            pid=_integer(stored["pid"]),
            tid=_integer(stored["tid"]),
            members=_integer(stored["members"]),
            link=_text(stored.get("link", "")),
            run=_text(stored.get("run", "")),
            job=Job(label, _text(stored.get("test", ""))),
            repeats=frozenset(_texts(stored.get("repeats", []))),
            earlier_processes=_integer(stored.get("earlier_processes", 0)),
        )
        for name in _texts(stored.get("metrics", [])):
            thread.add_metric(self._metric(name))
        for stored_id, count in stored["calls"].items():
            frame_id = self._frame_ids[stored_id]
            thread.calls[frame_id] = thread.calls.get(frame_id, 0) + _integer(count)
        self._add_tree(thread, stored["tree"])
        return thread


def _profile(stored: dict[str, Any]) -> Profile:
    profile = Profile(
        complete=_typed(stored["complete"], bool),
        warnings=_texts(stored["warnings"]),
        labels=_texts(stored.get("labels", [])),
        details={name: _typed(rows, list) for name, rows in stored.get("details", {}).items()},
    )
    reader = _ThreadReader(stored, profile)
    if "threads" in stored:
        profile.threads = [reader.read(thread) for thread in stored["threads"]]
    else:
        profile.threads = [reader.read(_as_one_thread(stored))]
    return profile


def _read_file(path: Path) -> Profile:
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        cause = f"{path} is truncated or is not JSON ({error})"
        raise InstrumentError(cause, _WRITE_AGAIN) from None
    if stored.get("schema") != SCHEMA:
        raise InstrumentError(f"{path} is JSON, but not a profile", _WRITE_AGAIN)
    try:
        if _integer(stored["schema_version"]) > SCHEMA_VERSION:
            raise InstrumentError(
                f"{path} has schema version {stored['schema_version']}, newer than the "
                f"{SCHEMA_VERSION} that this release reads",
                "upgrade cmake-instrument",
            )
        return _profile(stored)
    except KeyError as error:
        raise InstrumentError(f"{path} is damaged ({error} is missing)", _WRITE_AGAIN) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InstrumentError(f"{path} is damaged ({error})", _WRITE_AGAIN) from None


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    for path in reading.progress(paths, "reports"):
        try:
            profile = _read_file(path)
        except InstrumentError as error:
            reading.failures[path] = error
            continue
        for thread in profile.threads:
            if not thread.repeats:
                thread.repeats = frozenset([thread.run or str(path)])
        yield profile


STORED_JSON = Reader("JSON", _starts_like_an_object, _read)

"""The reader of what `report --format json` wrote. It needs no binaries."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from instrument.base.errors import InstrumentError
from instrument.formats.reader import Reader, Reading
from instrument.profile.model import MEASURED, MERGED, SAMPLED, Frame, Job, Node, Profile, Thread

SCHEMA = "instrument.profile"
SCHEMA_VERSION = 1

T = TypeVar("T")


def _recognises(head: bytes) -> bool:
    """By the start of an object, in any encoding that JSON is saved in."""
    return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{")


def _typed(value: Any, kind: type[T]) -> T:
    if type(value) is kind and kind is not float:
        return value
    if kind is float and isinstance(value, int | float) and math.isfinite(value):
        value = float(value)
    elif kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    elif kind is float or not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is no {kind.__name__}")
    return value  # type: ignore[no-any-return]


def _optional(value: Any, kind: type[T]) -> T | None:
    return None if value is None else _typed(value, kind)


def _strings(values: Any) -> list[str]:
    return [_typed(value, str) for value in _typed(values, list)]


def _frame(row: dict[str, Any]) -> Frame:
    timing = _typed(row.get("timing", MEASURED), str)
    if timing not in (MEASURED, SAMPLED, MERGED):
        raise TypeError(f"{timing!r} is no timing")
    return Frame(
        _typed(row["name"], str),
        _typed(row["kind"], str),
        _typed(row.get("module") or "", str),
        _optional(row.get("file"), str),
        _optional(row.get("line"), int),
        _typed(row.get("linkage_name", ""), str),
        _typed(row.get("unit", "s"), str),
        _typed(row.get("clock", "wall"), str),
        timing,
        _optional(row.get("path"), str),
        tuple(_strings(row.get("targets", []))),
        tuple([(kind, _typed(name, str)) for kind, name in row.get("within", {}).items()]),
        _typed(row.get("parallel", False), bool),
        tuple(_strings(row.get("inlined", []))),
    )


def _add_tree(root: Node, entries: list[dict[str, Any]], ids: dict[str, str]) -> None:
    nodes: dict[int | None, Node] = {None: root}
    for index, entry in enumerate(entries):
        calls, time, samples = entry.get("calls"), entry["self"], entry["samples"]
        if not (type(calls) is type(samples) is int and type(time) is float and time - time == 0):
            calls, time, samples = _optional(calls, int), _typed(time, float), _typed(samples, int)
        links = tuple(_strings(entry["links"])) if "links" in entry else ()
        node = Node(ids[entry["frame"]], calls, time, samples, {}, links)
        nodes[index] = nodes[entry.get("parent")].children.setdefault(node.frame, node)
        if nodes[index] is not node:
            nodes[index].add(node)


def _thread(stored: dict[str, Any], ids: dict[str, str], label: str) -> Thread:
    thread = Thread(
        _typed(stored["name"], str),
        _typed(stored["program"], str),
        _typed(stored["pid"], int),
        _typed(stored["tid"], int),
        _typed(stored["members"], int),
        link=_typed(stored.get("link", ""), str),
        run=_typed(stored.get("run", ""), str),
        job=Job(_typed(stored.get("label", label), str), _typed(stored.get("test", ""), str)),
        repeats=frozenset(_strings(stored.get("repeats", []))),
        earlier_processes=_typed(stored.get("earlier_processes", 0), int),
    )
    for frame, count in stored["calls"].items():
        thread.calls[ids[frame]] = thread.calls.get(ids[frame], 0) + _typed(count, int)
    _add_tree(thread.root, stored["tree"], ids)
    return thread


def _as_one_thread(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """For a flat table that a script wrote or cut down."""
    return {
        "name": "",
        "program": "",
        "pid": 0,
        "tid": 0,
        "members": 1,
        "calls": {row["id"]: row["calls"] for row in rows if row.get("calls") is not None},
        "tree": [{"samples": 0, **row, "frame": row["id"]} for row in rows],
    }


def _profile(stored: dict[str, Any]) -> Profile:
    profile = Profile(
        complete=_typed(stored["complete"], bool),
        warnings=_strings(stored["warnings"]),
        labels=_strings(stored.get("labels", [])),
        details={name: _typed(rows, list) for name, rows in stored.get("details", {}).items()},
    )
    ids = {row["id"]: profile.add_frame(_frame(row)) for row in stored["frames"]}
    threads = stored["threads"] if "threads" in stored else [_as_one_thread(stored["frames"])]
    label = profile.labels[0] if len(profile.labels) == 1 else ""
    profile.threads = [_thread(thread, ids, label) for thread in threads]
    return profile


def _read_one(path: Path) -> Profile:
    again = "write it again with `instrument report --format json`"
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InstrumentError(f"{path} is truncated or is not JSON ({error})", again) from None
    if stored.get("schema") != SCHEMA:
        raise InstrumentError(f"{path} is JSON, but not a profile", again)
    try:
        if _typed(stored["schema_version"], int) > SCHEMA_VERSION:
            raise InstrumentError(
                f"{path} has schema version {stored['schema_version']}, newer than the "
                f"{SCHEMA_VERSION} that this release reads",
                "upgrade cmake-instrument",
            )
        return _profile(stored)
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InstrumentError(f"{path} is damaged ({cause})", again) from None


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    for path in reading.progress(paths, "reports"):
        try:
            profile = _read_one(path)
        except InstrumentError as error:
            reading.failures[path] = error
            continue
        for thread in profile.threads:
            thread.repeats = thread.repeats or frozenset([thread.run or str(path)])
        yield profile


STORED_JSON = Reader("JSON", _recognises, _read)

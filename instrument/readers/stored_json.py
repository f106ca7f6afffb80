"""The reader of what `report --format json` wrote. It needs no binaries."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from instrument.errors import InstrumentError
from instrument.profile.model import Frame, Node, Profile, Thread
from instrument.readers.interface import Reader, Reading

SCHEMA = "instrument.profile"
SCHEMA_VERSION = 1

T = TypeVar("T")


def _recognises(head: bytes) -> bool:
    """By the start of an object, in any encoding that JSON is saved in."""
    return head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"{")


def _typed(value: Any, kind: type[T]) -> T:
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
    return Frame(
        _typed(row["name"], str),
        _typed(row["kind"], str),
        _typed(row["module"], str),
        _optional(row.get("file"), str),
        _optional(row.get("line"), int),
        _typed(row["linkage_name"], str),
        _typed(row["unit"], str),
        _typed(row["clock"], str),
        _typed(row["timing"], str),
        _optional(row.get("path"), str),
        tuple(_strings(row["targets"])),
        tuple((kind, _typed(name, str)) for kind, name in row.get("within", {}).items()),
        _typed(row.get("parallel", False), bool),
    )


def _thread(stored: dict[str, Any], ids: dict[str, str]) -> Thread:
    thread = Thread(
        _typed(stored["name"], str),
        _typed(stored["program"], str),
        _typed(stored["pid"], int),
        _typed(stored["tid"], int),
        _typed(stored["members"], int),
        calls={ids[frame]: _typed(count, int) for frame, count in stored["calls"].items()},
        link=_typed(stored.get("link", ""), str),
        run=_typed(stored.get("run", ""), str),
    )
    nodes: dict[int | None, Node] = {None: thread.root}
    for index, entry in enumerate(stored["tree"]):
        nodes[index] = nodes[entry.get("parent")].child(ids[entry["frame"]])
        calls, time = _optional(entry.get("calls"), int), _typed(entry["self"], float)
        links = tuple(_strings(entry["links"])) if "links" in entry else ()
        nodes[index].add(Node("", calls, time, _typed(entry["samples"], int), links=links))
    return thread


def _profile(stored: dict[str, Any]) -> Profile:
    profile = Profile(
        complete=_typed(stored["complete"], bool),
        warnings=_strings(stored["warnings"]),
        labels=_strings(stored["labels"]),
        details={name: _typed(records, list) for name, records in stored["details"].items()},
    )
    frames = {row["id"]: _frame(row) for row in stored["frames"]}
    if unknown := {frame.timing for frame in frames.values()} - {"measured", "sampled", "merged"}:
        raise TypeError(f"{unknown.pop()!r} is no timing")
    ids = {stored_id: profile.add_frame(frame) for stored_id, frame in frames.items()}
    profile.threads = [_thread(thread, ids) for thread in stored["threads"]]
    return profile


def _read_one(path: Path) -> Profile:
    again = "write it again with `instrument report --format json`"
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InstrumentError(f"{path} is truncated or is not JSON ({error}); {again}") from None
    if stored.get("schema") != SCHEMA:
        raise InstrumentError(f"{path} is JSON, but not a profile; {again}")
    try:
        if _typed(stored["schema_version"], int) > SCHEMA_VERSION:
            raise InstrumentError(
                f"{path} has schema version {stored['schema_version']}, newer than the "
                f"{SCHEMA_VERSION} that this release reads; upgrade cmake-instrument"
            )
        return _profile(stored)
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InstrumentError(f"{path} is damaged ({cause}); {again}") from None


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    for path in paths:
        try:
            yield _read_one(path)
        except InstrumentError as error:
            reading.failures[path] = error


STORED_JSON = Reader("JSON", _recognises, _read)

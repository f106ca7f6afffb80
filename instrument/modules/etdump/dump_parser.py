"""Parses an ETDump into methods and their events. No size or offset in it is trusted.

An ETDump is a flatbuffer. In a flatbuffer, a *table* is an object. It starts with the distance to
its *vtable*, which lists where each of the table's fields is, or 0 for a field that is absent.
Strings, vectors and other tables are reached by offsets from the field that holds them.

The flatbuffers package makes an object and several calls for each field, which is too slow for
hundreds of thousands of events. Here, one precompiled struct for each vtable unpacks a whole event.
"""

import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from instrument.modules.etdump.dump_header import flatbuffer_start, stated_size
from instrument.modules.etdump.events import Event, Method, Place

_unpack_u32 = struct.Struct("<I").unpack_from
_unpack_i32 = struct.Struct("<i").unpack_from
_unpack_u16 = struct.Struct("<H").unpack_from

_LONGEST_NAME = 1 << 16  # bytes
_SMALLEST_EVENT = 12  # bytes, for its offset and its table
_LATEST_METADATA_KEPT = 3
_LARGEST_32_BIT_TIME = 2**32 - 1
_NO_DELEGATE_ID = -1

# These are the numbers of the fields that we read, as in ExecuTorch's etdump_schema_flatcc.fbs.
_DUMP_RUNS = 1
_RUN_NAME = 0
_RUN_EVENTS = 3
_EVENT_PROFILE_EVENT = 0
_NAME = 0
_DELEGATE_NAME = 4
_METADATA = 5


class _Field(NamedTuple):
    code: str  # for the struct module
    default: int


_PROFILE_EVENT_FIELDS = (
    _Field("I", 0),  # the offset of its name
    _Field("i", 0),  # its chain
    _Field("i", -1),  # its instruction
    _Field("i", _NO_DELEGATE_ID),  # the number that a delegate gave it
    _Field("I", 0),  # the offset of the name that a delegate gave it
    _Field("I", 0),  # the offset of its metadata
    _Field("Q", 0),  # its start
    _Field("Q", 0),  # its end
)
_DEFAULTS = tuple(each.default for each in _PROFILE_EVENT_FIELDS)

# The next two are plain tuples, because one is made for every run of every event.
# This tells one event from another: its chain, instruction, name, delegate id and delegate name.
_EventKey = tuple[int, int, bytes, int, bytes]
# This is one run of an event: its key, its start, its end, and the position of its metadata or 0.
_EventRun = tuple[_EventKey, int, int, int]


class TruncatedError(ValueError):
    """Raised when a size or an offset leads past the end of the data."""


class _EventLayout(NamedTuple):
    """How to read the profile events that share one vtable."""

    unpack: Callable[[bytes, int], tuple[int, ...]]  # returns the fields that are present
    # Is given those fields followed by _DEFAULTS, and returns every field in the schema's order.
    arrange: Callable[[tuple[int, ...]], tuple[int, ...]]
    offsets: list[int]  # of each field in the table, or 0


def _event_layout(offsets: list[int]) -> _EventLayout:
    present = [number for number, offset in enumerate(offsets) if offset]
    present.sort(key=lambda number: offsets[number])
    codes = "<"
    for number in present:
        padding = offsets[number] - struct.calcsize(codes)
        if padding < 0:
            raise ValueError("an event's fields overlap")
        codes += f"{padding}x{_PROFILE_EVENT_FIELDS[number].code}"
    indices = []
    for number, offset in enumerate(offsets):
        if offset:
            indices.append(present.index(number))
        else:
            indices.append(len(present) + number)  # which is its default
    return _EventLayout(struct.Struct(codes).unpack_from, itemgetter(*indices), offsets)


class _Flatbuffer:
    """Reads the parts of an ETDump, which it names by their positions. Position 0 means absent.

    A read past the end raises TruncatedError or struct.error.
    """

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._layouts: dict[int, _EventLayout] = {}  # by vtable
        self._names: dict[bytes, bytes] = {}
        # Many offsets can point at one place, so a small file could ask for endless work.
        self._work_left = 8 * len(data)

    def _charge(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise ValueError("its offsets lead to far more than it can hold")

    def follow(self, position: int) -> int:
        """Returns where the offset at `position` points."""
        offset: int = _unpack_u32(self._data, position)[0]
        return position + offset

    def _vtable(self, table: int) -> int:
        vtable: int = table - _unpack_i32(self._data, table)[0]
        if vtable < 0:
            raise ValueError("a table lies before its start")
        return vtable

    def _field_offset(self, vtable: int, number: int) -> int:
        # A vtable is 16-bit numbers: its own size, the table's size, and each field's offset.
        entry = 4 + 2 * number
        if entry >= _unpack_u16(self._data, vtable)[0]:
            return 0
        offset: int = _unpack_u16(self._data, vtable + entry)[0]
        return offset

    def child(self, table: int, number: int) -> int:
        """Returns the string, vector or table that a field points to."""
        offset = self._field_offset(self._vtable(table), number)
        if not offset:
            return 0
        return self.follow(table + offset)

    def tables(self, vector: int) -> list[int]:
        """Returns the tables in a vector."""
        count = _unpack_u32(self._data, vector)[0] if vector else 0
        if count > len(self._data) // 4:
            raise TruncatedError
        self._charge(count * _SMALLEST_EVENT)
        first = vector + 4
        offsets = struct.unpack_from(f"<{count}I", self._data, first)
        return [first + 4 * index + offset for index, offset in enumerate(offsets)]

    def bytes_at(self, position: int) -> bytes:
        """Returns the content of a string, or of a vector of bytes."""
        size = _unpack_u32(self._data, position)[0] if position else 0
        end = position + 4 + size
        if end > len(self._data):
            raise TruncatedError
        self._charge(size // 16)
        return self._data[position + 4 : end]

    def _name_at(self, position: int) -> bytes:
        """Equal names are returned as one object, which saves memory and comparisons."""
        name = self.bytes_at(position)[:_LONGEST_NAME]
        return self._names.setdefault(name, name)

    def _add_layout(self, vtable: int) -> None:
        numbers = range(len(_PROFILE_EVENT_FIELDS))
        offsets = [self._field_offset(vtable, number) for number in numbers]
        self._layouts[vtable] = _event_layout(offsets)
        self._charge(_SMALLEST_EVENT)

    def event_runs(self, vector: int) -> list[_EventRun]:
        """Returns the profile events in a vector of events. This is the parser's hot loop."""
        found = []
        for event in self.tables(vector):
            table = self.child(event, _EVENT_PROFILE_EVENT)
            if not table:  # it is an allocation or a debug event
                continue
            vtable = self._vtable(table)
            if vtable not in self._layouts:
                self._add_layout(vtable)
            unpack, arrange, offsets = self._layouts[vtable]
            fields = arrange(unpack(self._data, table) + _DEFAULTS)
            to_name, chain, instruction, delegate_id, to_delegate_name, to_metadata, start, end = (
                fields
            )
            name = delegate_name = b""
            metadata = 0
            if to_name:
                name = self._name_at(table + offsets[_NAME] + to_name)
            if to_delegate_name:
                delegate_name = self._name_at(table + offsets[_DELEGATE_NAME] + to_delegate_name)
            if to_metadata:
                metadata = table + offsets[_METADATA] + to_metadata
            key = (chain, instruction, name, delegate_id, delegate_name)
            found.append((key, start, end, metadata))
        return found


@dataclass(slots=True)
class _Collected:
    """The runs of one event so far."""

    event: Event
    durations: list[float] = field(default_factory=list)
    latest_metadata: deque[int] | None = None  # their positions; most events have none


def _new_event(key: _EventKey, metadata: bytes, start: int, end: int) -> Event:
    chain, instruction, name, delegate_id, delegate_name = key
    place = Place(chain, instruction)
    if delegate_id != _NO_DELEGATE_ID:
        return Event(place, str(delegate_id), True, metadata, start, end)
    text = (delegate_name or name).decode(errors="replace")
    return Event(place, text, bool(delegate_name), metadata, start, end)


def _add_run(
    buffer: _Flatbuffer, run: list[_EventRun], events: dict[_EventKey, _Collected]
) -> None:
    """Adds one run of a method to that method's events."""
    for key, start, end, metadata in run:
        collected = events.get(key)
        if collected is None:
            event = _new_event(key, buffer.bytes_at(metadata), start, end)
            collected = events[key] = _Collected(event)
        elif metadata:
            if collected.latest_metadata is None:
                collected.latest_metadata = deque(maxlen=_LATEST_METADATA_KEPT)
            collected.latest_metadata.append(metadata)
        if end >= start:
            collected.durations.append(end - start)
        else:  # an NPU's counter has 32 bits, and wraps around
            collected.durations.append(max(_LARGEST_32_BIT_TIME - start + end, 0))


def _finish_event(buffer: _Flatbuffer, collected: _Collected) -> Event:
    event = collected.event
    event.durations = collected.durations
    event.runs = len(collected.durations)
    event.total = sum(collected.durations)
    event.shortest = min(collected.durations)
    event.longest = max(collected.durations)
    if collected.latest_metadata:
        event.latest_metadata = [buffer.bytes_at(each) for each in collected.latest_metadata]
    return event


def _parse_methods(buffer: _Flatbuffer, root: int) -> list[Method]:
    # Runs with the same name and the same events are one method's, as in ExecuTorch's Inspector.
    by_method: dict[tuple[bytes, tuple[_EventKey, ...]], dict[_EventKey, _Collected]] = {}
    for table in buffer.tables(buffer.child(root, _DUMP_RUNS)):
        run = buffer.event_runs(buffer.child(table, _RUN_EVENTS))
        name = buffer.bytes_at(buffer.child(table, _RUN_NAME))
        keys = tuple(dict.fromkeys([key for key, _, _, _ in run]))
        if keys:
            _add_run(buffer, run, by_method.setdefault((name, keys), {}))
    methods = []
    for (name, _), collected in by_method.items():
        events = [_finish_event(buffer, each) for each in collected.values()]
        methods.append(Method(name.decode(errors="replace"), events))
    return methods


def parse_dump(data: bytes) -> list[Method]:
    """Returns an ETDump's methods. Raises TruncatedError, or ValueError for other damage."""
    start = flatbuffer_start(data)
    if start is None or len(data) < (stated_size(data) or 0):
        raise TruncatedError
    buffer = _Flatbuffer(data)
    try:
        return _parse_methods(buffer, buffer.follow(start))
    except struct.error:
        raise TruncatedError from None

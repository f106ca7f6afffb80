"""Reads an ETDump's flatbuffer. No size or offset in it is trusted.

The flatbuffers package makes an object and several calls for each field, which is too slow for
hundreds of thousands of events. Here one struct for each vtable unpacks a whole event.
"""

import struct
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from operator import itemgetter

from instrument.modules.etdump.events import Event, Method

IDENTIFIER = b"ED00"
_U32, _I32, _U16 = (struct.Struct(f"<{code}").unpack_from for code in "IiH")
_LONGEST_TEXT = 1 << 16
_SMALLEST_EVENT = 12  # bytes: its offset, and its table
_LATEST_METADATA = 3
_WRAP = 2**32 - 1
# A ProfileEvent's fields, each with its default.
_FIELDS = (("I", 0), ("i", 0), ("i", -1), ("i", -1), ("I", 0), ("I", 0), ("Q", 0), ("Q", 0))
_NAME, _DELEGATE_NAME, _METADATA = 0, 4, 5

_Key = tuple[
    int, int, bytes, int, bytes
]  # chain, instruction, name, the delegate's number and name
_Layout = tuple[Callable[[bytes, int], tuple[int, ...]], Callable[..., tuple[int, ...]], list[int]]


class TruncatedError(ValueError):
    pass


def start_of(data: bytes) -> int | None:
    """ExecuTorch's runtime puts a size first, and its Python leaves that out."""
    return next((at for at in (4, 0) if data[at + 4 : at + 8] == IDENTIFIER), None)


def stated_size(data: bytes) -> int | None:
    return _U32(data)[0] + 4 if start_of(data) == 4 else None


class _Buffer:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._layouts: dict[int, _Layout] = {}
        self._texts: dict[bytes, bytes] = {}
        # Offsets may all point at one place, so the work is bounded by the size.
        self._budget = 8 * len(data)

    def _spend(self, amount: int) -> None:
        self._budget -= amount
        if self._budget < 0:
            raise ValueError("its offsets lead to far more than it can hold")

    def follow(self, at: int) -> int:
        offset: int = _U32(self.data, at)[0]
        return at + offset

    def _vtable(self, table: int) -> int:
        vtable: int = table - _I32(self.data, table)[0]
        if vtable < 0:
            raise ValueError("a table lies before its start")
        return vtable

    def _slot(self, vtable: int, number: int) -> int:
        is_listed = 4 + 2 * number < _U16(self.data, vtable)[0]
        return _U16(self.data, vtable + 4 + 2 * number)[0] if is_listed else 0

    def child(self, table: int, number: int) -> int:
        """Where a field points, or 0."""
        slot = self._slot(self._vtable(table), number)
        return self.follow(table + slot) if slot else 0

    def tables(self, vector: int) -> list[int]:
        count = _U32(self.data, vector)[0] if vector else 0
        if count > len(self.data) // 4:
            raise TruncatedError
        self._spend(count * _SMALLEST_EVENT)
        offsets = struct.unpack_from(f"<{count}I", self.data, vector + 4)
        return [vector + 4 + 4 * index + offset for index, offset in enumerate(offsets)]

    def blob(self, at: int) -> bytes:
        size = _U32(self.data, at)[0] if at else 0
        if at + 4 + size > len(self.data):
            raise TruncatedError
        self._spend(size // 16)
        return self.data[at + 4 : at + 4 + size]

    def _layout(self, vtable: int) -> _Layout:
        slots = [self._slot(vtable, number) for number in range(len(_FIELDS))]
        present = sorted((slot, number) for number, slot in enumerate(slots) if slot)
        codes, end = "<", 0
        for slot, number in present:
            if slot < end:
                raise ValueError("an event's fields overlap")
            codes += f"{slot - end}x{_FIELDS[number][0]}"
            end = struct.calcsize(codes)
        order = [number for _, number in present]
        places = (order.index(n) if slots[n] else len(order) + n for n in range(len(_FIELDS)))
        self._spend(_SMALLEST_EVENT)
        return struct.Struct(codes).unpack_from, itemgetter(*places), slots

    def events(self, vector: int) -> Iterator[tuple[_Key, int, int, int]]:
        """Each profile event, with its start, its end and the place of its metadata."""
        defaults = tuple(default for _, default in _FIELDS)
        for holder in self.tables(vector):
            if table := self.child(holder, 0):
                vtable = self._vtable(table)
                if vtable not in self._layouts:
                    self._layouts[vtable] = self._layout(vtable)
                unpack, arrange, slots = self._layouts[vtable]
                name, chain, instruction, number, other, metadata, start, end = arrange(
                    unpack(self.data, table) + defaults
                )
                name_text = self._text(table + slots[_NAME] + name) if name else b""
                other_text = self._text(table + slots[_DELEGATE_NAME] + other) if other else b""
                metadata += table + slots[_METADATA] if metadata else 0
                yield (chain, instruction, name_text, number, other_text), start, end, metadata

    def _text(self, at: int) -> bytes:
        text = self.blob(at)[:_LONGEST_TEXT]
        return self._texts.setdefault(text, text)


def _event(key: _Key, metadata: bytes, interval: tuple[int, int]) -> Event:
    chain, instruction, name, number, delegate_name = key
    text = str(number) if number != -1 else (delegate_name or name).decode(errors="replace")
    return Event(
        (chain, instruction), text, number != -1 or bool(delegate_name), metadata, interval
    )


def _methods(buffer: _Buffer, root: int) -> Iterator[Method]:
    """Runs with the same events are one method's, as for the Inspector."""
    groups: dict[tuple[bytes, tuple[_Key, ...]], dict[_Key, tuple[Event, list[float]]]] = {}
    latest: dict[Event, deque[int]] = defaultdict(lambda: deque(maxlen=_LATEST_METADATA))
    for run in buffer.tables(buffer.child(root, 1)):
        found = list(buffer.events(buffer.child(run, 3)))
        signature = buffer.blob(buffer.child(run, 0)), tuple(dict.fromkeys(row[0] for row in found))
        events = groups.setdefault(signature, {})
        for key, start, end, metadata in found:
            if key not in events:
                events[key] = _event(key, buffer.blob(metadata), (start, end)), []
            elif metadata:
                latest[events[key][0]].append(metadata)
            # An NPU's counter has 32 bits, and wraps around.
            events[key][1].append(end - start if end >= start else max(_WRAP - start + end, 0))
    for event, places in latest.items():
        event.latest_metadata = [*map(buffer.blob, places)]
    for (name, _), events in (
        (signature, events) for signature, events in groups.items() if events
    ):
        for event, values in events.values():
            event.values, event.runs, event.total = values, len(values), sum(values)
            event.least, event.most = min(values), max(values)
        yield Method(name.decode(errors="replace"), [event for event, _ in events.values()])


def parse_dump(data: bytes) -> list[Method]:
    """Raises TruncatedError, or ValueError for other damage."""
    start = start_of(data)
    if start is None or len(data) < (stated_size(data) or 0):
        raise TruncatedError
    buffer = _Buffer(data)
    try:
        return list(_methods(buffer, buffer.follow(start)))
    except struct.error:
        raise TruncatedError from None

"""Parses the runtime's profile file, as docs/profile-format.md specifies it."""

import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from instrument.errors import InstrumentError

MAGIC = b"INSTPROF"
SUFFIX = ".iprof"
VERSION = 1
COUNTED, DEMOTED = 1, 2  # a frame's flags
AGAIN = "copy it again, or run the program again"

_HEADER = struct.Struct("<8sIIQIIIIQQQ")
_RECORD = struct.Struct("<II")
_OBJECT = struct.Struct("<II32s")
_FRAME = struct.Struct("<IIQIIQ")
_THREAD = struct.Struct("<IIQ16s")
_BLOCK = struct.Struct("<II")
_NODE = struct.Struct("<IIQQQ24x")
_SAMPLE = struct.Struct("<IIQ")
_COUNTER = struct.Struct("<Q")
_LENGTH = struct.Struct("<I")


class State(IntEnum):
    RUNNING = 0
    EXITED = 1
    REPLACED = 2


class Doubt(IntFlag):
    RECORDS_LOST = 1
    PATHS_FOLDED = 2
    NO_SAMPLER = 4
    NO_PATCHING = 8
    NO_HOOKS = 16
    SANDBOXED = 32


class _Type(IntEnum):
    PROPERTY = 2
    OBJECT = 3
    FRAME = 4
    THREAD = 5
    NODES = 6
    SAMPLES = 7
    COUNTERS = 8
    MODULE = 9


_FRAME_TYPE = int(_Type.FRAME)  # most records are frames, and an enum is slow to look up
_ENTRY_SIZES: dict[int, int] = {
    _Type.NODES: _NODE.size,
    _Type.SAMPLES: _SAMPLE.size,
    _Type.COUNTERS: _COUNTER.size,
}


class Header(NamedTuple):
    magic: bytes
    version: int
    header_size: int
    file_size: int
    state: int
    doubts: int
    mode: int
    pid: int
    started_ns: int
    tick_ns_q32: int
    sample_period: int


class RawObject(NamedTuple):
    path: str
    build_id: str


class RawFrame(NamedTuple):
    object: int
    address: int
    flags: int
    counter: int
    shared_calls: int
    kind: str
    name: str

    @property
    def is_counted(self) -> bool:
        return bool(self.flags & COUNTED)

    @property
    def is_demoted(self) -> bool:
        return bool(self.flags & DEMOTED)


@dataclass
class RawThread:
    tid: int = 0
    members: int = 0
    name: str = ""
    blocks: list[tuple[int, int, bytes]] = field(default_factory=list)  # type, first, entries

    def _entries(self, kind: int, entry: struct.Struct) -> Iterator[tuple[int, tuple[int, ...]]]:
        blocks = sorted((first, data) for each, first, data in self.blocks if each == kind)
        return chain.from_iterable(enumerate(entry.iter_unpack(data), n) for n, data in blocks)

    def nodes(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """By number: parent, frame (0 if it is unused), calls, ticks, and ticks waiting."""
        return self._entries(_Type.NODES, _NODE)

    def samples(self) -> list[tuple[int, ...]]:
        """Timed node, leaf node, count."""
        return [sample for _, sample in self._entries(_Type.SAMPLES, _SAMPLE) if sample[2]]

    def counters(self) -> dict[int, int]:
        return {n: count for n, (count,) in self._entries(_Type.COUNTERS, _COUNTER) if count}


@dataclass
class Recording:
    path: Path
    header: Header
    properties: dict[str, list[str]] = field(default_factory=dict)
    objects: dict[int, RawObject] = field(default_factory=dict)
    frames: dict[int, RawFrame] = field(default_factory=dict)
    threads: dict[int, RawThread] = field(default_factory=dict)  # 0: threads with no state
    module_records: dict[str, list[bytes]] = field(default_factory=dict)

    def property(self, key: str) -> str:
        return self.properties.get(key, [""])[0]

    def profiled_objects(self) -> frozenset[RawObject]:
        numbers = {frame.object for frame in self.frames.values() if frame.flags & COUNTED}
        return frozenset(binary for number, binary in self.objects.items() if number in numbers)


def parse_header(path: Path, data: bytes, size: int) -> Header:
    if len(data) >= len(MAGIC) + _LENGTH.size:
        (version,) = _LENGTH.unpack_from(data, len(MAGIC))
        if version > VERSION:
            raise InstrumentError(
                f"{path} has format version {version}, newer than the {VERSION} that this "
                "release reads; upgrade cmake-instrument"
            )
    header = Header(*_HEADER.unpack_from(data)) if len(data) >= _HEADER.size else None
    if header is None or size < header.file_size:
        expected = f" of {header.file_size}" if header else ""
        raise InstrumentError(f"{path} is truncated at {size}{expected} bytes; {AGAIN}")
    return header


def _strings(data: bytes, count: int) -> list[str]:
    return [os.fsdecode(part) for part in (data + bytes(count)).split(b"\0", count)[:count]]


def _records(data: bytes, header: Header) -> Iterator[tuple[int, bytes]]:
    offset, end, head = header.header_size, header.file_size, _RECORD.size
    while offset < end:
        kind, size = _RECORD.unpack_from(data, offset)
        if size < head or size % head or offset + size > end:
            raise ValueError(f"a record at byte {offset} has an impossible size")
        yield kind, data[offset + head : offset + size]
        offset += size


def _add_block(recording: Recording, kind: int, payload: bytes) -> None:
    thread_id, first = _BLOCK.unpack_from(payload)
    entries = payload[_BLOCK.size :]
    if len(entries) % _ENTRY_SIZES[kind]:
        raise ValueError("a block ends inside an entry")
    recording.threads.setdefault(thread_id, RawThread()).blocks.append((kind, first, entries))


def _add_record(recording: Recording, kind: int, payload: bytes) -> None:
    if kind == _FRAME_TYPE:
        facts = _FRAME.unpack_from(payload)
        names = _strings(payload[_FRAME.size :], 2) if len(payload) > _FRAME.size else ("", "")
        recording.frames[facts[0]] = RawFrame._make((*facts[1:], *names))
    elif kind == _Type.PROPERTY:
        key, value = _strings(payload, 2)
        recording.properties.setdefault(key, []).append(value)
    elif kind == _Type.OBJECT:
        number, size, build_id = _OBJECT.unpack_from(payload)
        path = _strings(payload[_OBJECT.size :], 1)[0].removesuffix(" (deleted)")
        recording.objects[number] = RawObject(path.replace("\\012", "\n"), build_id[:size].hex())
    elif kind == _Type.THREAD:
        number, tid, members, name = _THREAD.unpack_from(payload)
        thread = recording.threads.setdefault(number, RawThread())
        thread.tid, thread.members, thread.name = tid, members, _strings(name, 1)[0]
    elif kind in _ENTRY_SIZES:
        _add_block(recording, kind, payload)
    elif kind == _Type.MODULE:
        module, _, data = payload[_LENGTH.size :].partition(b"\0")
        records = recording.module_records.setdefault(os.fsdecode(module), [])
        records.append(data[: _LENGTH.unpack_from(payload)[0]])


def parse_recording(path: Path) -> Recording:
    data = path.read_bytes()
    recording = Recording(path, parse_header(path, data, len(data)))
    try:
        if recording.header.version < 1 or recording.header.header_size < _HEADER.size:
            raise ValueError("its header is impossible")
        for kind, payload in _records(data, recording.header):
            _add_record(recording, kind, payload)
    except (ValueError, struct.error) as error:
        cause = error if isinstance(error, ValueError) else "a record is too short"
        raise InstrumentError(f"{path} is damaged ({cause}); {AGAIN}") from None
    return recording

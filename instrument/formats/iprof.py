"""Parses the runtime's profile file, as docs/profile-format.md specifies it."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from instrument.base.errors import InstrumentError

MAGIC = b"INSTPROF"
SUFFIX = ".iprof"
VERSION = 2
COUNTED, DEMOTED = 1, 2  # a frame's flags
AGAIN = "copy it again, or run the program again"

_HEADER = struct.Struct("<8sIIQIIIIQQQ")
_HEADER_ADDITION = struct.Struct("<QIIQQ")  # from version 2 on
_RECORD = struct.Struct("<II")
_OBJECT = struct.Struct("<II32s")
_FRAME = struct.Struct("<IIQIIQ")
_FRAME_ADDITION = struct.Struct("<I4x")  # from version 2 on
_THREAD = struct.Struct("<IIQ16s")
_BLOCK = struct.Struct("<II")
_FORK = struct.Struct("<IIIIQQ")
_NODE_BY_VERSION = {1: struct.Struct("<IIQQQ24x"), 2: struct.Struct("<IIQQQ")}
_SAMPLE = struct.Struct("<IIQ")
_COUNTER = struct.Struct("<Q")
_LENGTH = struct.Struct("<I")
_ZEROS = re.compile(rb"\0*")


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
    SANDBOXED = 32  # version 1's way to say Stop.SECCOMP
    OLD_KERNEL = 64
    DEBUGGED = 128


class Stop(IntEnum):
    """Why a process stopped recording before its end."""

    FILE_CANNOT_GROW = 1
    FILE_EMPTIED = 2
    OUT_OF_MEMORY = 3
    SECCOMP = 4
    GS_TAKEN = 5
    CLOCK_TAKEN = 6


class _Type(IntEnum):
    PROPERTY = 2
    OBJECT = 3
    FRAME = 4
    THREAD = 5
    NODES = 6
    SAMPLES = 7
    COUNTERS = 8
    MODULE = 9
    COUNTS = 10
    FORK = 11
    FORK_MODULE = 12


_FRAME_TYPE = int(_Type.FRAME)  # most records are frames, and an enum is slow to look up
_BLOCK_TYPES = frozenset([_Type.NODES, _Type.SAMPLES, _Type.COUNTERS, _Type.COUNTS])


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
    used: int = 0
    stop_cause: int = 0
    stop_error: int = 0
    stopped_after_ns: int = 0
    forked: int = 0


class Fork(NamedTuple):
    """A forked process, or the last of several that used one record in turn."""

    pid: int
    state: int
    killed: int  # of the earlier ones
    started_ns: int  # since the machine booted
    members: int


class RawObject(NamedTuple):
    path: str
    build_id: str


class RawFrame(NamedTuple):
    object: int
    address: int
    flags: int
    counters: tuple[int, ...]  # the numbers of its inline counters
    shared_calls: int
    kind: str
    name: str

    @property
    def is_counted(self) -> bool:
        return bool(self.flags & COUNTED)


@dataclass
class RawThread:
    tid: int = 0
    members: int = 0
    name: str = ""
    fork: int = 0
    # By their type: the number of each block's first entry, an entry's layout, and the entries.
    blocks: dict[int, list[tuple[int, struct.Struct, bytes]]] = field(default_factory=dict)

    def _entries(self, kind: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        blocks = sorted(self.blocks.get(kind, ()), key=lambda block: block[0])
        return chain.from_iterable(
            enumerate(layout.iter_unpack(data), first) for first, layout, data in blocks
        )

    def _sums(self, kind: int) -> dict[int, int]:
        sums: dict[int, int] = {}
        for number, (count,) in self._entries(kind):
            if count:
                sums[number] = sums.get(number, 0) + count
        return sums

    def nodes(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """By number: parent, frame (0 if it is unused), calls, ticks, and ticks waiting."""
        return self._entries(_Type.NODES)

    def samples(self) -> list[tuple[int, ...]]:
        """Timed node, leaf node, count."""
        return [sample for _, sample in self._entries(_Type.SAMPLES) if sample[2]]

    def counters(self) -> dict[int, int]:
        """Calls that inline counters took, by the counter's number."""
        return self._sums(_Type.COUNTERS)

    def counts(self) -> dict[int, int]:
        """Calls of demoted functions that the hooks took, by the frame's number."""
        return self._sums(_Type.COUNTS)


@dataclass
class Recording:
    """One file: a process, and all that it forked. Fork 0 is the first process."""

    path: Path
    header: Header
    properties: dict[str, list[str]] = field(default_factory=dict)
    objects: dict[int, RawObject] = field(default_factory=dict)
    frames: dict[int, RawFrame] = field(default_factory=dict)
    threads: dict[int, RawThread] = field(default_factory=dict)  # 0: threads with no state
    forks: dict[int, Fork] = field(default_factory=dict)
    module_records: dict[int, dict[str, list[bytes]]] = field(default_factory=dict)  # by fork

    def pid_of(self, fork: int) -> int:
        return self.forks[fork].pid if fork in self.forks else self.header.pid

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
                "release reads",
                "upgrade cmake-instrument",
            )
    header = Header(*_HEADER.unpack_from(data)) if len(data) >= _HEADER.size else None
    if header and header.version == 1:
        header = header._replace(used=header.file_size)
    elif header and len(data) >= _HEADER.size + _HEADER_ADDITION.size:
        header = Header(
            *_HEADER.unpack_from(data), *_HEADER_ADDITION.unpack_from(data, _HEADER.size)
        )
    else:
        header = None
    if header is None or size < header.file_size:
        expected = f" of {header.file_size}" if header else ""
        raise InstrumentError(f"{path} is truncated at {size}{expected} bytes", AGAIN)
    return header


def _strings(data: bytes, count: int) -> list[str]:
    return [os.fsdecode(part) for part in (data + bytes(count)).split(b"\0", count)[:count]]


def _records(data: bytes, header: Header) -> Iterator[tuple[int, bytes]]:
    offset, end, head = header.header_size, min(header.used, header.file_size), _RECORD.size
    while offset < end:
        kind, size = _RECORD.unpack_from(data, offset)
        if not kind and not size and header.version > 1:  # space that nobody came to use
            zeros = _ZEROS.match(data, offset, end)
            offset = max(offset + head, zeros.end() // head * head if zeros else 0)
            continue
        if size < head or size % head or offset + size > len(data):
            raise ValueError(f"a record at byte {offset} has an impossible size")
        yield kind, data[offset + head : offset + size]
        offset += size


def _add_block(recording: Recording, kind: int, payload: bytes) -> None:
    thread_id, first = _BLOCK.unpack_from(payload)
    if kind == _Type.NODES:
        layout = _NODE_BY_VERSION[recording.header.version]
    else:
        layout = _SAMPLE if kind == _Type.SAMPLES else _COUNTER
    entries = payload[_BLOCK.size :]
    if len(entries) % layout.size:
        raise ValueError("a block ends inside an entry")
    thread = recording.threads.setdefault(thread_id, RawThread())
    thread.blocks.setdefault(kind, []).append((first, layout, entries))


def _add_frame(recording: Recording, payload: bytes) -> None:
    counters: tuple[int, ...]
    number, binary, address, flags, counter, shared_calls = _FRAME.unpack_from(payload)
    if recording.header.version == 1:
        counters, names = (counter,) if flags & DEMOTED else (), payload[_FRAME.size :]
    else:
        (wide_counter,) = _FRAME_ADDITION.unpack_from(payload, _FRAME.size)
        counters = tuple(filter(None, (counter, wide_counter)))
        names = payload[_FRAME.size + _FRAME_ADDITION.size :]
    kind, name = _strings(names, 2) if names else ("", "")
    recording.frames[number] = RawFrame(binary, address, flags, counters, shared_calls, kind, name)


def _add_thread(recording: Recording, payload: bytes) -> None:
    number, tid, members, name = _THREAD.unpack_from(payload)
    thread = recording.threads.setdefault(number, RawThread())
    thread.tid, thread.members, thread.name = tid, members, _strings(name, 1)[0]
    if recording.header.version > 1:
        (thread.fork,) = _LENGTH.unpack_from(payload, _THREAD.size)


def _add_module_record(recording: Recording, fork: int, payload: bytes) -> None:
    module, _, data = payload[_LENGTH.size :].partition(b"\0")
    records = recording.module_records.setdefault(fork, {}).setdefault(os.fsdecode(module), [])
    records.append(data[: _LENGTH.unpack_from(payload)[0]])


def _add_record(recording: Recording, kind: int, payload: bytes) -> None:
    if kind == _FRAME_TYPE:
        _add_frame(recording, payload)
    elif kind in _BLOCK_TYPES:
        _add_block(recording, kind, payload)
    elif kind == _Type.PROPERTY:
        key, value = _strings(payload, 2)
        recording.properties.setdefault(key, []).append(value)
    elif kind == _Type.OBJECT:
        number, size, build_id = _OBJECT.unpack_from(payload)
        path = _strings(payload[_OBJECT.size :], 1)[0].removesuffix(" (deleted)")
        recording.objects[number] = RawObject(path.replace("\\012", "\n"), build_id[:size].hex())
    elif kind == _Type.THREAD:
        _add_thread(recording, payload)
    elif kind == _Type.FORK:
        number, *facts = _FORK.unpack_from(payload)
        recording.forks[number] = Fork(*facts)
    elif kind == _Type.MODULE:
        _add_module_record(recording, 0, payload)
    elif kind == _Type.FORK_MODULE:
        _add_module_record(recording, _COUNTER.unpack_from(payload)[0], payload[_COUNTER.size :])


def _read(path: Path) -> tuple[Header, bytes]:
    """The header comes first, so that a running process's later records are left out whole. The
    file may end in a long hole, which is not read."""
    with path.open("rb") as stream:
        head = stream.read(_HEADER.size + _HEADER_ADDITION.size)
        header = parse_header(path, head, os.fstat(stream.fileno()).st_size)
        stream.seek(0)
        return header, stream.read(header.file_size)


def parse_recording(path: Path) -> Recording:
    header, data = _read(path)
    recording = Recording(path, header)
    if header.stop_cause == Stop.FILE_EMPTIED:
        return recording
    try:
        if header.version < 1 or not _HEADER.size <= header.header_size <= header.used:
            raise ValueError("its header is impossible")
        for kind, payload in _records(data, header):
            _add_record(recording, kind, payload)
    except (ValueError, struct.error) as error:
        cause = error if isinstance(error, ValueError) else "a record is too short"
        raise InstrumentError(f"{path} is damaged ({cause})", AGAIN) from None
    return recording

"""Parses the runtime's profile file into a Recording.

The file is a header and then records. Each record starts with its type and its size.
docs/reference/file-format.md specifies them.
"""

import os
import re
import struct
import time
from collections.abc import Iterator
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.recording import (
    DEMOTED,
    FIRST_VERSION_WITH_WAITS,
    LATENCY_ROW,
    LISTED_CALL,
    SLOW_CALL,
    SPAN,
    Block,
    Fork,
    Header,
    RawFrame,
    RawLock,
    RawObject,
    RawPosition,
    RawThread,
    Recording,
    RecordType,
    StopCause,
    TimelinePage,
    WaitPlace,
)

MAGIC = b"INSTPROF"
SUFFIX = ".iprof"
VERSION = 3  # the newest that this release reads
COPY_OR_RUN_AGAIN = "copy it again, or run the program again"

_UINT32 = struct.Struct("<I")
_UINT64 = struct.Struct("<Q")
_HEADER = struct.Struct("<8sIIQIIIIQQQ")
_HEADER_BY_VERSION = {
    1: _HEADER,
    2: struct.Struct(_HEADER.format + "QIIQQ"),
    3: struct.Struct(_HEADER.format + "QIIQQ" + "QQQ"),
}
_LONGEST_HEADER = _HEADER_BY_VERSION[VERSION].size
_RECORD_HEADER = struct.Struct("<II")
_OBJECT = struct.Struct("<II32s")
_FRAME = struct.Struct("<IIQIIQ")
_FRAME_ADDITION = struct.Struct("<I4x")  # from version 2 on
_THREAD = struct.Struct("<IIQ16s")
_BLOCK = struct.Struct("<II")
_FORK = struct.Struct("<IIIIQQ")
_THREAD_WAITS = struct.Struct("<8xqQQIIQQQ")  # from version 3 on, and then these three
_WAIT_PLACE = struct.Struct("<IIiIII")
_HOLDING = struct.Struct("<QQII")
_HELD_LOCKS = struct.Struct("<12Q")
_SPEED = struct.Struct("<QQ")
_LOCK = struct.Struct("<IIQ")
_CALLER_COUNTER = struct.Struct("<IIII")
_PAGE_HEADER = struct.Struct("<IIIII12x")
_PAGE_BYTES = 4096
_NODE_BY_VERSION = {
    1: struct.Struct("<IIQQQ24x"),
    2: struct.Struct("<IIQQQ"),
    3: struct.Struct("<IIQQQ8x"),
}
_ENTRIES: dict[int, struct.Struct] = {
    RecordType.SAMPLES: struct.Struct("<IIQ"),
    RecordType.ADDRESSES: struct.Struct("<IiQ"),
    RecordType.WAITS: struct.Struct(_WAIT_PLACE.format + "QQQQ"),
    RecordType.CALLERS: struct.Struct("<III4xQ"),
    RecordType.COUNTERS: _UINT64,
    RecordType.COUNTS: _UINT64,
    RecordType.LISTED_CALLS: LISTED_CALL,
    RecordType.LATENCIES: LATENCY_ROW,
    RecordType.SLOW_CALLS: SLOW_CALL,
}
_ZEROS = re.compile(rb"\0*")

_FRAME_TYPE = int(RecordType.FRAME)  # most records are frames, and an enum is slow to look up
_BLOCK_TYPES = {RecordType.NODES, *_ENTRIES}


def _refuse_newer_version(path: Path, data: bytes) -> None:
    if len(data) < len(MAGIC) + _UINT32.size:
        return
    (version,) = _UINT32.unpack_from(data, len(MAGIC))
    if version > VERSION:
        raise InstrumentError(
            f"{path} has format version {version}, newer than the {VERSION} that this release "
            "reads",
            "upgrade cmake-instrument",
        )


def _unpack_header(data: bytes) -> Header | None:
    """Returns None if `data` ends inside the header."""
    if len(data) < _HEADER.size:
        return None
    header = Header(*_HEADER.unpack_from(data))
    if header.version <= 1:
        return header._replace(used=header.file_size)
    layout = _HEADER_BY_VERSION[header.version]
    if len(data) < layout.size:
        return None
    return Header(*layout.unpack_from(data))


def parse_header(path: Path, data: bytes, size: int) -> Header:
    """Parses the start of a file of `size` bytes. Raises if the file is truncated or too new."""
    _refuse_newer_version(path, data)
    header = _unpack_header(data)
    if header is None:
        raise InstrumentError(f"{path} is truncated at {size} bytes", COPY_OR_RUN_AGAIN)
    if size < header.file_size:
        cause = f"{path} is truncated at {size} of {header.file_size} bytes"
        raise InstrumentError(cause, COPY_OR_RUN_AGAIN)
    return header


def _strings(data: bytes, count: int) -> list[str]:
    """Returns the first `count` zero-terminated strings in `data`. Missing ones are empty."""
    parts = (data + bytes(count)).split(b"\0", count)
    return [os.fsdecode(part) for part in parts[:count]]


def _records(data: bytes, header: Header) -> Iterator[tuple[int, bytes]]:
    """Yields the type and the payload of each record."""
    alignment = _RECORD_HEADER.size
    offset = header.header_size
    end = min(header.used, header.file_size)
    while offset < end:
        kind, size = _RECORD_HEADER.unpack_from(data, offset)
        if not kind and not size and header.version > 1:
            # A thread reserved this space and did not use it. The next record follows its zeros.
            zeros = _ZEROS.match(data, offset, end)
            assert zeros  # the pattern also matches nothing
            offset = max(offset + alignment, zeros.end() // alignment * alignment)
            continue
        if size < _RECORD_HEADER.size or size % alignment or offset + size > len(data):
            raise ValueError(f"a record at byte {offset} has an impossible size")
        yield kind, data[offset + _RECORD_HEADER.size : offset + size]
        offset += size


def _add_block(recording: Recording, kind: int, payload: bytes) -> None:
    thread_number, first = _BLOCK.unpack_from(payload)
    if kind == RecordType.NODES:
        layout = _NODE_BY_VERSION[recording.header.version]
    else:
        layout = _ENTRIES[kind]
    entries = payload[_BLOCK.size :]
    if len(entries) % layout.size:
        raise ValueError("a block ends inside an entry")
    thread = recording.threads.setdefault(thread_number, RawThread())
    thread.blocks.setdefault(kind, []).append(Block(first, layout, entries))


def _add_frame(recording: Recording, payload: bytes) -> None:
    number, binary, address, flags, counter, shared_calls = _FRAME.unpack_from(payload)
    counters: tuple[int, ...] = ()
    if recording.header.version == 1:
        names = payload[_FRAME.size :]
        if flags & DEMOTED:
            counters = (counter,)
    else:
        (wide_counter,) = _FRAME_ADDITION.unpack_from(payload, _FRAME.size)
        names = payload[_FRAME.size + _FRAME_ADDITION.size :]
        if counter:
            counters += (counter,)
        if wide_counter:
            counters += (wide_counter,)
    kind = name = ""
    if names:
        kind, name = _strings(names, 2)
    recording.frames[number] = RawFrame(binary, address, flags, counters, shared_calls, kind, name)


def _add_object(recording: Recording, payload: bytes) -> None:
    number, build_id_size, build_id = _OBJECT.unpack_from(payload)
    (path,) = _strings(payload[_OBJECT.size :], 1)
    # The path is from /proc/self/maps, which marks a deleted file and escapes newlines.
    path = path.removesuffix(" (deleted)").replace("\\012", "\n")
    recording.objects[number] = RawObject(path, build_id[:build_id_size].hex())


def _add_position(thread: RawThread, data: bytes) -> None:
    thread.wake_delay, thread.wake_weight, *fields = _THREAD_WAITS.unpack_from(data)
    moved_at, node, sampled, sampled_at, charged_at, wait_started_at = fields
    data = data[_THREAD_WAITS.size :]
    wait = WaitPlace(*_WAIT_PLACE.unpack_from(data))
    argument, released, has_ended, held_count = _HOLDING.unpack_from(data, _WAIT_PLACE.size)
    held = _HELD_LOCKS.unpack_from(data, _WAIT_PLACE.size + _HOLDING.size)[:held_count]
    speed_at = _WAIT_PLACE.size + _HOLDING.size + _HELD_LOCKS.size
    thread.speed_ticks, thread.speed_loops = _SPEED.unpack_from(data, speed_at)
    thread.position = RawPosition(
        moved_at,
        node,
        sampled,
        sampled_at,
        charged_at,
        wait_started_at,
        wait,
        argument,
        released,
        bool(has_ended),
        held,
    )


def _add_thread(recording: Recording, payload: bytes) -> None:
    number, tid, members, name = _THREAD.unpack_from(payload)
    thread = recording.threads.setdefault(number, RawThread())
    thread.tid = tid
    thread.members = members
    (thread.name,) = _strings(name, 1)
    if recording.header.version > 1:
        (thread.fork,) = _UINT32.unpack_from(payload, _THREAD.size)
    if recording.header.version >= FIRST_VERSION_WITH_WAITS:
        _add_position(thread, payload[_THREAD.size :])


def _add_pages(recording: Recording, payload: bytes) -> None:
    for start in range(0, len(payload), _PAGE_BYTES):
        number, pid, tid, sequence, used = _PAGE_HEADER.unpack_from(payload, start)
        room = payload[start + _PAGE_HEADER.size : start + _PAGE_BYTES]
        if used * SPAN.size > len(room):
            raise ValueError("a page of the timeline is overfull")
        if number and used:
            page = TimelinePage(pid, tid, sequence, room[: used * SPAN.size])
            recording.threads.setdefault(number, RawThread()).pages.append(page)


def _add_module_record(recording: Recording, fork: int, payload: bytes) -> None:
    (size,) = _UINT32.unpack_from(payload)
    module, _, data = payload[_UINT32.size :].partition(b"\0")
    by_module = recording.module_records.setdefault(fork, {})
    by_module.setdefault(os.fsdecode(module), []).append(data[:size])


def _add_record(recording: Recording, kind: int, payload: bytes) -> None:
    """A record of an unknown type is skipped, so that a later release can add some."""
    if kind == _FRAME_TYPE:
        _add_frame(recording, payload)
    elif kind in _BLOCK_TYPES:
        _add_block(recording, kind, payload)
    elif kind == RecordType.PROPERTY:
        key, value = _strings(payload, 2)
        recording.properties.setdefault(key, []).append(value)
    elif kind == RecordType.OBJECT:
        _add_object(recording, payload)
    elif kind == RecordType.THREAD:
        _add_thread(recording, payload)
    elif kind == RecordType.FORK:
        number, *fields = _FORK.unpack_from(payload)
        recording.forks[number] = Fork(*fields)
    elif kind == RecordType.LOCK:
        number, binary, address = _LOCK.unpack_from(payload)
        recording.locks[number] = RawLock(binary, address)
    elif kind == RecordType.CALLER_COUNTER:
        callee, caller, *counters = _CALLER_COUNTER.unpack_from(payload)
        recording.caller_counters |= {number: (callee, caller) for number in counters if number}
    elif kind == RecordType.TIMELINE_PAGES:
        _add_pages(recording, payload)
    elif kind == RecordType.MODULE:
        _add_module_record(recording, 0, payload)
    elif kind == RecordType.FORK_MODULE:
        (fork,) = _UINT64.unpack_from(payload)
        _add_module_record(recording, fork, payload[_UINT64.size :])


def _share_flags(frames: dict[int, RawFrame]) -> None:
    """A sample may give a function a second frame, which knows nothing of the function's hooks."""
    without_flags = {number: each for number, each in frames.items() if not each.flags}
    addresses = {each.address for each in without_flags.values()}
    flags = {}
    for each in frames.values():
        if each.flags and each.address in addresses:
            flags[each.object, each.address] = each.flags
    for number, frame in without_flags.items():
        if frame.object and (frame.object, frame.address) in flags:
            frames[number] = frame._replace(flags=flags[frame.object, frame.address])


def _read_file(path: Path) -> tuple[Recording, bytes]:
    """Reads the header first, so that what a running process adds later is left out whole.

    The file may end in a long hole, which is not read.
    """
    with path.open("rb") as stream:
        head = stream.read(_LONGEST_HEADER)
        status = os.fstat(stream.fileno())
        header = parse_header(path, head, status.st_size)
        stream.seek(0)
        recording = Recording(path, header, read_at_ns=time.monotonic_ns())
        if status.st_ino == header.inode:
            recording.modified_ns = status.st_mtime_ns
        return recording, stream.read(header.file_size)


def parse_recording(path: Path) -> Recording:
    """Reads a profile file. Raises InstrumentError if it is damaged."""
    recording, data = _read_file(path)
    header = recording.header
    if header.stop_cause == StopCause.FILE_EMPTIED:
        return recording
    try:
        if header.version < 1 or not _HEADER.size <= header.header_size <= header.used:
            raise ValueError("its header is impossible")
        for kind, payload in _records(data, header):
            _add_record(recording, kind, payload)
    except ValueError as error:
        raise InstrumentError(f"{path} is damaged ({error})", COPY_OR_RUN_AGAIN) from None
    except struct.error:
        cause = f"{path} is damaged (a record is too short)"
        raise InstrumentError(cause, COPY_OR_RUN_AGAIN) from None
    _share_flags(recording.frames)
    return recording

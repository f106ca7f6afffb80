"""Parses the binary records that the Vulkan layer stores in a process's profile file.

runtime_modules/vgf/records.h lays them out. A segment is one data graph pipeline, and a run is one
execution of it on the device. A blob is a piece of opaque data from the driver.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag

_SEGMENT_TAG = b"P"
_CALL_PATH_TAG = b"S"
_OPERATOR_TAG = b"O"
_BLOB_TAG = b"B"
_NO_LAYER_TAG = b"N"

# Each record starts with 4 bytes for its tag, and 4 for the number of its segment.
_SEGMENT_NUMBER = slice(4, 8)
_SEGMENT = struct.Struct("<8x24sI100s")
_OUTCOME = struct.Struct("<Ii")  # a segment's record has one for each kind of blob
_CALL_PATH = struct.Struct("<8xIIQQddd")
_OPERATOR = struct.Struct("<8xQQd64s")
_BLOB = struct.Struct("<8xIIQQ")
_NANOSECOND = 1e-9


class BlobKind(IntEnum):
    """What a blob holds. In lower case, these names are keys in ExecuTorch's JSON."""

    DEBUG_DATABASE = 0
    STATISTICS_INFO = 1
    STATISTICS_MEMORY = 2  # the only kind of which a segment has several, each from one run


class SegmentFlag(IntFlag):
    """What the layer found out about a segment's statistics and their memory."""

    HAS_STATISTICS_API = 1
    HAS_BIND_POINT = 2
    IS_HOST_VISIBLE = 4
    IS_HOST_COHERENT = 8


@dataclass(frozen=True)
class Outcome:
    """How the layer's attempt to collect one kind of blob ended."""

    cause: int  # see Cause in statistics.py; a later release may write others
    vulkan_result: int


@dataclass(frozen=True, order=True)
class Blob:
    """Opaque data from the driver. Blobs sort by their runs."""

    run: int  # counted from 1, or 0 if it belongs to none
    is_text: bool
    data: bytes


@dataclass(frozen=True)
class CallPath:
    """The runs of a segment that were submitted from one node of one thread's call tree."""

    thread: int
    node: int
    runs: int
    timed_runs: int
    total_seconds: float
    min_seconds: float
    max_seconds: float


@dataclass(frozen=True)
class Operator:
    """One operator of a segment, as Arm's emulation layer timed it."""

    index: int
    name: str
    runs: int
    total_seconds: float


@dataclass
class Segment:
    """All that the layer recorded about one data graph pipeline."""

    number: int
    name: str
    flags: int
    outcomes: dict[BlobKind, Outcome]
    blobs: dict[int, list[Blob]] = field(default_factory=dict)  # by BlobKind
    call_paths: list[CallPath] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)

    @property
    def runs(self) -> int:
        """Returns how often it ran."""
        return sum(path.runs for path in self.call_paths)

    @property
    def timed_runs(self) -> int:
        """Returns how many of its runs have a time."""
        return sum(path.timed_runs for path in self.call_paths)

    @property
    def total_seconds(self) -> float:
        """Returns the time of those runs together."""
        return sum(path.total_seconds for path in self.call_paths)


def _text(padded: bytes) -> str:
    return padded.partition(b"\0")[0].decode(errors="replace")


def _segment_number(record: bytes) -> int:
    return int.from_bytes(record[_SEGMENT_NUMBER], "little")


def _parse_segment(record: bytes) -> Segment:
    packed_outcomes, flags, name = _SEGMENT.unpack_from(record)
    outcomes = {}
    for kind in BlobKind:
        cause, result = _OUTCOME.unpack_from(packed_outcomes, kind * _OUTCOME.size)
        outcomes[kind] = Outcome(cause, result)
    return Segment(_segment_number(record), _text(name), flags, outcomes)


def _add_record(segment: Segment, record: bytes) -> None:
    """Adds a call path, an operator or a blob to its segment. Other records are ignored."""
    if record.startswith(_CALL_PATH_TAG):
        thread, node, runs, timed_runs, *nanoseconds = _CALL_PATH.unpack_from(record)
        seconds = [time * _NANOSECOND for time in nanoseconds]
        segment.call_paths.append(CallPath(thread, node, runs, timed_runs, *seconds))
    elif record.startswith(_OPERATOR_TAG):
        index, runs, total, name = _OPERATOR.unpack_from(record)
        segment.operators.append(Operator(index, _text(name), runs, total * _NANOSECOND))
    elif record.startswith(_BLOB_TAG):
        kind, is_text, run, size = _BLOB.unpack_from(record)
        data = record[_BLOB.size : _BLOB.size + size]
        segment.blobs.setdefault(kind, []).append(Blob(run, bool(is_text), data))


def parse_segments(records: Sequence[bytes]) -> list[Segment]:
    """Returns a process's segments in order of creation. Raises struct.error if one is damaged."""
    segments = {}
    for record in records:
        if record.startswith(_SEGMENT_TAG):
            segment = _parse_segment(record)
            segments[segment.number] = segment
    for record in records:
        number = _segment_number(record)
        if number in segments:
            _add_record(segments[number], record)
    return [segments[number] for number in sorted(segments)]


def is_layer_missing(records: Sequence[bytes]) -> bool:
    """Says whether the program looked for the layer, and did not find it."""
    return any(record.startswith(_NO_LAYER_TAG) for record in records)

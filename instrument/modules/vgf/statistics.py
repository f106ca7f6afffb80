"""Writes and checks Arm's neural statistics, as JSON documents in ExecuTorch's schema.

A document has an entry for each segment (a data graph pipeline). That holds three blobs from the
driver, or the reason why one is missing. The blobs are opaque, and are never decoded here.
ExecuTorch's backend writes the same documents into an ETDump.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from instrument.modules.vgf.records import Blob, BlobKind, Outcome, Segment, SegmentFlag
from instrument.modules.vgf.settings import STATISTICS_VARIABLE

SCHEMA = "executorch.vgf.neural_statistics"
EVENT = "VGF_NEURAL_STATISTICS"  # the name of the ETDump event that carries a document

Document = dict[str, Any]


class Cause(IntEnum):
    """Why the layer has no blob. The numbers are those of runtime_modules/vgf/records.h."""

    NONE = 0
    SWITCHED_OFF = 1
    NO_EXTENSION = 2
    NO_FEATURE = 3
    REFUSED = 4
    LEFT_TO_APP = 5
    PROTECTED = 6
    DEFERRED = 7
    NOT_OFFERED = 8
    QUERY_FAILED = 9
    NO_BIND_POINT = 10
    NOT_HOST_VISIBLE = 11
    NOT_ALLOCATED = 12
    NOT_BOUND = 13
    NOT_MAPPED = 14
    OVER_BUDGET = 15


_REASONS: Mapping[int, str] = {
    Cause.NONE: "no dispatch has ended yet",
    Cause.SWITCHED_OFF: f"{STATISTICS_VARIABLE} is off",
    Cause.NO_EXTENSION: "the driver lacks VK_ARM_data_graph_neural_accelerator_statistics",
    Cause.NO_FEATURE: "the device lacks the feature dataGraphNeuralAcceleratorStatistics",
    Cause.REFUSED: "the driver refused the request",
    Cause.LEFT_TO_APP: "the app makes its own choice about statistics, and keeps them",
    Cause.PROTECTED: "it is protected",
    Cause.DEFERRED: "its pipeline was made by a deferred operation",
    Cause.NOT_OFFERED: "the driver does not offer it",
    Cause.QUERY_FAILED: "the driver's query failed",
    Cause.NO_BIND_POINT: "the session has no bind point for statistics",
    Cause.NOT_HOST_VISIBLE: "the host cannot see its memory",
    Cause.NOT_ALLOCATED: "its memory could not be allocated",
    Cause.NOT_BOUND: "its memory could not be bound",
    Cause.NOT_MAPPED: "its memory could not be mapped",
    Cause.OVER_BUDGET: "it does not fit; raise INSTRUMENT_VGF_MEGABYTES",
}


def key_of(kind: BlobKind) -> str:
    """Returns the key under which a segment's entry holds a kind of blob."""
    return kind.name.lower()


def _reason(outcome: Outcome) -> str:
    reason = _REASONS.get(outcome.cause, f"cause {outcome.cause}")
    if outcome.vulkan_result:
        return f"{reason} (VkResult {outcome.vulkan_result})"
    return reason


def _blob_entry(blob: Blob | None, outcome: Outcome) -> Document:
    if blob is None:
        return {
            "available": False,
            "is_text": False,
            "vulkan_result": outcome.vulkan_result,
            "size": 0,
            "encoding": "base64",
            "reason": _reason(outcome),
            "data": "",
        }
    return {
        "available": True,
        "is_text": blob.is_text,
        "vulkan_result": 0,
        "size": len(blob.data),
        "encoding": "base64",
        "reason": "",
        "data": base64.b64encode(blob.data).decode(),
    }


def _property_entry(segment: Segment, kind: BlobKind) -> Document:
    """Returns the entry of a blob that belongs to the pipeline, and so is the same for each run."""
    blobs = segment.blobs.get(kind)
    return _blob_entry(blobs[0] if blobs else None, segment.outcomes[kind])


def _segment_entry(segment: Segment, memory: Blob | None) -> Document:
    """Returns a segment's entry, with the statistics memory of one of its runs."""
    memory_entry = _blob_entry(memory, segment.outcomes[BlobKind.STATISTICS_MEMORY])
    return {
        "segment_id": segment.number,
        "dispatch": memory.run if memory else None,
        "is_data_graph_pipeline": True,
        "statistics_bind_point_available": bool(segment.flags & SegmentFlag.HAS_BIND_POINT),
        "statistics_memory_host_visible": bool(segment.flags & SegmentFlag.IS_HOST_VISIBLE),
        "statistics_memory_host_coherent": bool(segment.flags & SegmentFlag.IS_HOST_COHERENT),
        "statistics_bind_point_reason": memory_entry["reason"],
        "debug_database": _property_entry(segment, BlobKind.DEBUG_DATABASE),
        "statistics_info": _property_entry(segment, BlobKind.STATISTICS_INFO),
        "statistics_memory": memory_entry,
    }


def _entries_by_run(segment: Segment) -> list[Document]:
    """Returns an entry for each run that was kept, in order. If none was, one entry says why."""
    memories = segment.blobs.get(BlobKind.STATISTICS_MEMORY)
    if not memories:
        return [_segment_entry(segment, None)]
    return [_segment_entry(segment, memory) for memory in sorted(memories)]


def _has_any_blob(entries: Sequence[Document]) -> bool:
    for entry in entries:
        for kind in BlobKind:
            if entry[key_of(kind)]["available"]:
                return True
    return False


def _document(entries: list[Document], has_api: bool) -> Document:
    has_data = _has_any_blob(entries)
    return {
        "schema": SCHEMA,
        "schema_version": 1,
        "backend": "VgfBackend",
        "api": "VK_ARM_data_graph",
        "event_name": EVENT,
        "api_available": has_api,
        "data_available": has_data,
        "available": has_data,
        "reason": "" if has_data else entries[0]["statistics_bind_point_reason"],
        "segments": entries,
    }


def make_documents(segments: Sequence[Segment]) -> list[Document]:
    """Returns the documents for what the layer collected. There are none if it was not asked to.

    The first document has each segment's first run. The others have its latest runs, in order.
    """
    has_api = False
    entries_by_document: dict[int, list[Document]] = {}
    for segment in segments:
        if segment.outcomes[BlobKind.DEBUG_DATABASE].cause == Cause.SWITCHED_OFF:
            continue
        if segment.flags & SegmentFlag.HAS_STATISTICS_API:
            has_api = True
        for number, entry in enumerate(_entries_by_run(segment)):
            entries_by_document.setdefault(number, []).append(entry)
    return [_document(entries, has_api) for entries in entries_by_document.values()]


@dataclass(frozen=True)
class StoredBlob:
    """A blob as a document holds it."""

    segment: int
    kind: BlobKind
    entry: Mapping[str, Any]

    @property
    def is_available(self) -> bool:
        """Says whether it has data. If not, its entry has a `reason`."""
        return bool(self.entry["available"])

    def data(self) -> bytes:
        """Returns its bytes, which must be available."""
        return base64.b64decode(self.entry["data"], validate=True)


def blobs_in(document: Mapping[str, Any]) -> list[StoredBlob]:
    """Returns all the blobs of a document, whether they are available or not."""
    blobs = []
    for segment in document.get("segments", ()):
        for kind in BlobKind:
            if key_of(kind) in segment:
                blobs.append(StoredBlob(int(segment["segment_id"]), kind, segment[key_of(kind)]))
    return blobs


def checked(document: Any) -> Document:
    """Returns a copy of a document. Raises ValueError unless it can be shown and extracted."""
    try:
        if document["schema"] != SCHEMA:
            raise ValueError("it has another schema")
        for blob in blobs_in(document):
            if blob.is_available:
                blob.data()
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    return dict(document)


def parse_document(metadata: bytes) -> Document:
    """Parses the document in an ETDump event's metadata. Raises ValueError if it is damaged."""
    try:
        return checked(json.loads(metadata))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None

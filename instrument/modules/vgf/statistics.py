"""Neural statistics as ExecuTorch's JSON. The blobs are opaque, and stay so."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

SCHEMA = "executorch.vgf.neural_statistics"
EVENT = "VGF_NEURAL_STATISTICS"
GATE = "EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS"
BLOB_KINDS = ("debug_database", "statistics_info", "statistics_memory")

# runtime_modules/vgf/records.h numbers these.
_HAS_API, _HAS_BIND_POINT, _IS_HOST_VISIBLE, _IS_HOST_COHERENT = 1, 2, 4, 8
GATE_OFF = 1
_CAUSES = (
    "no dispatch has ended yet",
    f"{GATE} is off",
    "the driver lacks VK_ARM_data_graph_neural_accelerator_statistics",
    "the device lacks the feature dataGraphNeuralAcceleratorStatistics",
    "the driver refused the request",
    "the app makes its own choice about statistics, and keeps them",
    "it is protected",
    "its pipeline was made by a deferred operation",
    "the driver does not offer it",
    "the driver's query failed",
    "the session has no bind point for statistics",
    "the host cannot see its memory",
    "its memory could not be allocated",
    "its memory could not be bound",
    "its memory could not be mapped",
    "it does not fit; raise INSTRUMENT_VGF_MEGABYTES",
)

Document = dict[str, Any]


class Outcome(NamedTuple):
    cause: int
    result: int

    def __str__(self) -> str:
        cause = _CAUSES[self.cause] if self.cause < len(_CAUSES) else f"cause {self.cause}"
        return cause + (f" (VkResult {self.result})" if self.result else "")


class Blob(NamedTuple):
    dispatch: int
    is_text: bool
    data: bytes


class Collected(NamedTuple):
    """Of one segment. Outcomes and blobs go by kind."""

    number: int
    facts: int
    outcomes: Sequence[Outcome]
    blobs: Sequence[list[Blob]]


def _blob(blob: Blob | None, outcome: Outcome) -> Document:
    return {
        "available": blob is not None,
        "is_text": bool(blob and blob.is_text),
        "vulkan_result": 0 if blob else outcome.result,
        "size": len(blob.data) if blob else 0,
        "encoding": "base64",
        "reason": "" if blob else str(outcome),
        "data": base64.b64encode(blob.data).decode() if blob else "",
    }


def _segment(segment: Collected, memory: Blob | None) -> Document:
    blobs = [*(next(iter(kept), None) for kept in segment.blobs[:2]), memory]
    return {
        "segment_id": segment.number,
        "dispatch": memory.dispatch if memory else None,
        "is_data_graph_pipeline": True,
        "statistics_bind_point_available": bool(segment.facts & _HAS_BIND_POINT),
        "statistics_memory_host_visible": bool(segment.facts & _IS_HOST_VISIBLE),
        "statistics_memory_host_coherent": bool(segment.facts & _IS_HOST_COHERENT),
        "statistics_bind_point_reason": "" if memory else str(segment.outcomes[2]),
        **dict(zip(BLOB_KINDS, map(_blob, blobs, segment.outcomes), strict=True)),
    }


def documents(segments: Sequence[Collected]) -> Iterator[Document]:
    """The first has each segment's first dispatch, and the others its latest ones, in order."""
    memories: list[list[Blob | None]] = [[*sorted(s.blobs[2])] or [None] for s in segments]
    for rank in range(max(map(len, memories), default=0)):
        pairs = zip(segments, memories, strict=True)
        rows = [_segment(segment, kept[rank]) for segment, kept in pairs if rank < len(kept)]
        has_data = any(row[kind]["available"] for row in rows for kind in BLOB_KINDS)
        yield {
            "schema": SCHEMA,
            "schema_version": 1,
            "backend": "VgfBackend",
            "api": "VK_ARM_data_graph",
            "event_name": EVENT,
            "api_available": any(segment.facts & _HAS_API for segment in segments),
            "data_available": has_data,
            "available": has_data,
            "reason": "" if has_data else rows[0]["statistics_bind_point_reason"],
            "segments": rows,
        }


def blobs_in(document: Mapping[str, Any]) -> Iterator[tuple[int, str, Mapping[str, Any]]]:
    """Each with its segment's number and its kind."""
    for segment in document.get("segments", ()):
        for kind in (kind for kind in BLOB_KINDS if kind in segment):
            yield int(segment["segment_id"]), kind, segment[kind]


def bytes_of(blob: Mapping[str, Any]) -> bytes:
    return base64.b64decode(blob["data"], validate=True) if blob["available"] else b""


def check(document: Any) -> Document:
    """Raises ValueError unless all of it can be shown and extracted."""
    try:
        if document["schema"] != SCHEMA:
            raise ValueError("it has another schema")
        for _, _, blob in blobs_in(document):
            bytes_of(blob)
    except (KeyError, TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None
    return dict(document)


def parse_document(metadata: bytes) -> Document:
    try:
        return check(json.loads(metadata))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None

"""Reads the vgf module's part of a report on tests/projects/vgf."""

import base64


def rows(report, kind):
    """Returns the module's detail rows of one kind."""
    return [row for row in report.data["details"].get("vgf", ()) if row["kind"] == kind]


def segments(report):
    """Returns the statistics of each segment in each dispatch that was kept."""
    return [
        segment for row in rows(report, "statistics") for segment in row["statistics"]["segments"]
    ]


def counters(segment, dispatch, size=1000, mode=0):
    """Returns the bytes that the stand-in driver writes as a segment's statistics."""
    period = bytes((7 * i + 31 * segment + dispatch + 100 * mode) % 256 for i in range(256))
    return (period * (size // 256 + 1))[:size]


def kept_memory(report):
    """Returns the statistics memory in a report, by segment and dispatch."""
    return {
        (segment["segment_id"], segment["dispatch"]): base64.b64decode(blob["data"])
        for segment in segments(report)
        if (blob := segment["statistics_memory"])["available"]
    }

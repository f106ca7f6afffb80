"""Reads the source lines around the most costly frames, from the files as they are now."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from instrument.plan.build import language_of
from instrument.profile.model import Frame
from instrument.profile.totals import Summary, sorted_rows

_LINES_BEFORE = 4
_LINES_AFTER = 24
_LONGEST_LINE = 200
_MOST_FRAMES = 2000  # by each order
_MOST_CHARACTERS = 1_500_000  # in one page
_LARGEST_FILE = 16 << 20
# A profile from elsewhere can name any path, so only files that are plainly source are read.
_OTHER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".inc", ".ipp", ".tcc", ".py")


def _lines_of(name: str | None) -> list[str]:
    """Returns the lines of a source file, or none if it is not one or cannot be read."""
    try:
        path = Path(name or "").resolve()
        is_source = language_of(path.name) or path.suffix in _OTHER_SUFFIXES
        if is_source and path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_text("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    except (OSError, ValueError, RuntimeError):
        pass
    return []


def _costly_frames(summary: Summary) -> Iterator[Frame]:
    """Yields frames in turn from the top by self time, by total time, and by each metric."""
    orders = [summary.rows[:_MOST_FRAMES], sorted_rows(summary.rows, "total")]
    for metric in summary.profile.metrics().values():
        orders.append(sorted_rows(summary.rows, "self", metric))
    for rows_of_one_rank in zip(*orders, strict=False):
        for row in rows_of_one_rank:
            yield row.frame


def excerpts(summary: Summary, numbers: Mapping[str, int]) -> dict[int, dict[str, Any]]:
    """Returns some lines for each costly frame, by the frame's number in the page."""
    cached_lines_of = cache(_lines_of)
    found: dict[int, dict[str, Any]] = {}
    size = 0
    for frame in _costly_frames(summary):
        if size >= _MOST_CHARACTERS:
            break
        if not frame.line or numbers[frame.id] in found:
            continue
        lines = cached_lines_of(frame.path) or cached_lines_of(frame.file)
        if not 1 <= frame.line <= len(lines):
            continue
        first = max(frame.line - _LINES_BEFORE, 1)
        shown = [line[:_LONGEST_LINE] for line in lines[first - 1 : frame.line + _LINES_AFTER]]
        found[numbers[frame.id]] = {"firstLine": first, "lines": shown}
        size += sum(len(line) for line in shown)
    return found

"""The lines around the most costly frames, from the files as they are now."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from instrument.plan.build import language_of
from instrument.profile.totals import Row, sorted_rows

_BEFORE, _AFTER = 4, 24
_MOST_FRAMES, _MOST_CHARACTERS = 2000, 1_500_000
_LARGEST_FILE, _LONGEST_LINE = 16 << 20, 200
# A profile from elsewhere can name any path, so only what is plainly source is read.
_OTHER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".inc", ".ipp", ".tcc", ".py")


def _lines_of(name: str | None) -> list[str]:
    try:
        path = Path(name or "").resolve()
        is_source = language_of(path.name) or path.suffix in _OTHER_SUFFIXES
        if is_source and path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            return path.read_text("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    except (OSError, ValueError, RuntimeError):
        pass
    return []


def excerpts(rows: list[Row], numbers: Mapping[str, int]) -> dict[int, Any]:
    """By frame: the number of the first line, and the lines."""
    lines_of, found, room = cache(_lines_of), {}, _MOST_CHARACTERS
    for pair in zip(rows[:_MOST_FRAMES], sorted_rows(rows, "total"), strict=False):
        for frame in (row.frame for row in pair):
            if frame.line and frame.line > 0 and room > 0 and numbers[frame.id] not in found:
                lines = lines_of(frame.path) or lines_of(frame.file)
                if frame.line <= len(lines):
                    first = max(frame.line - _BEFORE, 1)
                    shown = [
                        text[:_LONGEST_LINE] for text in lines[first - 1 : frame.line + _AFTER]
                    ]
                    found[numbers[frame.id]] = first, shown
                    room -= sum(map(len, shown))
    return found

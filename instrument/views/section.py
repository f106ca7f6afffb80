"""A table of a module's own figures."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    title: str  # may be empty
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]  # those that matter most first
    text_columns: int = 1  # the last ones, which are aligned to the left
    is_brief: bool = True  # the overview shows its first rows
    # Where the page shows it: all of it beside these frames, or each row beside its own.
    about: Collection[str] = ()
    row_frames: Sequence[Collection[str]] = ()

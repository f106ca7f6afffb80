"""Turns figures and users' text into what is shown in tables and messages."""

from collections.abc import Sequence
from functools import lru_cache

_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_SIZE_UNITS = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"))
_ROUNDS_TO_ZERO = 0.05  # with one decimal
_ROUNDS_TO_100 = 99.995  # with two decimals


def printable(text: str) -> str:
    """Escapes control characters. Names come from users' files, and must not steer a terminal."""
    if text.isprintable():
        return text
    pieces = []
    for character in text:
        if character.isprintable():
            pieces.append(character)
        else:
            pieces.append(ascii(character)[1:-1])
    return "".join(pieces)


def clipped(text: str, room: int | None) -> str:
    """Cuts text to `room` characters, ending with dots. None means no limit."""
    if room is None or len(text) <= room:
        return text
    return text[: max(room - 3, 1)] + "..."


def _duration(seconds: float) -> str:
    for scale, name in _TIME_UNITS:
        if seconds >= scale:
            scaled = seconds / scale
            return f"{scaled:.2f} {name}" if scaled < _ROUNDS_TO_100 else f"{scaled:.0f} {name}"
    return "0"


def amount(value: float, unit: str) -> str:
    """Writes a figure with its unit, such as "1.25 ms", "4.0 KiB" or "4,096 cycles"."""
    if unit == "s":
        return _duration(value)
    if unit == "count":
        return f"{value:,.0f}"
    if unit == "bytes":
        return byte_size(round(value))
    return f"{value:,.0f} {printable(unit)}"


def signed_amount(change: float, unit: str) -> str:
    """Returns a change as amount() does, after its sign."""
    return ("-" if change < 0 else "+") + amount(abs(change), unit)


def byte_size(size: int) -> str:
    """Writes a number of bytes, such as "1.5 MiB"."""
    if not size:
        return "0"
    for scale, name in _SIZE_UNITS:
        if abs(size) >= scale:
            return f"{size / scale:.1f} {name}"
    return f"{size} B"


def share(value: float, whole: float) -> str:
    """Writes `value` as a percentage of `whole`, or a dash if that is zero."""
    if not whole:
        return "-"
    percent = 100 * value / whole
    if 0 < percent < _ROUNDS_TO_ZERO:  # as in most rows of a long table
        return "0.0%"
    return f"{percent:.1f}%"


@lru_cache(maxsize=1024, typed=True)
def count(calls: int | None) -> str:
    """Writes a count with thousands separators, or a dash if it is not known."""
    if calls is None:
        return "-"
    return f"{calls:,}"


def plural(number: int, noun: str) -> str:
    """Writes a number and its noun, such as "1 run" or "2 processes"."""
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("s"):
        return f"{number:,} {noun}es"
    return f"{number:,} {noun}s"


def first_of(names: Sequence[str], total: int) -> str:
    """Lists the first few of `total` names, and says how many more there are."""
    text = ", ".join(names)
    if total > len(names):
        text += f" and {total - len(names):,} more"
    return text


def align(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> list[str]:
    """Lines up a table's cells. Columns are aligned right, except those numbered in `left`."""
    formats = []
    for index, column in enumerate(zip(*rows, strict=True)):
        width = max(map(len, column))
        formats.append(f"%-{width}s" if index in left else f"%{width}s")
    row_format = "  ".join(formats)
    return [row_format % tuple(row) for row in rows]

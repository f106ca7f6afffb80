"""Figures and columns for a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from instrument.profile.model import MERGED, SAMPLED, Frame
from instrument.profile.names import short_name, spellings, without_clone

_SECONDS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
_NARROWEST_NAME = 24
_NARROW = 110  # columns, below which tables drop a share and give the timing as a mark
_MARKS = {SAMPLED: "~", MERGED: "^"}
_HOT = 0.1


@dataclass(frozen=True)
class Layout:
    width: int | None = None  # None: names are never shortened
    top: int | None = None  # None: the view's own choice
    height: int | None = None  # the lines that the overview may fill
    sort: str = "self"
    full_names: bool = False
    has_colour: bool = False
    has_source: bool = True  # a page may hold lines of source files
    unit: str | None = None  # for a format that holds only one

    @property
    def is_narrow(self) -> bool:
        return bool(self.width and self.width < _NARROW)

    def room(self, used: int) -> int | None:
        """For a name."""
        return self.width - used if self.width and not self.full_names else None

    def timing(self, frame: Frame) -> str:
        return _MARKS.get(frame.timing, "") if self.is_narrow else frame.timing

    def styled(self, text: str, code: str) -> str:
        return f"\033[{code}m{text}\033[0m" if self.has_colour and code else text

    def bold(self, text: str) -> str:
        return self.styled(text, "1")

    def faint(self, text: str) -> str:
        return self.styled(text, "2")

    def heated(self, text: str, value: float, whole: float) -> str:
        return self.styled(text, "31" if whole and value / whole >= _HOT else "")


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def clipped(text: str, room: int | None) -> str:
    return text if room is None or len(text) <= room else f"{text[: max(room - 3, 1)]}..."


def amount(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:,.0f} {printable(unit)}"
    for scale, name in _SECONDS:
        if value >= scale:
            value /= scale
            return f"{value:.2f} {name}" if value < 99.995 else f"{value:.0f} {name}"
    return "0"


def byte_size(size: int) -> str:
    for power, name in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> power:
            return f"{size / 2**power:.1f} {name}"
    return f"{size} B" if size else "0"


def share(value: float, whole: float) -> str:
    return f"{100 * value / whole:.1f}%" if whole else "-"


def count(calls: int | None) -> str:
    return "-" if calls is None else f"{calls:,}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def describe(frame: Frame, room: int | None) -> str:
    """The name and the place, shortened step by step until they fit."""
    line = f":{frame.line}" if frame.line else ""
    place = f"{frame.file}{line}" if frame.file else frame.module
    # Several operators may come from one line.
    owner = f"{frame.module} " if frame.file and frame.within else ""
    if room is None:
        return printable(f"{frame.name}  {owner}{place}").rstrip()
    room = max(room, _NARROWEST_NAME)
    brief_place = owner + place.rpartition("/")[2]
    place = brief_place if place.startswith(("/", ".")) else owner + place
    name, with_arguments = short_name(frame.name), spellings(frame.name)[-2:][0]
    tries: list[tuple[str, ...]] = [(frame.name, place)]
    tries += [(with_arguments, brief_place)] * ("<...>" in name)
    tries += [(name, place), (name, brief_place), (name,), (without_clone(name)[0],)]
    for parts in tries:
        if len(text := printable("  ".join(parts)).rstrip()) <= room:
            return text
    return f"...{text[3 - room :]}"


def align(rows: Sequence[Sequence[str]], left: Sequence[int] = ()) -> list[str]:
    """Pads columns: to the right, except for those in `left`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    shape = "  ".join(f"%{'-' * (index in left)}{width}s" for index, width in enumerate(widths))
    return [shape % tuple(row) for row in rows]

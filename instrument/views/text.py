"""Figures and columns for a terminal."""

from dataclasses import dataclass

from instrument.base.formatting import printable
from instrument.profile.model import MERGED, SAMPLED, Frame
from instrument.profile.names import short_name, spellings, without_clone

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

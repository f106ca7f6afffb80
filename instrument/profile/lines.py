"""What a profile says about source lines: where time was spent, and where calls were made.

SourceLine and CallSite are keys of a node's tallies. line_totals.py adds them up.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Place(NamedTuple):
    """A line in one function."""

    file: str | None  # as a frame's
    line: int | None  # None if the compiler gave the code none, or if it is one of several
    path: str | None = None  # `file` in full
    function: str = ""  # demangled. It is empty for a frame's own code
    linkage_name: str = ""

    def without_function(self) -> "Place":
        """Returns the same place, as a frame's own code."""
        return Place(self.file, self.line, self.path)


@dataclass(frozen=True, slots=True)
class SourceLine:
    """A line that a frame's code came from. Its tally has the samples there, and their CPU time.

    The first place is in the frame's own function. Each further one is in a function that was
    inlined at the place before it.
    """

    places: tuple[Place, ...]

    @property
    def outermost(self) -> Place:
        """The line in the frame's own function."""
        return self.places[0]

    @property
    def innermost(self) -> Place:
        """The line that the code is written on."""
        return self.places[-1]

    @property
    def inlined(self) -> tuple[Place, ...]:
        """The places in inlined functions, outermost first."""
        return self.places[1:]

    def seen_from(self, depth: int) -> "SourceLine":
        """Returns the line as it is for the function of `places[depth]`."""
        return SourceLine((self.places[depth].without_function(), *self.places[depth + 1 :]))


@dataclass(frozen=True)
class AtLine:
    """The base of the keys that say on which line of a node's frame something happened.

    --inlined moves such a tally to the inlined function that the line is in.
    """

    line: SourceLine | None = field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class CallSite:
    """A line of a node's parent that has called the node. Its tally is empty."""

    line: SourceLine


def _common_of_two(first: SourceLine, second: SourceLine) -> SourceLine:
    places: list[Place] = []
    for one, other in zip(first.places, second.places, strict=False):
        if places and one._replace(line=other.line) != other:
            break
        places.append(one if one == other else one._replace(line=None))
    return SourceLine(tuple(places))


def common_line(lines: Iterable[SourceLine]) -> SourceLine | None:
    """Returns the inlined functions that all the lines are in, with the numbers that they share."""
    common = None
    for line in lines:
        common = line if common is None else _common_of_two(common, line)
    return common

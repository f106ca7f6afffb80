"""What a reader is."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from instrument.errors import InstrumentError

if TYPE_CHECKING:
    from instrument.profile.model import Profile

HEAD_SIZE = 4096


@dataclass
class Reading:
    """What the readers of one report share."""

    symbol_folders: Sequence[Path] = ()
    build_trees: Sequence[Path] = ()  # that may have made binaries which lie outside them
    options: Mapping[str, Any] = field(default_factory=dict)  # ReadingOptions' values, or None
    files: set[Path] = field(default_factory=set)  # all that are being read
    # A reader puts here what it cannot read, and goes on with the other files.
    failures: dict[Path, InstrumentError] = field(default_factory=dict)
    wants_inlined: bool = False  # Frame.inlined, which takes time to find
    # Passes things through, and may show how many of them are done.
    progress: Callable[[Collection[Any], str], Iterable[Any]] = lambda things, name: things


@dataclass(frozen=True)
class Reader:
    name: str
    recognises: Callable[[bytes], bool]  # given the first HEAD_SIZE bytes
    # Given all its files at once, so that it can share work between them.
    read: Callable[[Sequence[Path], Reading], Iterable["Profile"]]
    # For records inside a log: text is searched for these, and goes to the first that matches.
    marks: tuple[bytes, ...] = ()
    is_for_any_log: bool = False  # what it recognises may hold another reader's marks instead


@dataclass(frozen=True)
class ReadingOption:
    """An option of `instrument report` for a module's readers."""

    name: str
    metavar: str
    help: str
    parse: Callable[[str], Any]
    adds_up: bool = False  # it may be repeated, and its values are joined by +

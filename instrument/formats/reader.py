"""The interface of readers, which turn one kind of input file into profiles."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from instrument.base.errors import InstrumentError
    from instrument.formats.device_log import Stream
    from instrument.profile.builds import RunKey
    from instrument.profile.model import Profile

HEAD_SIZE = 4096  # how much of a file's start a reader sees to recognise it


def _no_progress(things: Collection[Any], noun: str) -> Iterable[Any]:
    return things


class LinesOf(Flag):
    """What readers should give source lines. Looking those up takes time."""

    NOTHING = 0
    SAMPLES = 1
    CALLS = 2
    WAITS = 4
    EVERYTHING = SAMPLES | CALLS | WAITS


@dataclass
class Reading:
    """The options and the state that the readers of one report share."""

    symbol_folders: Sequence[Path] = ()
    build_trees: Sequence[Path] = ()  # may have built binaries that now lie outside them
    options: Mapping[str, Any] = field(default_factory=dict)  # each ReadingOption's value, or None
    files: set[Path] = field(default_factory=set)  # all that are being read
    # A reader puts a file that it cannot read here, and goes on with the others.
    failures: dict[Path, InstrumentError] = field(default_factory=dict)
    # A reader puts the runs that it leaves out here: see BuildHistory.outdated().
    outdated: dict[RunKey, list[str]] = field(default_factory=dict)
    wants_inlined: bool = False  # whether to fill in Frame.inlined, which takes time
    lines_of: LinesOf = LinesOf.NOTHING
    wants_latencies: bool = True  # if not, readers may skip them where no frame was watched
    # Iterates over things, and may show how many are done. The string is their plural noun.
    progress: Callable[[Collection[Any], str], Iterable[Any]] = _no_progress


@dataclass(frozen=True)
class Reader:
    """Recognises one kind of input file, and reads it."""

    name: str
    recognises: Callable[[bytes], bool]  # is given the first HEAD_SIZE bytes
    # Is given all its files at once, so that it can share work between them.
    read: Callable[[Sequence[Path], Reading], Iterable[Profile]]
    # For records inside a log. A text file goes to the first reader that has a mark in it, and
    # whose `confirms`, if it has one, agrees.
    marks: tuple[bytes, ...] = ()
    confirms: Callable[[Path], bool] | None = None
    # What it recognises is a log in general, which may hold another reader's marks instead.
    is_for_any_log: bool = False


@dataclass(frozen=True)
class ReadingOption:
    """An option of `instrument report` that a module's or a platform's readers use."""

    name: str
    metavar: str
    help: str
    parse: Callable[[str], Any]
    adds_up: bool = False  # the option may be repeated, and its values are joined with +


# Adds the threads of one stream of a log to a profile. The string is the stream's name.
StreamDecoder = Callable[["Profile", str, "Stream"], None]


class LogDevice(ABC):
    """A kind of device whose runtime prints its records to a log: see device_log.py."""

    noun: str  # for messages, such as "DSP"
    options: Sequence[ReadingOption] = ()  # those that apply to its log
    advice_on_lost_lines: str = ""
    advice_on_no_records: str = ""

    @abstractmethod
    def printed(self, stream: Stream) -> bool:
        """Says whether a stream comes from this kind of device."""

    @abstractmethod
    def decoder(self, reading: Reading, log: Path) -> StreamDecoder:
        """Returns the decoder for the streams of one log."""

    def add_other_records(
        self, profile: Profile, paths: Sequence[Path], reading: Reading
    ) -> Profile:
        """Returns the profile with what the device printed to its log files besides streams."""
        return profile

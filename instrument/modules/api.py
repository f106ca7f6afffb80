"""What a runtime module tells the rest of the package. Provisional for other packages.

A module profiles one kind of thing, such as C functions. It takes part in three stages: it plans
changes to the build, reads what its runtime recorded, and summarises that for the views.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.base.errors import InstrumentError, Problem

if TYPE_CHECKING:
    from mmap import mmap

    from instrument.base.selection import Chooser, Selection
    from instrument.base.settings import Setting, Settings
    from instrument.formats.reader import LogDevice, Reader, Reading, ReadingOption
    from instrument.plan.build import Build, Target
    from instrument.plan.model import Contribution
    from instrument.profile.model import Frame, Metric, Node, Profile, Thread
    from instrument.profile.totals import Row

_RECORD_ALIGNMENT = 8
_RECORD_SIZE_FIELD = 4  # bytes


@dataclass(frozen=True)
class Diagnosis:
    """One line of `instrument doctor`."""

    subject: str
    works: bool
    detail: str  # what was found, or what is needed


@dataclass
class RunSetup:
    """What a module adds to one `instrument run`."""

    environment: dict[str, str]
    notes: list[str] = field(default_factory=list)  # shown once the command has ended
    only_builds: bool = False  # the command built programs, so no profile is expected yet


@dataclass(frozen=True)
class Section:
    """A table of a module's own figures."""

    title: str  # may be empty
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]  # the most important first
    text_columns: int = 1  # how many of the last columns are text, and so aligned left
    is_brief: bool = True  # whether the overview shows its first rows
    # The page shows the whole table beside the frames `about`, or each row beside its own frames.
    about: Collection[str] = ()
    row_frames: Sequence[Collection[str]] = ()


@dataclass(frozen=True)
class Advice:
    """One thing for the user to change, which a module concluded from its figures."""

    kind: str  # for programs to tell the rules apart, such as "recompute"
    frame: str  # the id of the frame that it is about
    finding: str  # a sentence that names the frame and gives the figure
    remedy: str  # a sentence that says what to look at
    place: str = ""  # FILE:LINE, if it is known


@dataclass(frozen=True)
class FrameColour:
    """The colour of a module's frames in the page. Modules may share one."""

    label: str  # for the legend
    light: str  # a CSS colour for the light theme, on which dark text is readable
    dark: str  # the same for the dark theme, and light text
    # If given, it is only for frames with this clock, and wins over another module's colour.
    clock: str | None = None


# For the operators of a neural network, whichever module records them.
OPERATOR_COLOUR = FrameColour("operator", light="#b9a3f2", dark="#6248b0")


@dataclass(frozen=True)
class ElfFile:
    """A file that `instrument verify` examines."""

    content: mmap
    machine: str  # such as x86_64
    is_object: bool  # it is not linked yet
    noted_modules: Sequence[str] | None  # those in the runtime's note; None without a runtime


class Records:
    """What a module's runtime stored in one process's profile."""

    def __init__(self, details: Iterable[Any] = ()) -> None:
        self._details = list(details)
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        """Adds a warning to the report."""
        self.warnings.append(warning)

    def frames(self) -> dict[str, Frame]:
        """Returns what to show, by name, for the frames whose kind is the module's name."""
        return {}

    def threads(self, number: int, host: Thread, nodes: Mapping[int, Node]) -> Iterable[Thread]:
        """Returns what other processors did for a thread. It is called before any count()."""
        return ()

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        """Adds what the module counted itself to a thread.

        `number` and the keys of `nodes` are the numbers that the profile file uses, and that
        core's locate() gives. For a metric, call thread.add_value(), or thread.add_metric() to say
        that it was recorded although there may be no value.
        """

    def keep_levels_of_latest_process(self) -> None:
        """Says that a window is read, whose levels must leave out forks that have ended.

        That matters only if later forks continue the module's records.
        """

    def details(self) -> list[Any]:
        """Returns the module's entries for `details` in the JSON."""
        return self._details


class Extension(ABC):
    """What modules and platforms have in common: settings, inputs, and a line in `doctor`."""

    name: str
    settings: Sequence[Setting[Any]] = ()
    metrics: Sequence[Metric] = ()  # all that it can record: see Records.count()
    # For inputs other than the runtime's own profile file.
    readers: Sequence[Reader] = ()
    reading_options: Sequence[ReadingOption] = ()
    log_device: LogDevice | None = None  # if its runtime prints its records to a log
    # Included before the project's own code. It may call _instrument_note() of describe.cmake.
    cmake_file: Path | None = None

    @abstractmethod
    def diagnose(self) -> list[Diagnosis]:
        """Says whether it can work on this machine."""


class Module(Extension):
    """A runtime module. registry.py lists ours, and other packages add theirs by entry point."""

    title: str = ""  # of its tab in the page, if its name with a capital will not do
    # Each kind of frame that it records, and the kind of allow or block pattern that selects it.
    frame_kinds: Mapping[str, str] = MappingProxyType({})
    colour: FrameColour | None = None  # of those frames in the page. Without one, they are grey
    needs_core: bool = True  # whether it needs the platform's runtime in the program
    joins_every_run: bool = False  # whether `instrument run` adds it without --module
    # The module whose runtime this one's joins, in every build that has it. It then changes no
    # target, and does nothing until a run wakes it.
    sleeps_in: str | None = None

    # Planning.

    def prepare(self, settings: Settings) -> dict[str, str]:
        """Returns the CMake variables to set before the project's own code reads them."""
        return {}

    def build_tools(self, build: Build) -> dict[str, str]:
        """Returns the targets that no module should profile, each with the reason."""
        return {}

    def is_expected(self, build: Build) -> bool:
        """Says whether the user would miss the module, so that skipping it is worth a warning."""
        return False

    def is_forced(self, settings: Settings) -> bool:
        """Says whether the settings overrule problem_with(), where that can only guess."""
        return False

    @abstractmethod
    def problem_with(self, build: Build) -> Problem | None:
        """Returns why the module cannot be used in this build, or None if it can."""

    @abstractmethod
    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        """Returns its changes to `targets`, which are those that the target lists chose."""

    # Built files.

    def check(self, binary: Path) -> list[Problem]:
        """Returns what the module should have profiled in a built file, but did not."""
        return []

    def is_found_in(self, file: ElfFile) -> bool:
        """Says whether the file has code of the module that no note of the runtime tells of."""
        return False

    # Running.

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[RunSetup]:
        """Wraps a command that was not built with the module, and that would get `environment`."""
        raise InstrumentError(
            f"the module '{self.name}' cannot be added to a program that is already built",
            "configure with -DENABLE_PROFILING=ON and drop --module",
        )
        yield

    def check_run(self, selection: Selection, profiles: Iterable[Profile]) -> list[str]:
        """Returns warnings about the lists of a successful `instrument run` that cannot wait.

        `profiles` are read only if they are iterated.
        """
        return []

    # Reading.

    def read_record(self, data: bytes) -> Any:
        """Turns what its runtime stored with append_record into JSON data, for `details`."""
        return data.decode(errors="replace")

    def without_padding(self, records: Sequence[bytes]) -> list[bytes]:
        """Returns what its runtime stored with keep_record, without the bytes that align it."""
        header_size = _RECORD_SIZE_FIELD + len(self.name) + 1  # the name ends with a zero
        padding = -header_size % _RECORD_ALIGNMENT
        return [data[padding:] for data in records]

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        """Parses one process's records. Raises ValueError if they are damaged.

        A module overrides this if its records also add to the call tree.
        """
        return Records(map(self.read_record, records))

    def records_since(self, earlier: Sequence[bytes], later: Sequence[bytes]) -> list[bytes] | None:
        """Returns one process's records for the window of time between two copies of them.

        Most modules return None. Both copies are then opened, and what they count is subtracted.
        """
        return None

    def warnings_about(self, profile: Profile) -> list[str]:
        """Returns warnings about one process's profile, even if it stored nothing there."""
        return []

    def finish_reading(self, profile: Profile, debug_files: Mapping[str, Path]) -> None:
        """Changes the profile of one file, once its trees have all their figures and lines.

        `debug_files` are the files that gave the frames their lines, by each frame's `module`.
        """

    # Showing.

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        """Adds up its `details` over all processes, and applies the lists to them."""
        return records

    def join_details(self, details: Mapping[str, Sequence[Any]]) -> None:
        """Adds to its summarised `details` what those of other modules say. They are by module."""

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        """Returns its `details` as tables. `frames` has the flat table's rows, by frame id."""
        return ()

    def advice(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Advice]:
        """Returns what to change, the most promising first. The arguments are as in sections()."""
        return ()

    def files(self, records: Sequence[Any]) -> Iterable[tuple[str, bytes]]:
        """Returns the relative path and the content of each file for `report --extract`."""
        return ()

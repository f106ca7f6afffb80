"""What a runtime module tells the rest of the package. Provisional for other packages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.errors import InstrumentError

if TYPE_CHECKING:
    from instrument.generate.build import Build, Target
    from instrument.generate.plan import Contribution
    from instrument.profile.model import Frame, Node, Profile, Thread
    from instrument.profile.totals import Row
    from instrument.readers.interface import Reader, Reading, ReadingOption
    from instrument.selection import Chooser
    from instrument.settings import Setting, Settings
    from instrument.views.section import Section


@dataclass(frozen=True)
class Diagnosis:
    """One line of `instrument doctor`."""

    subject: str
    works: bool
    detail: str  # what was found, or what is needed


@dataclass
class Addition:
    """A module's part in one `instrument run --module`."""

    environment: dict[str, str]
    notes: list[str] = field(default_factory=list)  # for the user, once the command has ended
    only_builds: bool = False  # the command made programs, so no profile is expected yet


class Records:
    """What a module's runtime stored in one process's file."""

    def __init__(self, details: Iterable[Any] = ()) -> None:
        self._details = list(details)
        self.warnings: list[str] = []

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)

    def frames(self) -> dict[str, Frame]:
        """What to show for the frames that have the module's name as their kind, by their names."""
        return {}

    def threads(self, number: int, host: Thread, nodes: Mapping[int, Node]) -> Iterable[Thread]:
        """What other processors did for a thread. It is asked before any count()."""
        return ()

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        """Adds the calls that it counted itself to a thread. Numbers are those of the file."""

    def details(self) -> list[Any]:
        return self._details


class Module(ABC):
    name: str
    settings: Sequence[Setting[Any]] = ()
    # Each kind of frame that it records, and the kind of pattern that selects it.
    frame_kinds: Mapping[str, str] = MappingProxyType({})
    # For inputs other than the runtime's own profile file.
    readers: Sequence[Reader] = ()
    reading_options: Sequence[ReadingOption] = ()
    needs_core: bool = True  # which runs only on the platforms that generate/platform.py allows
    joins_every_run: bool = False  # of `instrument run`, with no --module
    # Included before the project's own code. It may call _instrument_note(): see describe.cmake.
    cmake_file: Path | None = None

    def prepare(self, settings: Settings) -> dict[str, str]:
        """CMake variables that must be set before the project's own code reads them."""
        return {}

    def build_tools(self, build: Build) -> dict[str, str]:
        """The targets that no module should profile, each with the reason."""
        return {}

    def is_expected(self, build: Build) -> bool:
        """Whether the user would miss it, so that an obstacle is worth a warning."""
        return False

    def is_forced(self, settings: Settings) -> bool:
        """Whether the settings overrule its obstacle, where that is only a guess."""
        return False

    @abstractmethod
    def obstacle(self, build: Build) -> str | None:
        """Why it does not apply to this build, as a clause that can follow "because"."""

    @abstractmethod
    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        """Its changes to `targets`, which are those that the target lists chose."""

    def check(self, binary: Path) -> list[str]:
        """What it should have reached in a built file, but did not."""
        return []

    @abstractmethod
    def diagnose(self) -> list[Diagnosis]:
        """Whether it can work on this machine."""

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[Addition]:
        """Around a command that was not built with it, and that would get `environment`."""
        raise InstrumentError(
            f"the module '{self.name}' cannot be added to a program that is already built; "
            "configure with -DENABLE_PROFILING=ON and drop --module"
        )
        yield

    def read_record(self, data: bytes) -> Any:
        """Turns what its runtime stored with append_record into JSON data, for `details`."""
        return data.decode(errors="replace")

    def kept(self, records: Sequence[bytes]) -> list[bytes]:
        """What its runtime stored with keep_record, without the padding that aligns it."""
        padding = -(len(self.name) + 5) % 8  # after a size, the name and its zero
        return [data[padding:] for data in records]

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        """For a module whose records also bear on the tree. Raises ValueError for damage."""
        return Records(map(self.read_record, records))

    def doubts(self, profile: Profile) -> list[str]:
        """Warnings about one process's profile, whether or not it stored anything there."""
        return []

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        """Its `details` over all processes, with the lists applied."""
        return records

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        """Its `details` as tables. `frames` has the flat table's rows, by id."""
        return ()

    def files(self, records: Sequence[Any]) -> Iterable[tuple[str, bytes]]:
        """What `report --extract` writes of its `details`, each with a relative path."""
        return ()

"""What a runtime module tells the rest of the package. Provisional for other packages."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from instrument.generate.build import Build, Target
    from instrument.generate.plan import Contribution
    from instrument.readers.interface import Reader
    from instrument.settings import Setting, Settings


@dataclass(frozen=True)
class Diagnosis:
    """One line of `instrument doctor`."""

    subject: str
    works: bool
    detail: str  # what was found, or what is needed


class Module(ABC):
    name: str
    settings: Sequence[Setting[Any]] = ()
    # Each kind of frame that it records, and the kind of pattern that selects it.
    frame_kinds: Mapping[str, str] = MappingProxyType({})
    # For inputs other than the runtime's own profile file.
    readers: Sequence[Reader] = ()

    def prepare(self, settings: Settings) -> dict[str, str]:
        """CMake variables that must be set before the project's own code reads them."""
        return {}

    @abstractmethod
    def obstacle(self, build: Build) -> str | None:
        """Why it does not apply to this build, as a clause that can follow "because"."""

    @abstractmethod
    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        """Its changes to `targets`, which are those that the target lists chose."""

    @abstractmethod
    def diagnose(self) -> list[Diagnosis]:
        """Whether it can work on this machine."""

    def run_environment(self) -> dict[str, str] | None:
        """What adds it to a program that was built without it, or None if nothing can."""
        return None

    def read_record(self, data: bytes) -> Any:
        """Turns what its runtime stored with append_record into JSON data, for `details`."""
        return data.decode(errors="replace")

"""What a platform tells the rest of the package."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.modules.api import Extension, Module

if TYPE_CHECKING:
    from instrument.base.errors import Problem
    from instrument.base.settings import Settings
    from instrument.plan.build import Build, Target
    from instrument.plan.model import Contribution, Plan, TargetChange
    from instrument.symbols.elf import Binary


@dataclass
class Findings:
    """What `instrument explain` finds in a built file. Any problem makes it fail."""

    facts: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class SupportFile:
    """A file of this package that `instrument path --OPTION` prints."""

    option: str
    help: str
    path: Path


class Platform(Extension):
    """A kind of system that programs are built for. registry.py lists them."""

    support_files: Sequence[SupportFile] = ()

    @abstractmethod
    def recognises(self, build: Build) -> bool:
        """Says whether the build is for this platform."""

    @abstractmethod
    def problem_with(self, build: Build) -> Problem | None:
        """Returns why the runtime cannot be built for any part of the build, or None."""

    def problem_with_module(self, module: Module) -> Problem | None:
        """Returns why a module cannot work on this platform, or None if it can."""
        return None

    def plan_module(
        self, module: Module, build: Build, targets: Sequence[Target], settings: Settings
    ) -> Contribution:
        """Returns a module's changes to `targets` on this platform."""
        return module.plan(build, targets, settings)

    def inherited_flags(self, build: Build) -> list[str]:
        """Returns compiler flags that targets get from the libraries they link, where known."""
        return []

    @abstractmethod
    def keep_symbols(self) -> TargetChange:
        """Returns the changes that keep in a linked target what a report needs from it."""

    @abstractmethod
    def add_runtime(self, plan: Plan, build: Build, settings: Settings) -> None:
        """Adds the runtime's own parts to the plan, and the commands that compile them all."""

    def check(self, plan: Plan, binary: Binary) -> Findings:
        """Examines a built file that has the runtime."""
        return Findings()

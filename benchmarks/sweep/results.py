"""Builds a package in each way, keeps the outcomes so that a sweep can resume, and judges them."""

import subprocess
import sys
from dataclasses import dataclass
from functools import cache

from benchmarks.sources import debian_package
from benchmarks.sweep.building import FOLDER, Outcome, Workspace
from benchmarks.sweep.debian import install_dependencies


@cache
def _entry_file() -> str:
    command = [sys.executable, "-m", "instrument", "path"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def outcome_of(package: str, way: str) -> Outcome:
    """Returns the stored outcome, or builds. `way` is OFF, ON, or a name for a plain build."""
    stored = FOLDER / package / f"{way}.json"
    if stored.exists():
        return Outcome.load(stored)
    options = []
    if way in ("OFF", "ON"):
        options.append(f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={_entry_file()}")
        options.append(f"-DENABLE_PROFILING={way}")

    install_dependencies(debian_package(package))
    workspace = Workspace(package, way)
    outcome = workspace.build(options)
    if outcome.is_built and way != "OFF":
        workspace.test(outcome)
    if outcome.is_built and way == "ON":
        workspace.read_profile(outcome)
    workspace.remove()
    outcome.save(stored)
    return outcome


def forget(package: str) -> None:
    """Deletes the outcomes that depend on instrument."""
    for way in ("OFF", "ON"):
        (FOLDER / package / f"{way}.json").unlink(missing_ok=True)


@dataclass(frozen=True)
class Result:
    """What the sweep found for one package."""

    package: str
    plain: Outcome
    on: Outcome
    is_reproducible: bool  # whether two plain builds have the same bytes
    off_differences: list[str]  # the files that differ from the plain build's
    changed_tests: list[str]  # those that end in another way when ON

    def faults(self) -> list[str]:
        """Returns what went wrong, in words."""
        if not self.plain.is_built:
            return ["the plain build fails"]
        faults = []
        if self.off_differences and self.is_reproducible:
            faults.append(f"OFF differs in {', '.join(self.off_differences[:3])}")
        if not self.on.is_built:
            return [*faults, "ON does not build"]
        if self.changed_tests:
            faults.append(f"tests end differently: {', '.join(self.changed_tests[:3])}")
        if not self.on.counted_functions:
            faults.append("the profile has no named, counted function")
        return faults


def _differences(first: dict[str, object], second: dict[str, object]) -> list[str]:
    return sorted(name for name in first.keys() | second if first.get(name) != second.get(name))


def sweep_package(package: str) -> Result:
    """Builds what is not stored yet. A second plain build is made only to explain a difference."""
    plain, off, on = (outcome_of(package, way) for way in ("plain", "OFF", "ON"))
    off_differences = _differences(dict(plain.binaries), dict(off.binaries))
    is_reproducible = True
    if off_differences and off.is_built:
        is_reproducible = outcome_of(package, "plain-again").binaries == plain.binaries
    changed_tests = _differences(dict(plain.tests), dict(on.tests))
    return Result(package, plain, on, is_reproducible, off_differences, changed_tests)

"""The heap module: who allocates memory, what was held at the peak, and what leaked.

Its runtime (runtime_modules/heap) is in every build that has the functions module's, and sleeps
until INSTRUMENT_HEAP wakes it. Every command loads this file, so each method imports what it needs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.base.folders import RUNTIME_MODULES
from instrument.modules.api import Diagnosis, Module, Records
from instrument.modules.heap.settings import HEAP
from instrument.plan.model import Contribution, RuntimePart
from instrument.profile.heap import HEAP_METRICS

if TYPE_CHECKING:
    from instrument.base.errors import Problem
    from instrument.base.settings import Settings
    from instrument.formats.reader import Reading
    from instrument.plan.build import Build, Target
    from instrument.profile.model import Profile

_RUNTIME = RuntimePart(RUNTIME_MODULES / "heap", ("stubs.S",), "heap.c", "heap")


class Heap(Module):
    """Records the calls of malloc, new and mmap on their call paths."""

    name = "heap"
    settings = (HEAP,)
    metrics = HEAP_METRICS
    sleeps_in = "functions"

    def problem_with(self, build: Build) -> Problem | None:
        return None

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        return Contribution(_RUNTIME, reached=["runs with --heap"])

    def diagnose(self) -> list[Diagnosis]:
        return []  # it needs only what the functions module does

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.modules.heap.reading import HeapRecords

        return HeapRecords(self.without_padding(records))

    def finish_reading(self, profile: Profile, debug_files: Mapping[str, Path]) -> None:
        if any(metric.name in profile.metrics() for metric in HEAP_METRICS):
            from instrument.modules.heap.owners import give_to_owners

            give_to_owners(profile, debug_files)


MODULE = Heap()

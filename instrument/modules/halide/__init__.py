"""Halide pipelines, through a lowering pass in whatever compiles them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.base.errors import Code, InstrumentError, Problem
from instrument.base.folders import CMAKE as CMAKE
from instrument.base.selection import Chooser
from instrument.base.settings import Settings
from instrument.modules.api import Diagnosis, ElfFile, Module, Records, RunSetup
from instrument.modules.halide.planning import Usage, reach_generators
from instrument.modules.halide.settings import THRESHOLD, toolchain
from instrument.plan.build import LINKED_TYPES, Build, Target
from instrument.plan.model import Contribution, TargetChange

if TYPE_CHECKING:
    from instrument.formats.reader import Reading
    from instrument.modules.api import Section
    from instrument.profile.totals import Row

HEXAGON_MACHINE = "qdsp6"  # as ELF names it
_DESCRIPTION_START = rb"instrument\.halide \d+ [\w:]+\n"
_SITE_KINDS = ("func", "stage", "loop", "fork", "offload")


def has_unnoted_pipeline(file: ElfFile) -> bool:
    """Says whether a file holds a profiled pipeline that no note of the runtime tells of."""
    if {"halide", "hexagon"}.intersection(file.noted_modules or ()):
        return False
    return re.search(_DESCRIPTION_START, file.content) is not None


class Halide(Module):
    name = "halide"
    settings = (THRESHOLD,)
    frame_kinds = MappingProxyType({"pipeline": "pipeline"} | dict.fromkeys(_SITE_KINDS, "func"))
    cmake_file = Path(__file__).parent / "notes.cmake"

    def build_tools(self, build: Build) -> dict[str, str]:
        return dict.fromkeys(Usage(build).generators, "it is a Halide generator, a build tool")

    def problem_with(self, build: Build) -> Problem | None:
        return Usage(build).problem()

    def is_expected(self, build: Build) -> bool:
        return Usage(build).is_used

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.modules.halide.parts import runtime_part
        from instrument.plan.runtime import SAMPLER

        usage = Usage(build)
        result = reach_generators(usage, settings)
        result.runtime = runtime_part(settings[THRESHOLD])
        result.required = [SAMPLER]
        result.reached = [f"the pipelines of {name}" for name in sorted(usage.generators)]
        for target in targets:
            # A command of the project's own may put a pipeline into any link.
            if target.type in LINKED_TYPES or target.name in usage.libraries:
                result.injected[target.name] = TargetChange()
            else:
                result.skipped[target.name] = "it is no Halide library, and is not linked"
        if usage.compiling:
            result.footprint = ["the pass and its exported symbols to targets that link libHalide"]
        return result

    def check(self, binary: Path) -> list[Problem]:
        from instrument.modules.halide.reach import missed_pipelines

        problems = []
        for name, reason in missed_pipelines(binary).items():
            cause = f"the Halide pipeline '{name}' is not profiled, because {reason}"
            problems.append(Problem(Code.NOT_PROFILED, cause))
        return problems

    def is_found_in(self, file: ElfFile) -> bool:
        return file.machine != HEXAGON_MACHINE and has_unnoted_pipeline(file)

    def diagnose(self) -> list[Diagnosis]:
        from instrument.base.tools import require_tool
        from instrument.modules.halide.installation import SUPPORTED

        try:
            for names in (("c++", "g++", "clang++"), ("ld", "ld.lld"), ("objcopy", "llvm-objcopy")):
                require_tool(*names)
        except InstrumentError as error:
            return [Diagnosis(self.name, False, str(error))]
        versions = " or ".join(map(str, SUPPORTED))
        return [Diagnosis(self.name, True, f"for projects with a shared Halide {versions}")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[RunSetup]:
        import tempfile

        from instrument.modules.halide.helper import Orders, preload_environment, read_receipts
        from instrument.plan.files import write_generated

        with tempfile.TemporaryDirectory(prefix="instrument-") as folder:
            settings = Settings(environment)
            hexagon = asdict(toolchain(settings, ""))
            orders = Orders(folder, settings[THRESHOLD], hexagon=hexagon, with_runtime=True)
            helper = write_generated(Path(folder), orders.script("helper"))
            addition = RunSetup(preload_environment(orders, helper, environment))
            yield addition
            receipts = read_receipts(Path(folder))
        done = [name for name, reason in receipts.items() if not reason]
        addition.notes += [
            f"the Halide pipeline '{name}' is not profiled, because {reason}"
            for name, reason in receipts.items()
            if reason and name != "*"
        ]
        if done:
            addition.notes.append(
                f"programs that link the object or archive of {', '.join(done)} will write profiles"
            )
            addition.only_builds = True

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.modules.halide.reading import HostRecords

        return HostRecords(records, can_sample)

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.modules.halide.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.modules.halide.sections import pipeline_sections

        return pipeline_sections(records, frames)


MODULE = Halide()

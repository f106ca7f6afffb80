"""Halide pipelines, through a lowering pass in whatever compiles them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.errors import InstrumentError
from instrument.generate.build import LINKED_TYPES, Build, Target
from instrument.generate.plan import Contribution, TargetChange
from instrument.halide.planning import Usage, reach_generators
from instrument.halide.settings import THRESHOLD, toolchain
from instrument.locations import CMAKE
from instrument.modules.interface import Addition, Diagnosis, Module, Records
from instrument.selection import Chooser
from instrument.settings import Settings

if TYPE_CHECKING:
    from instrument.profile.totals import Row
    from instrument.readers.interface import Reading
    from instrument.views.section import Section

_SITE_KINDS = ("func", "stage", "loop", "fork", "offload")


class Halide(Module):
    name = "halide"
    settings = (THRESHOLD,)
    frame_kinds = MappingProxyType({"pipeline": "pipeline"} | dict.fromkeys(_SITE_KINDS, "func"))
    cmake_file = CMAKE / "modules" / "halide.cmake"

    def build_tools(self, build: Build) -> dict[str, str]:
        return dict.fromkeys(Usage(build).generators, "it is a Halide generator, a build tool")

    def obstacle(self, build: Build) -> str | None:
        return Usage(build).obstacle()

    def is_expected(self, build: Build) -> bool:
        return Usage(build).is_used

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.halide.parts import runtime_part
        from instrument.modules.functions import SAMPLER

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

    def check(self, binary: Path) -> list[str]:
        from instrument.halide.reach import missed_pipelines

        return [
            f"the Halide pipeline '{name}' is not profiled, because {reason}"
            for name, reason in missed_pipelines(binary).items()
        ]

    def diagnose(self) -> list[Diagnosis]:
        from instrument.halide.installation import SUPPORTED
        from instrument.toolbox import find_program

        try:
            for names in (("c++", "g++", "clang++"), ("ld", "ld.lld"), ("objcopy", "llvm-objcopy")):
                find_program(*names)
        except InstrumentError as error:
            return [Diagnosis(self.name, False, str(error))]
        versions = " or ".join(map(str, SUPPORTED))
        return [Diagnosis(self.name, True, f"for projects with a shared Halide {versions}")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[Addition]:
        import tempfile

        from instrument.generate.render import write_generated
        from instrument.halide.helper import Orders, preload_environment, read_receipts

        with tempfile.TemporaryDirectory(prefix="instrument-") as folder:
            settings = Settings(environment)
            hexagon = asdict(toolchain(settings, ""))
            orders = Orders(folder, settings[THRESHOLD], hexagon=hexagon, with_runtime=True)
            helper = write_generated(Path(folder), orders.script("helper"))
            addition = Addition(preload_environment(orders, helper, environment))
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
        from instrument.halide.records import HostRecords

        return HostRecords(records, can_sample)

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.halide.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.halide.sections import pipeline_sections

        return pipeline_sections(records, frames)


MODULE = Halide()

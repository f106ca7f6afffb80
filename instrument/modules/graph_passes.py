"""ExecuTorch's export scripts: their passes' times, and what their partitioners may take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution
from instrument.graph_passes.planning import hook_environment, may_export, reach_steps
from instrument.modules.interface import Addition, Diagnosis, Module, Records
from instrument.settings import MODULES, Settings

if TYPE_CHECKING:
    from instrument.profile.totals import Row
    from instrument.readers.interface import Reading
    from instrument.selection import Chooser
    from instrument.views.section import Section


class GraphPasses(Module):
    name = "graph_passes"
    frame_kinds = MappingProxyType({"pass": "function", "lowering": "function"})
    needs_core = False
    joins_every_run = True

    def is_forced(self, settings: Settings) -> bool:
        return self.name in settings[MODULES] or bool(settings.selection.of_kind("delegate"))

    def obstacle(self, build: Build) -> str | None:
        return None if may_export(build) else "no custom command seems to use ExecuTorch"

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        return reach_steps(build, settings)

    def diagnose(self) -> list[Diagnosis]:
        return [Diagnosis(self.name, True, "for Python scripts that import ExecuTorch")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[Addition]:
        yield Addition(hook_environment(environment))

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.graph_passes.records import ScriptRecords

        return ScriptRecords(records)

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.graph_passes.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.graph_passes.summary import sections

        return sections(records, frames)


MODULE = GraphPasses()

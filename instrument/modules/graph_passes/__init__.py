"""The module that profiles ExecuTorch's export scripts.

Hooks in the script's own Python (runtime_modules/graph_passes) time its graph passes, and make its
partitioners obey the `delegate:` patterns. The module has no settings of its own. Every command
imports this file, so slow imports are inside the methods.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.base.errors import Code, Problem
from instrument.base.settings import MODULES, Settings
from instrument.modules.api import Diagnosis, FrameColour, Module, Records, RunSetup

if TYPE_CHECKING:
    from instrument.base.selection import Chooser, Selection
    from instrument.formats.reader import Reading
    from instrument.modules.api import Section
    from instrument.plan.build import Build, Target
    from instrument.plan.model import Contribution
    from instrument.profile.model import Profile
    from instrument.profile.totals import Row


class GraphPasses(Module):
    """Profiles Python scripts that import ExecuTorch, under `instrument run` or in a build."""

    name = "graph_passes"
    frame_kinds = MappingProxyType({"pass": "function", "lowering": "function"})
    colour = FrameColour("pass", light="#f29ec0", dark="#a03965")
    needs_core = False
    joins_every_run = True

    def is_forced(self, settings: Settings) -> bool:
        return self.name in settings[MODULES] or bool(settings.selection.of_kind("delegate"))

    def problem_with(self, build: Build) -> Problem | None:
        from instrument.modules.graph_passes.planning import may_export

        if may_export(build):
            return None
        return Problem(Code.NOT_APPLICABLE, "no custom command seems to use ExecuTorch")

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.modules.graph_passes.planning import plan_hooks

        return plan_hooks(build, settings)

    def diagnose(self) -> list[Diagnosis]:
        return [Diagnosis(self.name, True, "for Python scripts that import ExecuTorch")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[RunSetup]:
        from instrument.modules.graph_passes.planning import hook_environment

        yield RunSetup(hook_environment(environment))

    def check_run(self, selection: Selection, profiles: Iterable[Profile]) -> list[str]:
        """Lists of delegates change what is exported, so a mistake must not wait for a report."""
        if not selection.of_kind("delegate"):
            return []
        from instrument.modules.graph_passes.summary import delegate_list_warnings

        return delegate_list_warnings(profiles)

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.modules.graph_passes.reading import ScriptRecords

        return ScriptRecords(records)

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.modules.graph_passes.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.modules.graph_passes.summary import sections

        return sections(records, frames)


MODULE = GraphPasses()

"""ExecuTorch's methods, operators and delegates, through an event tracer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.executorch.options import OPTIONS
from instrument.executorch.planning import Usage, reach_methods
from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution
from instrument.locations import CMAKE
from instrument.modules.interface import Diagnosis, Module, Records
from instrument.readers.interface import Reader, Reading
from instrument.settings import Setting, Settings, whole_number

if TYPE_CHECKING:
    from instrument.profile.model import Profile
    from instrument.profile.totals import Row
    from instrument.selection import Chooser
    from instrument.views.section import Section

RUNS = Setting(
    whole_number,
    "How many of each ExecuTorch method's first runs also go into an .etdump file; 0 writes none",
    "10",
    "INSTRUMENT_ETDUMP_RUNS",
    "INSTRUMENT_ETDUMP_RUNS",
)
_EXECUTE = re.compile(r"executorch::runtime::(aten::)?Method::execute\(")


def _read(paths: Sequence[Path], reading: Reading) -> Iterable[Profile]:
    from instrument.cortex_m.dumps import read_any_dumps

    return read_any_dumps(paths, reading)


def _is_dump(head: bytes) -> bool:
    return b"ED00" in (head[4:8], head[8:12])


class Etdump(Module):
    name = "etdump"
    settings = (RUNS,)
    # No kind of pattern selects a method, so it stays above the operators that are chosen.
    frame_kinds = MappingProxyType(
        {"method": "", "operator": "op", "delegate": "op", "kernel": "op"}
    )
    readers = (Reader("ETDump", _is_dump, _read, marks=(b"AABFRDAw", b"AEVEMD")),)
    reading_options = OPTIONS
    cmake_file = CMAKE / "modules" / "etdump.cmake"

    def obstacle(self, build: Build) -> str | None:
        if not Usage(build).users:
            return "no program or shared library links ExecuTorch"
        return None if "CXX" in build.compilers else "the project does not enable C++"

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.modules.functions import SAMPLER

        usage = Usage(build)
        result = reach_methods(usage, list(targets), settings[RUNS])
        result.required = [SAMPLER]
        result.skipped = {target.name: "it does not link ExecuTorch" for target in targets}
        if not usage.own_sources:
            result.footprint = ["two weak symbols that stand in for a shared ExecuTorch's"]
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.host import find_tool

        has_nm = find_tool("nm", "llvm-nm") is not None
        return [
            Diagnosis(
                self.name,
                has_nm,
                "for projects that link ExecuTorch" if has_nm else "needs nm, from binutils",
            )
        ]

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.executorch.records import TracerRecords

        return TracerRecords(self.kept(records), reading.options)

    def doubts(self, profile: Profile) -> list[str]:
        if self.name in profile.details or not any(
            _EXECUTE.match(f.name) for f in profile.frames.values()
        ):
            return []
        return [
            "ExecuTorch ran a method that had no tracer: see `instrument explain`, and the build's "
            "output. A prebuilt static ExecuTorch must be built without LTO"
        ]

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.executorch.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.executorch.summary import event_sections

        return event_sections(records)


MODULE = Etdump()

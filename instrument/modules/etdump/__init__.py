"""ExecuTorch's methods, operators and delegates, through an event tracer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.base.errors import Code, Problem
from instrument.base.folders import CMAKE as CMAKE
from instrument.base.settings import Setting as Setting
from instrument.base.settings import Settings
from instrument.base.settings import whole_number as whole_number
from instrument.formats.reader import Reader, Reading
from instrument.modules.api import Diagnosis, Module, Records
from instrument.modules.etdump.planning import Usage, reach_methods
from instrument.modules.etdump.settings import OPTIONS, RUNS
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution

if TYPE_CHECKING:
    from instrument.base.selection import Chooser
    from instrument.modules.api import Section
    from instrument.profile.model import Profile
    from instrument.profile.totals import Row

# How the identifier of an ETDump comes out in base64: see serial.py.
MARKS = (b"AABFRDAw", b"AEVEMD")
_EXECUTE = re.compile(r"executorch::runtime::(aten::)?Method::execute\(")


def _read(paths: Sequence[Path], reading: Reading) -> Iterable[Profile]:
    from instrument.modules.etdump.dump_reader import read_dumps

    return read_dumps(paths, reading)


def _is_dump(head: bytes) -> bool:
    return b"ED00" in (head[4:8], head[8:12])


class Etdump(Module):
    name = "etdump"
    settings = (RUNS,)
    # No kind of pattern selects a method, so it stays above the operators that are chosen.
    frame_kinds = MappingProxyType(
        {"method": "", "operator": "op", "delegate": "op", "kernel": "op"}
    )
    readers = (Reader("ETDump", _is_dump, _read, marks=MARKS),)
    reading_options = OPTIONS
    cmake_file = Path(__file__).parent / "options.cmake"

    def problem_with(self, build: Build) -> Problem | None:
        if not Usage(build).users:
            return Problem(Code.NOT_APPLICABLE, "no program or shared library links ExecuTorch")
        if "CXX" not in build.compilers:
            return Problem(Code.NOT_APPLICABLE, "the project does not enable C++")
        return None

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.plan.runtime import SAMPLER

        usage = Usage(build)
        result = reach_methods(usage, list(targets), settings[RUNS])
        result.required = [SAMPLER]
        result.skipped = {target.name: "it does not link ExecuTorch" for target in targets}
        if not usage.own_sources:
            result.footprint = ["two weak symbols that stand in for a shared ExecuTorch's"]
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.base.tools import find_tool

        has_nm = find_tool("nm", "llvm-nm") is not None
        return [
            Diagnosis(
                self.name,
                has_nm,
                "for projects that link ExecuTorch" if has_nm else "needs nm, from binutils",
            )
        ]

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.modules.etdump.reading import TracerRecords

        return TracerRecords(self.without_padding(records), reading.options)

    def warnings_about(self, profile: Profile) -> list[str]:
        if self.name in profile.details or not any(
            _EXECUTE.match(f.name) for f in profile.frames.values()
        ):
            return []
        return [
            "ExecuTorch ran a method that had no tracer: see `instrument explain`, and the build's "
            "output. A prebuilt static ExecuTorch must be built without LTO"
        ]

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.modules.etdump.summary import summarise

        return summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.modules.etdump.summary import event_sections

        return event_sections(records)


MODULE = Etdump()

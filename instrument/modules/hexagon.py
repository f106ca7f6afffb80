"""Halide pipelines on a Hexagon DSP, whose hooks print their records to a log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from instrument.cortex_m.reader import SAVED
from instrument.cortex_m.settings import CPU_FREQUENCY
from instrument.errors import InstrumentError
from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution
from instrument.halide import settings as options
from instrument.halide.planning import Usage, reach_generators
from instrument.modules.halide import Halide
from instrument.modules.interface import Diagnosis, Module
from instrument.readers.interface import Reader, ReadingOption
from instrument.settings import DEFAULT_MODE, Settings, frequency

if TYPE_CHECKING:
    from instrument.profile.model import Profile
    from instrument.profile.totals import Row
    from instrument.readers.interface import Reading
    from instrument.selection import Chooser
    from instrument.views.section import Section

FREQUENCY = ReadingOption(
    "dsp_frequency",
    "RATE",
    "The DSP's clock rate, such as 1.2GHz, to show cycles as time.",
    frequency,
)


def _read(paths: Sequence[Path], reading: Reading) -> Iterable[Profile]:
    from instrument.hexagon.reader import read_logs

    return read_logs(paths, reading)


def _is_logcat(head: bytes) -> bool:
    """So that one without records gets advice. Any other text is searched for the mark."""
    import re

    line = rb"(?m)^-+ beginning of |^(\S+ \S+ )?[VDIWEF]/.*\( *\d+\): |\d +\d+ [VDIWEF] .*: "
    return bool(re.search(line, head.replace(b"\0", b"")))


class Hexagon(Module):
    name = "hexagon"
    settings = (options.CLOCK, options.LOG, options.MEMORY)
    frame_kinds = Halide.frame_kinds
    # Cortex-M firmware prints the same lines, so its readers are here too.
    readers = (Reader("log", _is_logcat, _read, marks=(b"IHX1:",), is_for_any_log=True), SAVED)
    reading_options = (FREQUENCY, CPU_FREQUENCY)
    needs_core = False
    cmake_file = Halide.cmake_file

    def obstacle(self, build: Build) -> str | None:
        usage = Usage(build)
        if not usage.for_hexagon:
            return "no add_halide_library() targets Hexagon"
        return usage.obstacle() or self._tool_obstacle(usage.named_sdk)

    def _tool_obstacle(self, sdk: str) -> str | None:
        try:
            options.toolchain(Settings(), sdk).linker  # noqa: B018
        except InstrumentError as error:
            return str(error)
        return None

    def is_expected(self, build: Build) -> bool:
        return bool(Usage(build).for_hexagon)

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        usage = Usage(build)
        result = reach_generators(usage, settings)
        result.reached = [name for name in usage.for_hexagon if usage.is_chosen(name, settings)]
        channel = (
            "FARF" if options.toolchain(settings, usage.named_sdk).uses_farf else "halide_print"
        )
        result.footprint = [f"hooks to each pipeline, which log by {channel}"]
        if settings[DEFAULT_MODE] == "off":
            result.warnings.append(
                "a DSP has no environment, so it stays dormant only under a profiled host"
            )
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.host import find_tool

        obstacle = self._tool_obstacle("")
        tools = options.toolchain(Settings(), "")
        found = "" if obstacle else f"with {tools.compiler}, and {tools.sdk or 'no SDK'}"
        qemu = find_tool("qemu-hexagon")
        emulator = f"; {qemu} runs its code" if qemu else "; qemu-user would run its code here"
        return [Diagnosis(self.name, not obstacle, obstacle or found + emulator)]

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        return Halide().summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        return Halide().sections(records, frames)


MODULE = Hexagon()

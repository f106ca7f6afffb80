"""Halide pipelines on a Hexagon DSP, whose hooks print their records to a log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from instrument.base.errors import Code, InstrumentError, Problem
from instrument.base.settings import DEFAULT_MODE, Settings, frequency
from instrument.formats.reader import LogDevice, ReadingOption, StreamDecoder
from instrument.formats.reader import Reader as Reader
from instrument.modules.api import Diagnosis, ElfFile, Module
from instrument.modules.halide import HEXAGON_MACHINE, Halide, has_unnoted_pipeline
from instrument.modules.halide import settings as options
from instrument.modules.halide.planning import Usage, reach_generators
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution

if TYPE_CHECKING:
    from instrument.base.selection import Chooser
    from instrument.formats.device_log import Stream
    from instrument.formats.reader import Reading
    from instrument.modules.api import Section
    from instrument.profile.totals import Row

FREQUENCY = ReadingOption(
    "dsp_frequency",
    "RATE",
    "The DSP's clock rate, such as 1.2GHz, to show cycles as time.",
    frequency,
)


class _DspLog(LogDevice):
    noun = "DSP"
    options = (FREQUENCY,)
    advice_on_lost_lines = "`adb logcat -G 16M` makes more room"
    advice_on_no_records = (
        "check that `instrument explain` lists the hexagon module as used, that the pipeline ran "
        "while the log was taken, and that no filter hid the tags halide and adsprpc"
    )

    def printed(self, stream: Stream) -> bool:
        return not stream.is_from_firmware

    def decoder(self, reading: Reading, log: Path) -> StreamDecoder:
        from instrument.modules.hexagon.reading import add_stream

        return partial(add_stream, hertz=reading.options.get(FREQUENCY.name))


class Hexagon(Module):
    name = "hexagon"
    settings = (options.CLOCK, options.LOG, options.MEMORY)
    frame_kinds = Halide.frame_kinds
    reading_options = (FREQUENCY,)
    log_device = _DspLog()
    needs_core = False
    cmake_file = Halide.cmake_file

    def problem_with(self, build: Build) -> Problem | None:
        usage = Usage(build)
        if not usage.for_hexagon:
            return Problem(Code.NOT_APPLICABLE, "no add_halide_library() targets Hexagon")
        return usage.problem() or self._tool_problem(usage.named_sdk)

    def _tool_problem(self, sdk: str) -> Problem | None:
        try:
            options.toolchain(Settings(), sdk).linker  # noqa: B018
        except InstrumentError as error:
            return error.problem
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

    def is_found_in(self, file: ElfFile) -> bool:
        return file.machine == HEXAGON_MACHINE and has_unnoted_pipeline(file)

    def diagnose(self) -> list[Diagnosis]:
        from instrument.base.tools import find_tool

        problem = self._tool_problem("")
        tools = options.toolchain(Settings(), "")
        found = "" if problem else f"with {tools.compiler}, and {tools.sdk or 'no SDK'}"
        qemu = find_tool("qemu-hexagon")
        emulator = f"; {qemu} runs its code" if qemu else "; qemu-user would run its code here"
        return [Diagnosis(self.name, not problem, str(problem or found + emulator))]

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        return Halide().summarise(records, chooser)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        return Halide().sections(records, frames)


MODULE = Hexagon()

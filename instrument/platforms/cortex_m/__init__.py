"""The platform of bare-metal Cortex-M firmware: planning its build, and reading its records.

Firmware has no files and no threads of an operating system, so it gets a runtime of its own
(runtime_modules/cortex_m). See docs/how-to/cortex-m.md.

Every configure and every command loads this file, so each method imports what it needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from instrument.base.errors import Code, Problem
from instrument.base.folders import RUNTIME_MODULES
from instrument.modules.api import Diagnosis
from instrument.platforms.api import Platform, SupportFile
from instrument.platforms.cortex_m.inputs import FIRMWARE_LOG, LOG_WITH_DUMPS, SAVED_MEMORY
from instrument.platforms.cortex_m.settings import CPU_FREQUENCY, SETTINGS

if TYPE_CHECKING:
    from instrument.base.settings import Settings
    from instrument.modules.api import Module
    from instrument.plan.build import Build, Target
    from instrument.plan.model import Contribution, Plan, TargetChange
    from instrument.platforms.api import Findings
    from instrument.symbols.elf import Binary

_SUPPORTED_MODULES = ("functions", "etdump")
_GDB_COMMANDS = SupportFile(
    "gdb",
    "Print the file of GDB commands for Cortex-M instead.",
    RUNTIME_MODULES / "cortex_m" / "instrument.gdb",
)


class CortexM(Platform):
    """The platform of builds for bare-metal Arm. Its runtime needs no operating system."""

    name = "cortex_m"
    settings = SETTINGS
    readers = (SAVED_MEMORY, LOG_WITH_DUMPS)
    reading_options = (CPU_FREQUENCY,)
    log_device = FIRMWARE_LOG
    cmake_file = Path(__file__).parent / "notes.cmake"
    support_files = (_GDB_COMMANDS,)

    def recognises(self, build: Build) -> bool:
        machines = [compiler.machine for compiler in build.compilers.values()]
        is_arm = any(machine.startswith(("arm", "thumb")) for machine in machines)
        return build.system.startswith("Generic") and is_arm

    def problem_with(self, build: Build) -> Problem | None:
        from instrument.platforms.cortex_m.board import Board

        return Board(build).problem()

    def problem_with_module(self, module: Module) -> Problem | None:
        if module.name in _SUPPORTED_MODULES:
            return None
        return Problem(Code.UNSUPPORTED, "it needs an operating system")

    def plan_module(
        self, module: Module, build: Build, targets: Sequence[Target], settings: Settings
    ) -> Contribution:
        from instrument.platforms.cortex_m.hooks import plan_hooks
        from instrument.platforms.cortex_m.tracer import plan_tracer

        if module.name == "functions":
            return plan_hooks(build, targets, settings)
        if module.name == "etdump":
            return plan_tracer(build, targets, settings)
        return module.plan(build, targets, settings)

    def inherited_flags(self, build: Build) -> list[str]:
        flags = []
        for note in build.notes.get(self.name, ()):
            flags += note["options"].split(";")
        return flags

    def keep_symbols(self) -> TargetChange:
        from instrument.plan.link_symbols import keep_symbols

        # No build id is added: a linker script that does not name it would put it before the
        # vector table.
        return keep_symbols()

    def add_runtime(self, plan: Plan, build: Build, settings: Settings) -> None:
        from instrument.platforms.cortex_m.board import Board
        from instrument.platforms.cortex_m.runtime import add_board_runtime

        add_board_runtime(plan, Board(build), settings)

    def check(self, plan: Plan, binary: Binary) -> Findings:
        from instrument.platforms.cortex_m.checks import check_output

        return check_output(plan.device_output, binary)

    def diagnose(self) -> list[Diagnosis]:
        from instrument.base.tools import find_tool

        compiler = find_tool("arm-none-eabi-gcc")
        if not compiler:
            return [Diagnosis("Cortex-M", False, "needs arm-none-eabi-gcc, or Clang 19")]
        return [Diagnosis("Cortex-M", True, compiler)]


PLATFORM = CortexM()

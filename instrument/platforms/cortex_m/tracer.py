"""Plans the etdump module for firmware, which gets the board's own ExecuTorch tracer."""

from collections.abc import Sequence

from instrument.base.settings import Settings
from instrument.modules.etdump.planning import plan_board_tracer
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution, RuntimePart
from instrument.platforms.cortex_m.board import Board
from instrument.platforms.cortex_m.runtime import RUNTIME_SOURCES
from instrument.platforms.cortex_m.settings import CLOCK, ETDUMP_MEMORY, FREQUENCY
from instrument.platforms.cortex_m.state import Clock


def plan_tracer(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that give the targets which link ExecuTorch a tracer."""
    # The tracer only notes this in each dump, to tell the reader what unit its ticks have.
    clock = Clock.COUNTER if isinstance(settings[CLOCK], int) else Clock.CYCLES
    flags = [
        *Board(build).machine_flags,
        f"-DINSTRUMENT_ETDUMP_MEMORY={settings[ETDUMP_MEMORY]}",
        f"-DINSTRUMENT_HERTZ={settings[FREQUENCY]}u",
        f"-DINSTRUMENT_CLOCK={clock.value}",
    ]
    result = plan_board_tracer(build, targets, settings, flags)
    result.runtime = RuntimePart(RUNTIME_SOURCES)
    result.footprint = [f"{settings[ETDUMP_MEMORY] // 1024} KiB of static RAM for its events"]
    return result

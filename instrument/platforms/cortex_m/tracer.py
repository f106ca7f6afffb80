"""Plans the etdump module for firmware, which gets the board's own ExecuTorch tracer."""

from collections.abc import Sequence

from instrument.base.settings import Settings
from instrument.modules.etdump.planning import Usage, reach_methods
from instrument.modules.etdump.settings import RUNS
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution, RuntimePart
from instrument.platforms.cortex_m import settings as options
from instrument.platforms.cortex_m.board import Board
from instrument.platforms.cortex_m.runtime import FOLDER
from instrument.platforms.cortex_m.state import COUNTER, CYCLES


def plan_tracer(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that give the targets which link ExecuTorch a tracer."""
    is_counter = isinstance(settings[options.CLOCK], int)
    flags = [
        *Board(build).machine_flags,
        f"-DINSTRUMENT_ETDUMP_MEMORY={settings[options.ETDUMP_MEMORY]}",
        f"-DINSTRUMENT_HERTZ={settings[options.FREQUENCY]}u",
        f"-DINSTRUMENT_CLOCK={COUNTER if is_counter else CYCLES}",
    ]
    result = reach_methods(Usage(build), list(targets), settings[RUNS], flags)
    result.runtime = RuntimePart(FOLDER)
    result.skipped = {target.name: "it does not link ExecuTorch" for target in targets}
    kibibytes = settings[options.ETDUMP_MEMORY] // 1024
    result.footprint = [f"{kibibytes} KiB of static RAM for its events"]
    return result

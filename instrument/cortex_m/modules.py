"""`functions` and `etdump`, as they are planned for firmware."""

from collections.abc import Sequence

from instrument.cortex_m import settings as options
from instrument.cortex_m.board import Board
from instrument.cortex_m.hooks import plan_hooks
from instrument.cortex_m.runtime import FOLDER
from instrument.cortex_m.state import COUNTER, CYCLES
from instrument.executorch.planning import Usage, reach_methods
from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution, RuntimePart
from instrument.modules.etdump import RUNS, Etdump
from instrument.modules.functions import Functions
from instrument.modules.interface import Module
from instrument.settings import Settings


class _Functions(Functions):
    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        return plan_hooks(build, targets, settings)


class _Etdump(Etdump):
    def __init__(self, board: Board) -> None:
        self._board = board

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        is_counter = isinstance(settings[options.CLOCK], int)
        flags = [
            *self._board.machine_flags,
            f"-DINSTRUMENT_ETDUMP_MEMORY={settings[options.ETDUMP_MEMORY]}",
            f"-DINSTRUMENT_HERTZ={settings[options.FREQUENCY]}u",
            f"-DINSTRUMENT_CLOCK={COUNTER if is_counter else CYCLES}",
        ]
        result = reach_methods(Usage(build), list(targets), settings[RUNS], flags)
        result.runtime = RuntimePart(FOLDER)
        result.skipped = {target.name: "it does not link ExecuTorch" for target in targets}
        result.footprint = [
            f"{settings[options.ETDUMP_MEMORY] // 1024} KiB of static RAM for its events"
        ]
        return result


def for_board(board: Board, modules: Sequence[Module]) -> list[Module]:
    own = {module.name: module for module in (_Functions(), _Etdump(board))}
    return [own.get(module.name, module) for module in modules]

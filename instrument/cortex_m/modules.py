"""`functions` and `etdump`, as they are planned for firmware."""

from collections.abc import Sequence

from instrument.cortex_m.board import Board
from instrument.cortex_m.hooks import plan_hooks
from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution
from instrument.modules.functions import Functions
from instrument.modules.interface import Module
from instrument.settings import Settings


class _Functions(Functions):
    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        return plan_hooks(build, targets, settings)


def for_board(board: Board, modules: Sequence[Module]) -> list[Module]:
    own = {module.name: module for module in (_Functions(),)}
    return [own.get(module.name, module) for module in modules]

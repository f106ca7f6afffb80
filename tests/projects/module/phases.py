"""A module from another package: it offers the project a function that times a named phase."""

from pathlib import Path

from instrument.base.errors import Code, Problem
from instrument.base.settings import Setting, boolean
from instrument.modules.api import Diagnosis, Module
from instrument.plan.model import Contribution, RuntimePart, TargetChange

WANTED = Setting(boolean, "Whether phases apply", "ON", cmake="INSTRUMENT_PHASES")


class Phases(Module):
    name = "phases"
    settings = (WANTED,)
    frame_kinds = {"phase": "op"}  # noqa: RUF012

    def prepare(self, settings):
        return {"HAS_PHASES": "ON" if settings[WANTED] else "OFF"}

    def problem_with(self, build):
        if any(target.name == "phased" for target in build.targets):
            return None
        return Problem(Code.NOT_APPLICABLE, "nothing has phases")

    def plan(self, build, targets, settings):
        part = RuntimePart(Path(__file__).parent / "runtime", sources=("phases.c",))
        return Contribution(part, {t.name: TargetChange() for t in targets}, footprint=["a symbol"])

    def diagnose(self):
        return [Diagnosis(self.name, True, "always")]

    def read_record(self, data):
        return list(data)


MODULE = Phases()

"""A module from another package: it offers the project a function that times a named phase."""

from pathlib import Path

from instrument.generate.plan import Contribution, RuntimePart, TargetChange
from instrument.modules import Diagnosis, Module
from instrument.settings import Setting, gate

WANTED = Setting(gate, "Whether phases apply", "ON", cmake="INSTRUMENT_PHASES")


class Phases(Module):
    name = "phases"
    settings = (WANTED,)
    frame_kinds = {"phase": "op"}  # noqa: RUF012

    def prepare(self, settings):
        return {"HAS_PHASES": "ON" if settings[WANTED] else "OFF"}

    def obstacle(self, build):
        return None if any(t.name == "phased" for t in build.targets) else "nothing has phases"

    def plan(self, build, targets, settings):
        part = RuntimePart(Path(__file__).parent / "runtime", sources=("phases.c",))
        return Contribution(part, {t.name: TargetChange() for t in targets}, footprint=["a symbol"])

    def diagnose(self):
        return [Diagnosis(self.name, True, "always")]

    def read_record(self, data):
        return list(data)


MODULE = Phases()

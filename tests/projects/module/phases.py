"""An example of a module from another package.

It offers the project two functions, which are in runtime/phases.c. run_phase() times a named phase
as a frame, and note_sent() adds to the metric `sent_bytes`.
"""

import struct
from pathlib import Path

from instrument.base.errors import Code, Problem
from instrument.base.settings import Setting, boolean
from instrument.modules.api import Diagnosis, FrameColour, Module, Records
from instrument.plan.model import Contribution, RuntimePart, TargetChange
from instrument.profile.model import Metric

WANTED = Setting(boolean, "Whether phases apply", "ON", cmake="INSTRUMENT_PHASES")
SENT_BYTES = Metric("sent_bytes", "bytes", "What the program passed to note_sent()")

COUNTER = struct.Struct("<IIQ")  # a thread's number, a node's number, and bytes


class PhaseRecords(Records):
    """What one process stored: a short record for each phase, and counters."""

    def __init__(self, records):
        phases = []
        self._counters = []
        for data in records:
            if len(data) < COUNTER.size:
                phases.append(list(data))
            else:  # A kept record has padding before it, and an appended one has none.
                self._counters.append(COUNTER.unpack(data[-COUNTER.size :]))
        super().__init__(phases)

    def count(self, number, thread, nodes):
        thread.add_metric(SENT_BYTES)
        for thread_number, node_number, size in self._counters:
            if thread_number == number and node_number in nodes:
                thread.add_value(SENT_BYTES, nodes[node_number], size)


class Phases(Module):
    """The module. Its package names MODULE in an entry point."""

    name = "phases"
    settings = (WANTED,)
    frame_kinds = {"phase": "op"}  # noqa: RUF012
    colour = FrameColour("phase", light="#aadd55", dark="#446611")
    metrics = (SENT_BYTES,)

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

    def open_records(self, records, reading, can_sample):
        return PhaseRecords(records)


MODULE = Phases()

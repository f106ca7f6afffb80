"""Repeats on their way through a JSON artifact."""

import shutil
from pathlib import Path

import pytest

from instrument.comparison.repeats import repeats_of
from instrument.formats.reader import Reading
from instrument.integrations.sides import write_runs
from instrument.profile.merge import SEPARATE_INPUTS
from instrument.readers.combine import combine
from instrument.readers.load import read_all
from tests.support.tools import ON, PROJECTS, instrument

PROCESSES = SEPARATE_INPUTS // 2  # in each of three runs


def write_as_an_artifact():
    write_runs(Path("runs"), "gcc", Path("gcc.json"))


def write_as_a_report():
    instrument("report", "runs", "-o", "gcc.json")


@pytest.mark.parametrize("write", [write_as_an_artifact, write_as_a_report])
def test_repeats_stay_apart_however_many_processes_there_are(built, write):
    program = built("gate", PROJECTS / "gate", ON) / "app"
    for calls in (10, 20, 30):
        instrument("run", "-o", "runs", "--", program, calls)
    for file in list(Path("runs").glob("*/*.iprof")):
        for number in range(1, PROCESSES):
            shutil.copy(file, file.with_stem(f"copy-{number}"))
    write()

    repeats = repeats_of(combine(read_all([Path("gcc.json")], Reading()), by_repeat=True))
    counts = []
    for repeat in sorted(repeats, key=lambda repeat: repeat.started):
        (step,) = (row for row in repeat.rows.values() if row.frame.name == "step")
        counts.append(step.calls / PROCESSES)
    assert counts == [10, 20, 30]

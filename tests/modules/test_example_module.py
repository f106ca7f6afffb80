"""A module from another package, through the entry point and core's table."""

import pytest

from tests.support.tools import ON, PROJECTS, Report, build, configure, instrument, profile

SOURCE = PROJECTS / "module"


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SOURCE))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


@pytest.mark.parametrize(("gate", "value"), [("Yes", 1), ("OFF", 0)])
def test_its_frames_hang_in_the_one_tree(tree, out, gate, value):
    configure(SOURCE, tree, ON)
    build(tree)
    report = profile(out, tree / "phased", env={"PHASE_GATE": gate})
    assert (report["warm up"]["kind"], report["warm up"]["calls"]) == ("phase", 2)
    assert report.paths["main/run_phase/warm up/body"]["calls"] == 2
    assert report.paths["main/body"]["calls"] == 1
    assert report.data["details"] == {"phases": [[3, 0, value]] * 2}
    assert "warm up" not in Report(out, "--block", "op:warm*").calls
    assert "phases: used; adds a symbol" in instrument("explain", tree).stdout
    assert "phases" in instrument("doctor").stdout
    assert "not installed" in Report(out, env={"PYTHONPATH": ""}).warnings


def test_it_works_without_the_functions_module(tree, out):
    configure(SOURCE, tree, ON, "-DINSTRUMENT_MODULES=phases")
    build(tree)
    assert profile(out, tree / "phased").calls == {"warm up": 2}


def test_one_that_cannot_work_is_skipped_unless_it_is_named(tree):
    configure(SOURCE, tree, ON, "-DINSTRUMENT_PHASES=no")
    assert "phases: skipped: nothing has phases" in instrument("explain", tree).stdout
    error = configure(SOURCE, tree, ON, "-DINSTRUMENT_MODULES=functions;phases", status=1).stderr
    assert "'phases' cannot work here, because nothing has phases" in error

"""The board's tracer, with the wheel's headers and a stand-in for ExecuTorch's runtime."""

import base64

import pytest

from tests.support.cortex_m_tools import (
    SOURCE,
    TICKS_PER_INSTRUCTION,
    debug,
    emulate,
    options,
    report_on,
)
from tests.support.executorch_tools import PACKAGE, calls_of, events, inspect
from tests.support.tools import ON, Report, build, configure, run

pytestmark = pytest.mark.slow

RUNNER = SOURCE / "runner"
HEADERS = (f"-DHEADERS={PACKAGE / 'include'}", "-DRAM_SIZE=64K")


@pytest.fixture
def runner(built):
    return built("cortex-m-runner", RUNNER, *options("m4f"), *HEADERS, ON)


def test_events_and_functions_come_from_one_log(runner, tmp_path):
    log = emulate("m4f", runner / "runner")
    report = report_on(log, tmp_path, "--symbols", runner)
    assert (report.complete, report.warnings) == (True, "")
    assert calls_of(report, "method") == [("forward", 7), ("load forward", 1)]
    assert calls_of(report, "operator") == [("add.out", 7), ("relu.out", 7)]
    assert calls_of(report, "kernel") == [("7", 7), ("convolution", 7)]
    assert report.calls["executorch::runtime::Method::execute"] == 7
    for name, instructions in (("add.out", 2e5), ("relu.out", 4e5), ("convolution", 1e5)):
        expected = pytest.approx(7 * instructions * TICKS_PER_INSTRUCTION, rel=0.01)
        assert (report[name]["total"], report[name]["unit"]) == (expected, "cycles")
    assert report["7"]["total"] == 7 * 500

    needed = run("arm-none-eabi-nm", "-uC", runner / "instrument/etdump/tracer.o").stdout
    assert not [word for word in ("alloc", "free", "operator", "__aeabi") if word in needed]
    cut = report_on(log.replace(log.splitlines()[-30] + "\n", "", 1), tmp_path, "--symbols", runner)
    assert (cut.complete, cut.calls["forward"]) == (False, 6)


def test_the_inspector_reads_the_same_events(runner, tmp_path):
    lines = [
        line[8:] for line in emulate("m4f", runner / "runner").splitlines() if "ETDump" in line
    ]
    last = max(index for index, line in enumerate(lines) if "FRDAw" in line)
    (tmp_path / "run.etdump").write_bytes(base64.b64decode("".join(lines[last:])))
    (rows,) = inspect((tmp_path / "run.etdump", ""))
    theirs = {row["event"]: row["mean"] for row in rows}
    ours = {row["name"]: row["mean"] for row in events(Report(tmp_path / "run.etdump"))}
    assert len(rows) == 8
    for name in ("Method::execute", "convolution", "7"):
        assert theirs[name] == pytest.approx(ours[name])


def test_a_full_buffer_loses_events_but_keeps_its_dumps_whole(tree):
    """Nothing is printed, so the buffer fills up in the middle of the first run."""
    more = ("-DINSTRUMENT_CORTEX_M_ETDUMP_MEMORY=1", "-DINSTRUMENT_CORTEX_M_LOG=memory")
    configure(RUNNER, tree, *options("m0"), HEADERS[0], ON, "-DINSTRUMENT_MODULES=etdump", *more)
    build(tree)
    debug("m0", tree / "runner", "break power_off", "continue", "instrument-save saved")
    report = Report("saved")
    assert calls_of(report, "method") == [("forward", 1), ("load forward", 1)]
    assert calls_of(report, "operator") == [("add.out", 1)]
    assert "raise INSTRUMENT_CORTEX_M_ETDUMP_MEMORY" in report.warnings
    assert not report.complete
    # An M0 has no division, and copies structures with memcpy. The tracer must need neither.
    needed = run("arm-none-eabi-nm", "-u", tree / "instrument/etdump/tracer.o").stdout
    assert "mem" not in needed
    assert "__aeabi" not in needed


def test_the_tracer_alone_keeps_its_dumps_for_gdb(tree):
    more = ("-DINSTRUMENT_MODULES=etdump", "-DINSTRUMENT_CORTEX_M_LOG=memory")
    more += ("-DINSTRUMENT_ETDUMP_RUNS=3", "-DINSTRUMENT_CORTEX_M_FREQUENCY=25MHz")
    configure(RUNNER, tree, *options("m3"), *HEADERS, ON, *more)
    build(tree)
    debug("m3", tree / "runner", "break power_off", "continue", "instrument-save saved")
    report = Report("saved")
    assert calls_of(report, "operator") == [("add.out", 3), ("relu.out", 3)]
    assert calls_of(report, "function") == []
    assert report["add.out"]["total"] == pytest.approx(3 * 2e5 * 32e-9, rel=0.01)
    assert "raise INSTRUMENT_ETDUMP_RUNS" in report.warnings

"""The runtime must not itself shift a function's share of the time."""

import re

import pytest

from tests.support.tools import Report, profile, run

CPU_CLOCK_READING = re.compile(r"sys_clock_gettime ?\( 3,")  # CLOCK_THREAD_CPUTIME_ID
TWO_SHORTEST_TICKS = 0.002  # in seconds


def test_recursion_is_judged_by_the_time_of_one_call(calls, out):
    report = profile(out, calls, "recursions")
    assert (report["descend"]["calls"], report["descend"]["timing"]) == (1_000_000, "sampled")
    assert (report["spin_down"]["calls"], report["spin_down"]["timing"]) == (10_000, "measured")


@pytest.mark.slow
def test_the_cpu_clock_is_read_only_after_a_switch_or_a_tick(calls, out, tmp_path):
    """On a busy machine, each reading may end the thread's turn before a tick can sample it."""
    log = tmp_path / "system calls"
    tracer = ("valgrind", "--tool=none", "--trace-syscalls=yes", f"--log-file={log}")
    settings = {"INSTRUMENT_OUTPUT": out, "INSTRUMENT_SAMPLING": "0"}
    seconds, switches = run(*tracer, calls, "long_calls", env=settings).stdout.split()
    assert Report(out)["spin_down"]["calls"] == 200

    _, during_calls, _ = log.read_text().split("sys_getppid")
    assert "sys_getrusage" in during_calls
    readings = len(CPU_CLOCK_READING.findall(during_calls))
    # A switch costs a second reading if it comes during one, and the first may be for earlier ones.
    assert 0 < readings <= 2 * (int(switches) + 1) + float(seconds) / TWO_SHORTEST_TICKS

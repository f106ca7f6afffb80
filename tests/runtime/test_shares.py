"""The runtime must not itself shift a function's share of the time."""

import re

import pytest

from tests.support.tools import ON, Report, build, configure, profile, run, write_project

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


def build_program(tmp_path, tree, text):
    source = write_project(tmp_path / "source")
    (source / "main.c").write_text(text)
    configure(source, tree, ON, "-DCMAKE_C_FLAGS=-O1")
    build(tree)
    return tree / "app"


def test_time_below_too_many_untimed_frames_stays_under_the_timed_call(tmp_path, tree, out):
    text = """
    #include <time.h>
    volatile int sink;
    __attribute__((noinline)) void descend(int depth) { if (depth) descend(depth - 1); sink++; }
    __attribute__((noinline)) void outer(void) {
        while (clock() < CLOCKS_PER_SEC / 4) descend(9999);
    }
    int main(void) { outer(); }
    """
    report = profile(out, build_program(tmp_path, tree, text))
    assert report["descend"]["timing"] == "sampled"
    assert report["descend"]["calls"] % 10_000 == 0
    assert any(path.endswith("/[unknown callers]/descend") for path in report.paths)
    assert all(path.startswith("main/outer/") for path in report.paths if "descend" in path)


@pytest.mark.parametrize(("functions", "timing"), [(20, "measured"), (100, "sampled")])
def test_the_tiniest_of_many_functions_are_demoted_sooner(tmp_path, tree, out, functions, timing):
    """A thousand calls are too few for the usual 32 probes."""
    names = [f"tiny_{number}" for number in range(functions)]
    text = "".join(f'__attribute__((noinline)) void {n}(void) {{ __asm__(""); }}\n' for n in names)
    calls = "".join(f"{name}();" for name in names)
    text += f"int main(void) {{ for (int i = 0; i < 1000; i++) {{ {calls} }} }}\n"
    report = profile(out, build_program(tmp_path, tree, text))
    assert [report[name]["calls"] for name in names] == [1000] * functions
    assert sum(report[name]["timing"] == timing for name in names) >= 0.8 * functions

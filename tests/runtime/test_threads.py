"""Threads and signals."""

import pytest

from instrument.readers.load import load
from tests.support.tools import ON, build, configure, profile, run, scaled, write_project

HOT = 20000


def test_eight_threads_on_the_same_hot_functions(programs, out, mode):
    report = profile(out, programs / "threads", "race", mode=mode)
    each = scaled(programs / "threads", 200_000)
    assert (report["outer"]["calls"], report["inner"]["calls"]) == (8 * each, 16 * each)
    inner = report["inner"]["id"]
    by_thread = [t["calls"][inner] for t in report.data["threads"] if inner in t["calls"]]
    assert by_thread == [2 * each] * 8


@pytest.mark.slow
def test_two_hundred_races_with_demotion(build_programs, compiler, out):
    for _ in range(200):
        run(build_programs(compiler) / "threads", "race", env={"INSTRUMENT_OUTPUT": out})
    result = load([out])
    (inner,) = (frame for frame in result.frames.values() if frame.name == "inner")
    assert inner.timing == "sampled"
    assert [t.calls[inner.id] for t in result.threads if inner.id in t.calls] == [400_000] * 1600


def test_twenty_thousand_tiny_threads(programs, out):
    report = profile(out, programs / "threads", "tiny")
    count = scaled(programs / "threads", 20_000)
    calls = [report[name]["calls"] for name in ("repeat", "outer", "inner")]
    assert calls == [count, 10 * count, 20 * count]
    assert sum(thread["members"] for thread in report.data["threads"]) == count + 1
    assert sum(path.stat().st_size for path in out.rglob("*.iprof")) < 4_000_000


@pytest.mark.parametrize("case", ["posix", "c11"])
def test_thread_whose_entry_function_is_already_demoted(programs, out, case):
    report = profile(out, programs / "threads", case, "warm")
    assert report["repeat"]["timing"] == report["repeat_c11"]["timing"] == "sampled"
    assert (report["repeat"]["calls"], report["inner"]["calls"]) == (2 * HOT + 4, 40_000_000)
    entry = report["repeat"]["id"]
    assert sorted(t["calls"][entry] for t in report.data["threads"]) == [1, 1, 1, 1, 2 * HOT]


@pytest.mark.slow
def test_tiny_functions_are_demoted_however_slow_the_hooks_are(build_programs, out):
    """QEMU runs one instruction at a time, so the hooks alone take several microseconds."""
    slowly = {"QEMU_SINGLESTEP": 1, "QEMU_ONE_INSN_PER_TB": 1}  # its names before and since 8.1
    report = profile(out, build_programs("aarch64-gcc") / "threads", "none", "warm", env=slowly)
    assert report["repeat"]["timing"] == report["repeat_c11"]["timing"] == "sampled"
    assert (report["repeat"]["calls"], report["repeat_c11"]["calls"]) == (2 * HOT, HOT)


def test_a_name_that_the_first_thread_takes_just_before_the_exit(tmp_path, tree, out):
    source = write_project(tmp_path / "source")
    (source / "main.c").write_text(
        '#include <sys/prctl.h>\nint main(void) { return prctl(PR_SET_NAME, "renamed"); }\n'
    )
    configure(source, tree, ON)
    build(tree)
    report = profile(out, tree / "app")
    assert [thread["name"] for thread in report.data["threads"]] == ["renamed"]


def test_openmp(openmp, out):
    report = profile(out, openmp)
    assert report["square"]["calls"] == HOT - 20 + 20 * 500_000
    assert sum(report["square"]["id"] in t["calls"] for t in report.data["threads"]) == 4


def test_calls_in_thread_destructors_count(programs, out):
    report = profile(out, programs / "threads", "destructors")
    assert report["inner"]["calls"] == scaled(programs / "threads", 800_000)
    members = sum(thread["members"] for thread in report.data["threads"])
    assert members == scaled(programs / "threads", 400) + 1


@pytest.mark.parametrize("case", ["masked", "libc-signals"])
def test_thread_that_blocks_every_signal_is_sampled(programs, out, case):
    assert profile(out, programs / "threads", case)["masked"]["samples"] > 5


def test_calls_in_and_around_signal_handlers(programs, out, mode):
    report = profile(out, programs / "signals", "handlers", mode=mode)
    ticks, handled = map(int, report.output.split())
    assert (report["tick"]["calls"], report["in_handler"]["calls"]) == (ticks, handled)


@pytest.mark.parametrize("case", ["jumps", "defaults", "wait", "poll", "roomy"])
def test_the_programs_use_of_signals_and_ours_do_not_meet(programs, out, mode, case):
    report = profile(out, programs / "signals", case, mode=mode)
    assert report.paths["main/afterwards"]["calls"] == 1
    assert report["afterwards"]["samples"] > 2


def test_signal_stack_too_small_for_a_sample(dynamic_programs, out):
    assert profile(out, dynamic_programs / "signals", "small-stack")["afterwards"]["samples"] > 2

"""Counts, the tree and times in one thread. Programs use a set amount of processor time."""

import csv
import signal

import pytest

from instrument.symbols.optimisation import UNOPTIMISED_BUILD
from tests.support.tools import PROJECTS, instrument, profile, run, scaled

HOT = 20000


def files_size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.iprof"))


def on_processor(report, path):
    """The time under a path, less what a busy machine made it wait."""
    return sum(
        node["self"]
        for other, node in report.paths.items()
        if f"{other}/".startswith(f"{path}/") and not other.endswith("[waiting]")
    )


def profile_in_which(path, seconds, out, *command):
    """Returns a profile that has those seconds on the processor under a path.

    A busy virtual machine now and then spoils one run. A fault of ours would spoil them all.
    """
    found = []
    for attempt in range(3):
        report = profile(out / str(attempt), *command)
        found.append(on_processor(report, path))
        if found[-1] == pytest.approx(seconds, rel=0.15):
            return report
    pytest.fail(f"{path} took {found} seconds, and not {seconds}")


def test_tree_has_exact_calls_by_caller(programs, variant, out, mode):
    report = profile(out, programs / "calls", "few", mode=mode)
    assert report.calls == {"main": 1, "branch": 2, "leaf": 8, "in_header": 1}
    assert report.paths["main/branch/leaf"]["calls"] == 7
    assert report.paths["main/leaf"]["calls"] == 1
    assert report["leaf"]["timing"] == "measured"
    assert report.complete
    assert report.warnings == (UNOPTIMISED_BUILD if "O0" in variant else "")


def test_frames_have_file_and_line(programs, out):
    report = profile(out, programs / "calls", "few")
    for name, file in (("branch", "calls.c"), ("in_header", "header.h")):
        frame = report[name]
        assert (frame["file"], frame["module"]) == (file, "calls")
        lines = (PROJECTS / "programs" / file).read_text().splitlines()
        # Clang gives the line of the first statement if the function has no prologue.
        assert f"void {name}(" in lines[frame["line"] - 1] + lines[frame["line"] - 2]


def test_hot_functions_are_demoted_and_still_exact(programs, out):
    report = profile(out, programs / "calls", "many", 3_000_000)
    assert report.calls == {"main": 1, "branch": 3_000_000, "leaf": 30_000_000}
    assert (report["leaf"]["timing"], report["leaf"]["clock"]) == ("sampled", "cpu")
    assert (report["main"]["timing"], report["main"]["clock"]) == ("measured", "wall")
    assert report.paths["main/branch/leaf"]["calls"] is None
    assert report["leaf"]["samples"] + report["branch"]["samples"] > 0


def test_exact_mode_times_every_call(programs, out):
    times = scaled(programs / "calls", 100_000)
    report = profile(out, programs / "calls", "many", times, mode="exact")
    assert report.paths["main/branch/leaf"]["calls"] == 10 * times
    assert report["leaf"]["timing"] == "measured"


def test_the_overview_says_when_times_are_mostly_the_hooks(calls, out, mode):
    profile(out, calls, "many", 1_000_000, mode=mode)
    assert ("timed at every call" in instrument("report", out).stderr) == (mode == "exact")


def test_size_follows_paths_not_calls(calls, tmp_path, mode):
    profile(tmp_path / "fewer", calls, "many", 10_000, mode=mode)
    profile(tmp_path / "more", calls, "many", 1_000_000, mode=mode)
    # A longer run meets more lengths of call, and so has a few more rows in its histograms.
    # On a busy machine, it also has more slow calls.
    assert max(files_size(tmp_path / "more"), files_size(tmp_path / "fewer")) <= 96 * 1024


def test_one_slow_call_outweighs_many_fast_ones(programs, out):
    report = profile_in_which("main/slow", 0.2, out, programs / "calls", "slow")
    assert on_processor(report, "main/branch") < 0.02


def test_demoted_function_that_turns_slow_shows_its_time(programs, out):
    report = profile_in_which("main/fickle", 0.3, out, programs / "calls", "fickle", 1)
    calls = scaled(programs / "calls", 1_000_000) + 1
    assert (report["fickle"]["calls"], report["fickle"]["timing"]) == (calls, "sampled")


def test_sleep_in_demoted_function_is_waiting_under_that_function(programs, out):
    report = profile(out, programs / "calls", "fickle", 2)
    assert report.paths["main/fickle/[waiting]"]["self"] > 0.29
    assert on_processor(report, "main") < 0.1


def test_timed_callee_hangs_under_its_demoted_caller(programs, out):
    report = profile(out, programs / "calls", "fickle", 3)
    assert report.paths["main/fickle/slow"]["calls"] == 1
    assert report["fickle"]["total"] > report["slow"]["total"] > 0.19


def test_libc_has_time_and_a_place_but_no_count(programs, variant, out):
    report = profile(out, programs / "calls", "sort")
    assert report["compare"]["calls"] == int(report.output) + 1
    if variant == "musl":  # which has no unwind tables
        assert report.paths["main/sort/[unknown callers]"]["total"] > 0.5 * on_processor(
            report, "main/sort"
        )
        return
    (path,) = (p for p in report.paths if p.startswith("main/sort/") and p.endswith("/qsort_r"))
    assert report["qsort_r"]["calls"] is None
    assert report.paths[path]["total"] > 0.5 * on_processor(report, "main/sort")
    assert any(p.startswith(path) and p.endswith("/compare") for p in report.paths)


@pytest.mark.parametrize("fatal", [0, signal.SIGABRT, signal.SIGKILL])
def test_deep_recursion_folds_and_survives_a_kill(programs, out, fatal):
    report = profile(out, programs / "calls", "deep", int(fatal), status=-fatal)
    assert report["descend"]["calls"] == 100_000
    assert max(path.count("descend") for path in report.paths) == 2
    assert report["descend"]["total"] <= report["main"]["total"]
    assert report.complete == (not fatal)
    assert ("killed" in report.warnings) == bool(fatal)


def test_mutual_recursion_keeps_every_caller_in_the_total(programs, out):
    report = profile(out, programs / "calls", "mutual")
    assert (report["ping"]["calls"], report["pong"]["calls"]) == (501, 500)
    assert max(path.count("ping") for path in report.paths) == 2
    totals = [report[name]["total"] for name in ("slow", "pong", "ping", "main")]
    assert totals == sorted(totals)


@pytest.mark.slow
def test_past_the_limit_on_paths_counts_stay_exact(calls, out):
    run(calls.with_name("paths"), env={"INSTRUMENT_OUTPUT": out, "INSTRUMENT_MODE": "exact"})
    result = instrument("report", out, "--format", "csv")
    found = {row["name"]: row["calls"] for row in csv.DictReader(result.stdout.splitlines())}
    for level in range(20):
        assert int(found[f"left_{level}"]) == int(found[f"right_{level}"]) == 2 ** (19 - level)
    assert "too many call paths" in result.stderr
    assert files_size(out) < 32_000_000


@pytest.mark.parametrize("case", ["throw", "longjmp"])
@pytest.mark.parametrize("times", [10, 100_000])
def test_skipped_exits_leave_the_tree_right(control, out, mode, case, times):
    times = max(10, scaled(control, times))
    report = profile(out, control, case, times, mode=mode)
    assert report.calls["flow::middle"] == report.calls["flow::thrower"] == times
    assert [path for path in report.paths if path.endswith("later")] == ["main/flow::later"]
    assert max(path.count("flow::middle/") for path in report.paths) == 1


def test_longjmp_in_c(programs, out):
    report = profile(out, programs / "calls", "longjmp")
    assert report.calls == {"main": 1, "escape": HOT, "branch": 1, "leaf": 1}
    assert report.paths["main/branch/leaf"]["calls"] == 1


@pytest.mark.parametrize("times", [100, 100_000])
def test_fibres(control, out, mode, times):
    times = scaled(control, times)
    report = profile(out, control, "fibres", times, mode=mode)
    assert report.calls["flow::resume"] == report.calls["flow::yield"] == times
    assert report.calls["flow::fibre_body"] == 2
    assert report.paths["main/flow::later"]["calls"] == 1
    assert all(0 <= node["self"] <= node["total"] for node in report.paths.values())


def test_names_are_demangled(control, out):
    names = [frame["name"] for frame in profile(out, control).frames]
    assert "flow::later()" in names
    assert any(name.startswith("unsigned long flow::measure<std::") for name in names)


def test_program_prints_the_same_as_when_off(variant, build_programs, out, mode):
    plain, profiled = build_programs(variant, "OFF"), build_programs(variant)
    commands = [["registers"], *[["control", "throw", "3"]] * (plain / "control").exists()]
    for name, *arguments in commands:
        expected = run(plain / name, *arguments).stdout
        assert profile(out / name, profiled / name, *arguments, mode=mode).output == expected


def test_closed_descriptors_and_a_new_folder_lose_nothing(calls, tmp_path):
    report = profile("relative", calls, "hide")
    assert report["leaf"]["calls"] == HOT
    assert report.complete
    assert list(tmp_path.glob("relative/*/*.iprof"))


def test_no_code_is_left_writable(programs, out):
    report = profile(out, programs / "calls", "maps")
    assert report["leaf"]["timing"] == "sampled"
    assert " r-xp " in report.output
    assert " rwx" not in report.output


def test_where_code_cannot_be_changed(build_programs, tmp_path):
    run("gcc", PROJECTS / "no_patching.c", "-o", "no_patching")
    command = ("many", 2_000_000)
    report = profile("gcc", "./no_patching", build_programs("gcc") / "calls", *command)
    assert report.calls == {"main": 1, "branch": 2_000_000, "leaf": 20_000_000}
    assert "counts are exact" in report.warnings

    report = profile("clang", "./no_patching", build_programs("clang") / "calls", "slow")
    assert report["slow"]["calls"] is None
    assert report["slow"]["samples"] > 0
    assert "has no counts" in report.warnings

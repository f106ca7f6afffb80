"""Time off the processor: blocked or runnable, on what, on which path, and because of whom."""

import re
import sys

import pytest

from tests.support.tools import PROJECTS, ROOT, Report, instrument, profile, run
from tests.support.wait_tools import (
    busy_processor,
    kind_and_object,
    metric,
    path_of,
    time_off,
    waits_under,
)

PAUSE = 0.06  # the least that each wait in the programs lasts, unless the waiter is delayed

KINDS = {
    "on_mutex": ("mutex", "queue_lock"),
    "on_member": ("mutex", "account+0x10"),
    "on_rwlock": ("rwlock", "table_lock"),
    "on_condition": ("condition", "has_work"),
    "on_semaphore": ("semaphore", "tokens"),
    "on_barrier": ("barrier", "meeting"),
    "on_futex": ("futex", "futex_word"),
    "on_read": ("read", None),
    "on_receive": ("read", None),
    "on_write": ("write", None),
    "on_join": ("join", None),
    "on_poll": ("poll", None),
    "on_select": ("poll", None),
    "on_epoll": ("poll", None),
    "on_sleep": ("sleep", None),
    "on_child": ("child", None),
}
STD_KINDS = {
    "on_mutex": ("mutex", "shop::orders"),
    "on_shared_mutex": ("rwlock", "shop::prices"),
    "on_condition": ("condition", "shop::opened"),
    "on_future": ("futex", None),
    "on_join": ("join", None),
}


def longest_waits(report, functions):
    return {name: kind_and_object(waits_under(report, name)[0]) for name in functions}


def check_every_kind(report):
    assert longest_waits(report, KINDS) == KINDS
    for name in KINDS:
        assert waits_under(report, name)[0]["count"] == 1
        assert metric(report[name], "blocked", "self") > PAUSE / 4
        assert metric(report[name], "cpu") < PAUSE / 2


def test_every_kind_of_wait_is_named(programs, out):
    report = profile(out, programs / "waits", "every-kind")
    check_every_kind(report)
    holders = {
        lock["name"]: path_of(report, lock["holders"][0]["path"]) for lock in report.data["locks"]
    }
    assert {name: path.split("/")[-1] for name, path in holders.items()} == dict.fromkeys(
        ["queue_lock", "account+0x10", "table_lock"], "partner"
    )


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["gcc-unpatched", "musl-static", "aarch64-lto-static"])
def test_waits_are_named_in_rarer_builds(build_programs, variant, out):
    check_every_kind(profile(out, build_programs(variant) / "waits", "every-kind"))


@pytest.mark.slow
def test_the_portable_hooks_tell_blocked_from_running(build_programs, out):
    report = profile(out, build_programs("riscv64") / "waits", "every-kind")
    assert kind_and_object(waits_under(report, "on_sleep")[0]) == ("other", None)
    assert metric(report["on_sleep"], "blocked") > PAUSE / 2


def test_the_three_states_add_up_to_the_total(calls, out):
    report = profile(out, calls.with_name("waits"), "every-kind")
    for frame in report.frames:
        if frame["kind"] != "waiting":
            assert metric(frame, "cpu", "self") == frame["self"]
            assert metric(frame, "cpu") + time_off(frame) == pytest.approx(frame["total"])
    assert "metrics" not in report["[waiting]"]


def test_waits_through_the_cpp_library(control, out):
    report = profile(out, control.with_name("std_waits"), "every-kind")
    assert longest_waits(report, STD_KINDS) == STD_KINDS
    assert waits_under(report, "on_join")[0]["call"] == "std::thread::join"


def test_waits_in_openmp(openmp, out):
    passive = {"OMP_WAIT_POLICY": "passive"}
    report = profile(out, openmp.with_name("openmp_waits"), env=passive)
    for name in ("at_barrier", "at_region_end"):
        waits = [wait for wait in waits_under(report, name) if wait["kind"] == "openmp"]
        assert waits[0]["blocked"] > 0.03
    if "clang" not in openmp.parent.name:  # whose library spins for a critical section
        (lock,) = (lock for lock in report.data["locks"] if lock["name"] == "omp critical(ledger)")
        assert path_of(report, lock["holders"][0]["path"]).endswith("/hold_critical")
        # The idle worker waits in the library's own code, which may have a frame more.
        outermost = [node for node in report.data["threads"][1]["tree"] if not node["parent"]]
        assert "openmp" in [wait["kind"] for node in outermost for wait in node.get("waits", ())]


def test_a_demoted_function_has_its_one_long_wait(programs, out):
    report = profile(out, programs / "waits", "hot-function", 500)
    take = report.paths["main/hot_function_blocks/take"]
    assert report["take"]["timing"] == "sampled"
    assert metric(take, "blocked", "self") == pytest.approx(0.5, abs=0.1)
    assert take["total"] > 0.45
    assert [wait["count"] for wait in take["waits"] if wait["kind"] == "mutex"] == [1]


def test_a_wait_is_divided_between_two_holders(calls, out):
    report = profile(out, calls.with_name("waits"), "two-holders")
    long, short = map(float, report.output.split())
    (lock,) = report.data["locks"]
    assert (lock["name"], lock["count"]) == ("queue_lock", 6)
    shares = {
        path_of(report, holder["path"]): holder["waited"] / lock["waited"]
        for holder in lock["holders"]
    }
    assert shares == {
        "main/two_holders/hold_long": pytest.approx(long / (long + short), abs=0.03),
        "main/two_holders/hold_short": pytest.approx(short / (long + short), abs=0.03),
    }
    focused = instrument("report", out, "--focus", "take", "-f", "waits").stdout
    assert "The holder is outside --focus" in focused


def test_heavy_contention_is_all_accounted_for(programs, out):
    report = profile(out, programs / "waits", "heavy-contention")
    (lock,) = (lock for lock in report.data["locks"] if lock["name"] == "queue_lock")
    assert sum(each["waited"] for each in lock["holders"]) == pytest.approx(lock["waited"], rel=0.1)
    blocked = {"mutex": 0, "sleep": 0, "other": 0}
    for wait in waits_under(report, "contend"):
        blocked[wait["kind"]] += wait["blocked"]
    assert blocked["other"] <= 0.1 * lock["waited"] + 0.02
    assert blocked["mutex"] <= lock["waited"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "turns"), [("compute-and-rest", 1), ("compute-and-rest-in-thread", 200)]
)
def test_a_busy_machine_shows_as_runnable(calls, out, case, turns):
    with busy_processor(3) as pinned:
        report = profile(out, *pinned, calls.with_name("waits"), case, turns)
    thread = report["compute_and_rest"]
    assert metric(thread, "cpu") == pytest.approx(1, rel=0.1)
    assert metric(thread, "blocked") == pytest.approx(1, rel=0.1)
    assert metric(thread, "runnable") > 1
    overview = instrument("report", out).stdout
    assert "[waiting]" not in overview
    assert " runnable" in overview.splitlines()[0]


def test_the_program_keeps_its_lowest_descriptor_on_a_busy_machine(calls, out):
    with busy_processor(0) as pinned:  # Its own three threads keep the processor busy.
        profile(out, *pinned, calls.with_name("waits"), "lowest-descriptor")


def test_results_and_errno_are_those_of_the_plain_build(programs, out):
    plain = run(programs / "waits", "results", env={"INSTRUMENT_MODE": "off"})
    assert profile(out, programs / "waits", "results").output == plain.stdout


@pytest.mark.parametrize("case", ["cancel", "interrupt"])
def test_a_wait_that_is_left_early_ends_there(programs, out, case):
    report = profile(out, programs / "waits", case)
    (wait,) = (wait for wait in waits_under(report, "read_nothing") if wait["kind"] == "read")
    assert PAUSE / 4 < wait["blocked"] < 8 * PAUSE
    assert kind_and_object(waits_under(report, "rest")[0]) == ("sleep", None)
    assert time_off(report["rest"]) > 9.9 * PAUSE


def test_cancellation_runs_destructors(control, out):
    report = profile(out, control.with_name("std_waits"), "cancel")
    assert kind_and_object(waits_under(report, "sleep_long")[0]) == ("sleep", None)


@pytest.mark.parametrize("unloads", [[], ["and unloads it"]])
def test_a_plain_program_that_loads_a_plugin(calls, out, unloads):
    source = PROJECTS / "programs" / "std_waits.cpp"
    run("g++", "-O2", "-DLOADS_PLUGIN", source, "-o", "plain", "-pthread")
    plugin = calls.with_name("libplugin_a.so")
    profile(out / "cancel", "./plain", "cancel", plugin, *unloads)
    report = profile(out / "kinds", "./plain", "every-kind", plugin, *unloads)
    assert longest_waits(report, STD_KINDS) == STD_KINDS


@pytest.mark.parametrize("before", ["", "threading.Thread(target=time.sleep, args=[0.1]).start()"])
def test_python_sleeps_after_loading_a_profiled_library(calls, out, before):
    script = (
        f"import ctypes, sys, threading, time\n{before}\nctypes.CDLL(sys.argv[1])\ntime.sleep(1)"
    )
    report = profile(out, sys.executable, "-c", script, calls.with_name("libplugin_a.so"))
    waits = [wait for node in report.data["tree"] for wait in node.get("waits", [])]
    longest = max(waits, key=lambda wait: wait["blocked"])
    assert (longest["kind"], longest["blocked"]) == ("sleep", pytest.approx(1, abs=0.1))
    assert "mostly blocked" in instrument("report", out).stdout


def test_calls_that_never_wait_leave_no_paths(calls, out):
    report = profile(out, calls.with_name("waits"), "results")
    for path, node in report.paths.items():
        assert node["total"] or node["calls"] or "holds" in node, path


def test_waits_survive_a_json_report(calls, out):
    original = profile(out, calls.with_name("waits"), "every-kind")
    instrument("report", out, "-o", "stored.json")
    assert Report("stored.json").data["locks"] == original.data["locks"]
    views = [instrument("report", path, "-f", "waits").stdout for path in (out, "stored.json")]
    assert views[0] == views[1]


def test_no_function_changes_its_address(calls, out):
    """That would show that a detour could not be made, and that bindings were edited instead."""
    names = re.findall(r"X\((\w+),", (ROOT / "runtime_modules/functions/watched.h").read_text())
    result = profile(out, calls.with_name("loader"), "addresses", *names)
    assert len(result.output.split()) > 100
    assert set(result.output.split()) == {"in-libc"}

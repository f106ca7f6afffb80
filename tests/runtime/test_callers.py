"""The `callers` mode counts every call by its caller, though the callee is too small to time."""

import re
from collections import Counter

import pytest

from tests.support.server_tools import HOT, NATIVE_PATCHED, on_variants
from tests.support.tail_tools import TAIL_VARIANTS, build_tail_calls
from tests.support.tools import Report, instrument, profile, run

ROUNDS = 4000
# The calls of four rounds, by caller and callee.
USUAL_EDGES = {
    ("all_rounds", "one_round"): 4,
    ("one_round", "tiny"): 4,
    ("one_round", "recurse"): 4,
    ("recurse", "recurse"): 8,
    ("one_round", "jumps_twice"): 4,
    ("one_round", "from_many_places"): 4,
    ("from_many_places", "other"): 128,
    ("from_many_places", "tiny"): 64,
    ("one_round", "by_pointer"): 24,
    ("by_pointer", "tiny"): 4,
    ("by_pointer", "jumps_to_tiny"): 4,
    ("by_pointer", "jumps_twice"): 4,
    ("by_pointer", "library_work"): 4,
    ("by_pointer", "jumps_to_libc"): 4,
    ("by_pointer", "jumps_to_library"): 4,
    ("jumps_twice", "jumps_to_tiny"): 8,
    ("jumps_to_tiny", "tiny"): 12,
    ("jumps_to_library", "library_entry"): 4,
    ("library_entry", "library_work"): 4,
}
JUMPS_BY_POINTER = {
    ("one_round", "by_pointer"): 4,
    ("by_pointer", "jumps_by_pointer"): 4,
    ("jumps_by_pointer", "tiny"): 1,
    ("jumps_by_pointer", "other"): 1,
    ("jumps_by_pointer", "jumps_to_tiny"): 1,
    ("jumps_to_tiny", "tiny"): 1,
}
ALL_EDGES = Counter(USUAL_EDGES) + Counter(JUMPS_BY_POINTER)


@pytest.fixture(params=TAIL_VARIANTS)
def program(request, built):
    return build_tail_calls(built, request.param) / "callers"


@pytest.fixture
def by_gcc(built):
    return build_tail_calls(built, "gcc") / "callers"


def edges_in(report):
    """Returns the calls that `all_rounds` led to, by the names of the caller and the callee."""
    edges = {}
    for frame in report.frames:
        assert sum(frame.get("callers", {}).values()) == (frame["calls"] or 0), frame["name"]
        for caller, calls in frame.get("callers", {}).items():
            if frame["name"] in {callee for _, callee in ALL_EDGES}:
                edges[report.names[caller], frame["name"]] = calls
    return edges


def in_rounds(edges, rounds):
    return {edge: calls * rounds // 4 for edge, calls in edges.items()}


def test_direct_calls_pointers_tail_calls_and_libraries(program, out):
    report = profile(out, program, "rounds", ROUNDS, mode="callers")
    assert report["tiny"]["timing"] == "sampled"
    assert edges_in(report) == in_rounds(ALL_EDGES, ROUNDS)
    # libc's start of the thread has a name only if a sample happened to fall in it.
    ((caller, calls),) = report["main"]["callers"].items()
    assert calls == 1
    assert not caller or report.names[caller] in report.paths


def test_threads_that_run_while_the_code_is_changed(program, out):
    report = profile(out, program, "threads", ROUNDS, mode="callers")
    assert edges_in(report) == in_rounds(USUAL_EDGES, 4 * ROUNDS)
    tiny, one_round = report["tiny"]["id"], report["one_round"]["id"]
    threads = [each for each in report.data["threads"] if tiny in each["calls"]]
    assert [thread["callers"][tiny][one_round] for thread in threads] == 4 * [ROUNDS]


def test_forked_children(by_gcc, out):
    report = profile(out, by_gcc, "forks", ROUNDS, mode="callers")
    assert edges_in(report) == in_rounds(ALL_EDGES, 4 * ROUNDS)


def test_a_caller_in_libc_that_no_sample_has_seen(by_gcc, out):
    report = profile(out, by_gcc, "sort", 50_000, mode="callers")
    callers = dict(report["compare"]["callers"])
    assert callers.pop(report["sort"]["id"]) == 50_000
    assert sum(callers.values()) == int(report.output)
    assert {frame["module"] for frame in report.frames if frame["id"] in callers} == {"libc.so.6"}


@pytest.mark.parametrize("heap", ["0", "1"])
def test_a_signal_handler_and_a_thread_without_samples(by_gcc, out, heap):
    report = profile(out, by_gcc, "signals", ROUNDS, mode="callers", env={"INSTRUMENT_HEAP": heap})
    assert report["on_signal"]["callers"] == {report["[unknown callers]"]["id"]: ROUNDS}
    (thread,) = (each for each in report.data["threads"] if each["name"] == "short-lived")
    assert thread["calls"] == {report["take_name"]["id"]: 1}


def test_the_counts_are_in_each_view_of_callers(by_gcc, out):
    expected = in_rounds(ALL_EDGES, ROUNDS)
    of_tiny = {caller: calls for (caller, callee), calls in expected.items() if callee == "tiny"}
    profile(out, by_gcc, "rounds", ROUNDS, mode="callers")
    instrument("report", out, "-o", "stored.json")
    assert edges_in(Report("stored.json", out)) == in_rounds(ALL_EDGES, 2 * ROUNDS)

    tree = instrument("report", "stored.json", "--callers", "tiny", "--top=0").stdout
    lines = re.findall(r"(?m) ([\d,]+)  (?:sampled |measured) {4}(\w+)", tree)
    assert {name: int(calls.replace(",", "")) for calls, name in lines} == of_tiny
    assert "not recorded" not in tree

    instrument("report", out, "-f", "callgrind", "-o", "callgrind.out")
    annotated = run(
        "callgrind_annotate", "--tree=caller", "--threshold=100", "callgrind.out"
    ).stdout
    (block,) = (each for each in annotated.split("\n\n") if re.search(r"\* .*:tiny ", each))
    callers = re.findall(r"< .*:(\w+) \(([\d,]+)x\)", block)
    # A sampled path that lacks a frame would add a caller, which this format must give one call.
    assert {name: int(calls.replace(",", "")) for name, calls in callers if calls != "1"} == of_tiny


def test_calls_without_a_known_caller_are_pointed_out(by_gcc, tmp_path):
    profile("adaptive", by_gcc, "rounds", ROUNDS)
    profile("callers", by_gcc, "rounds", ROUNDS, mode="callers")
    alone = instrument("report", "adaptive", "--callers", "recurse").stdout
    assert "For counts by caller, record with INSTRUMENT_MODE=callers." in alone
    mixed = instrument("report", "adaptive", "callers", "--callers", "recurse").stdout
    assert f"For {3 * ROUNDS:,} calls of recurse, the caller is hidden or was not recorded" in mixed
    hidden = instrument(
        "report", "callers", "--callers", "recurse", "--block=function:one_round"
    ).stdout
    assert f"For {ROUNDS:,} calls of recurse, the caller is hidden" in hidden


@on_variants(*NATIVE_PATCHED)
@pytest.mark.parametrize("step", ["gs-by-syscall", "sandbox", "empty"])
def test_a_program_with_stubs_is_not_harmed_when_recording_stops(servers, step):
    servers.out.mkdir()
    recording = servers.record(
        "taken_away", "heat", step, "go-on", env={"INSTRUMENT_MODE": "callers"}
    )
    assert not recording.complete
    assert step == "empty" or recording.calls["tiny"] >= HOT

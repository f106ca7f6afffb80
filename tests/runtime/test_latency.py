"""Percentiles and slow calls agree with what the program measured of the same calls."""

import json
import math
import mmap
import shutil
import struct
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

import instrument as api
from instrument.formats.iprof import parse_recording
from instrument.formats.latency_records import (
    latencies_since,
    latency_rows,
    listed_calls,
    slow_calls,
)
from instrument.formats.recording import LATENCY_ROW
from tests.support.latency_tools import HOT, build_latency, requests_in
from tests.support.tools import Report, instrument, profile, quick_only_for, refusal, run

BUCKET_ERROR = 0.05  # half a bucket, and the error in the clock's rate
CLOCK_STEP = 2e-7  # seconds, in the coarsest counter that the tests meet
QUICK = 255  # as a request's number, this is for `quick` and not for `handle`


def calls_in_histograms(report, name):
    frame = report[name]["id"]
    histograms = [thread.get("latencies", {}).get(frame) for thread in report.data["threads"]]
    return sum(calls for each in histograms if each for _, calls in each["counts"])


def assert_agrees(report, name, requests):
    """Each call lasted between its two measurements, so each percentile does too."""
    assert calls_in_histograms(report, name) == len(requests) == report[name]["calls"]
    inside = sorted(request.inside for request in requests)
    outside = sorted(request.outside for request in requests)
    latency = report[name]["latency"]
    assert list(latency) == ["p50", "p90", "p99", "max"]
    for key, percent in zip(latency, (50, 90, 99, 100), strict=True):
        rank = math.ceil(len(requests) * percent / 100) - 1
        least = inside[rank] * (1 - BUCKET_ERROR) - CLOCK_STEP
        assert least <= latency[key] <= outside[rank] * (1 + BUCKET_ERROR) + CLOCK_STEP, key


def parts_of(report, call, *states):
    """Returns a slow call's seconds in some states, by path."""
    seconds = {}
    for part in call["parts"]:
        if part["state"] in states:
            path = "/".join(report.names[frame] for frame in part["path"])
            seconds[path] = seconds.get(path, 0) + part["seconds"]
    return seconds


def slow_call_of(report, name, request):
    """Returns the slow call that began when a request did."""
    calls = report[name]["slowest_calls"]
    return min(calls, key=lambda call: abs(call["started"] - request.started))


def test_a_handler_that_is_sometimes_slow(any_service, out):
    report = profile(out, any_service, "requests")
    requests = requests_in(report.output, "handle")
    assert_agrees(report, "handle", requests)
    assert report["handle"]["latency"]["p99"] >= 0.05
    assert calls_in_histograms(report, "fetch") == 2
    assert len(report["handle"]["slowest_calls"]) == 5
    assert report["handle"]["slowest_calls"][0]["seconds"] == report["handle"]["latency"]["max"]


def test_short_calls_take_the_fast_path_and_are_all_counted(any_service, out):
    report = profile(out, any_service, "quick", env={"INSTRUMENT_WATCH": "quick"})
    assert_agrees(report, "quick", requests_in(report.output, "quick"))


def test_slow_calls_name_their_causes(service, out):
    report = profile(out, service, "mixed")
    in_callee, in_samples, in_waits = (
        slow_call_of(report, "mixed", request) for request in requests_in(report.output, "mixed")
    )
    assert [report.names[frame] for frame in in_callee["callers"]] == ["main"]
    assert in_callee["tid"] == report.data["threads"][0]["tid"]

    on_cpu = parts_of(report, in_callee, "cpu", "sampled")
    assert max(on_cpu, key=on_cpu.get).startswith("compress")
    assert report["step"]["timing"] == "sampled"
    on_cpu = parts_of(report, in_samples, "cpu", "sampled")
    assert max(on_cpu, key=on_cpu.get) == "step"

    # There were 200 waits, which is more than a thread remembers one by one.
    (wait,) = (part for part in in_waits["parts"] if part.get("wait", {}).get("kind") == "sleep")
    assert (wait["state"], wait["wait"]["call"]) == ("blocked", "usleep")
    assert [report.names[frame] for frame in wait["path"]] == ["poll_once"]
    recorded = report["poll_once"]["metrics"]["blocked"]["total"]
    assert 0.8 * recorded <= wait["seconds"] <= in_waits["seconds"]


def test_a_demoted_function_has_no_latency(service, out):
    report = profile(out, service, "requests")
    assert (report["tiny"]["calls"], report["tiny"]["timing"]) == (HOT, "sampled")
    assert "latency" not in report["tiny"]
    assert calls_in_histograms(report, "tiny") == 0
    text = instrument("report", out, "-f", "latency").stdout
    assert "Too small to time without `instrument run --watch`: tiny\n" in text

    # Nor has it when only one of two runs timed it.
    both = profile(out, service, "requests", env={"INSTRUMENT_WATCH": "tiny"})
    assert both["tiny"]["calls"] == 2 * HOT
    assert "latency" not in both["tiny"]


@pytest.mark.parametrize("compiler", quick_only_for(["gcc"], ["gcc", "clang", "aarch64-gcc"]))
def test_a_call_lasts_through_its_tail_calls(built, compiler, out):
    report = profile(out, build_latency(built, compiler) / "service", "tail")
    assert_agrees(report, "first", requests_in(report.output, "first"))
    assert calls_in_histograms(report, "second") == 20
    assert_agrees(report, "nap", requests_in(report.output, "nap"))


def test_no_latency_is_shown_if_the_ends_were_not_seen(service, out):
    report = profile(out, service, "library", env={"INSTRUMENT_WATCH": "clear"})
    assert report["clear"]["timing"] == "measured"
    assert "latency" not in report["clear"]
    text = instrument("report", out, "-f", "latency").stdout
    assert "No latency after a tail call to untimed code: clear\n" in text


def test_recursion_and_longjmp_count_each_call_once(any_service, out):
    report = profile(out, any_service, "unusual", mode="exact")
    assert calls_in_histograms(report, "descend") == 200
    assert calls_in_histograms(report, "escapes") == 10


def test_threads_forks_and_runs_merge_and_survive_json(service, out):
    first = profile(out, service, "crowd")
    both = profile(out, service, "crowd")
    requests = requests_in(first.output + both.output, "handle")
    assert len(requests) == 2 * (30 + 140)
    assert_agrees(both, "handle", requests)
    assert calls_in_histograms(both, "main") == 2  # Its children do not count it again.

    instrument("report", out, "-o", "stored.json")
    stored = Report("stored.json")
    for key in ("latency", "slowest_calls"):
        assert stored["handle"][key] == both["handle"][key]
    (row,) = (frame for frame in api.load("stored.json").frames if frame.name == "handle")
    assert row.latency == both["handle"]["latency"]

    data = json.loads(Path("stored.json").read_text())
    data["threads"][0]["latencies"][both["main"]["id"]]["counts"] = [[0.1, -1]]
    Path("stored.json").write_text(json.dumps(data))
    assert "is damaged" in refusal("report", "stored.json", "-f", "latency")


def test_the_text_views(service, out):
    profile(out, service, "mixed", env={"INSTRUMENT_WATCH": "mixed"})
    text = instrument("report", out, "-f", "latency").stdout
    heading, first_row = text.splitlines()[2:4]
    assert heading.split() == ["calls", "p50", "p90", "p99", "max", "latency", "of"]
    assert first_row.split()[0] == "3"
    assert "  mixed  service.c:" in first_row
    assert "The slowest calls of mixed\n" in text
    assert text.count(", from main\n") == 3
    assert "blocked on sleep (usleep), in mixed > poll_once\n" in text
    assert "latency of" in instrument("report", out).stdout

    hidden = instrument("report", out, "-f", "latency", "--block", "function:poll_once").stdout
    assert "poll_once" not in hidden
    assert "blocked on sleep (usleep), in mixed\n" in hidden
    focused = instrument("report", out, "-f", "latency", "--focus", "compress").stdout
    assert "The slowest call of compress\n" in focused
    assert "mixed" not in focused


def test_without_a_watch_a_slow_call_is_explained_once(service, out):
    profile(out, service, "tail")
    text = instrument("report", out, "-f", "latency").stdout
    # One call of `first` is slow, and so are those of `second` and `handle` inside it.
    assert sum(f"The slowest call of {name}\n" in text for name in ("first", "second")) <= 1
    assert "The slowest call of " in text


def test_a_focus_drops_a_callee_that_others_call_too(service, out):
    profile(out, service, "tail")
    report = Report(out, "--focus", "first")
    assert "latency" in report["second"]
    assert "latency" not in report["handle"]


@contextmanager
def serving(service, out):
    """Yields a function that has the service handle requests, and returns its profile's path."""
    command = ["env", f"INSTRUMENT_OUTPUT={out}", service, "phases"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def handle(*numbers):
            process.stdin.write(bytes(numbers))
            process.stdin.flush()
            for _ in numbers:
                assert process.stdout.readline()
            (path,) = out.rglob("*.iprof")
            return path

        yield handle


def test_two_readings_of_a_running_program_can_be_subtracted(service, out):
    with serving(service, out) as handle:
        (earlier,) = parse_recording(handle(7, *[QUICK] * 30)).threads.values()
        (later,) = parse_recording(handle(7, *[QUICK] * 10)).threads.values()
    window = replace(later, blocks=latencies_since(earlier, later))
    calls = Counter(frame for frame, _ in listed_calls(window))
    for row in latency_rows(window):
        calls[row.frame] += sum(row.counts)
    assert sorted((+calls).values()) == [1, 1, 10]  # of fetch, handle and quick
    newest = max(call.started_at for call in slow_calls(earlier))
    assert min(call.started_at for call in slow_calls(window)) > newest


def test_a_full_bucket_does_not_wrap(service, out):
    largest = 2**32 - 1
    with serving(service, out) as handle:
        path = handle(*[QUICK] * 200)
        (thread,) = parse_recording(path).threads.values()
        rows = list(latency_rows(thread))
        listed = len(list(listed_calls(thread)))
        with path.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as data:
            for *head, counts in rows:
                end = data.find(LATENCY_ROW.pack(*head, *counts)) + LATENCY_ROW.size
                data[end - 64 : end] = struct.pack("<16I", *[largest] * 16)
        handle(*[QUICK] * 200)
    assert calls_in_histograms(Report(out), "quick") == len(rows) * 16 * largest + listed + 200


WATCHED = {
    "shop::Cart::add(int) const": "shop::Cart::add(int) const",
    "Cart::Cart": "shop::Cart::Cart()",
    "shop::Cart::operator()(int)": "shop::Cart::operator()(int)",
    "Cart::operator<<": "shop::Cart::operator<<(int)",
    "label": "shop::Cart::label[abi:cxx11]()",
    "int shop::weigh<shop::Cart*>(shop::Cart*)": "int shop::weigh<shop::Cart*>(shop::Cart*)",
    "(anonymous namespace)::nameless()": "(anonymous namespace)::nameless()",
    "loc*": "local(int)",
    "linked::tiny": "linked::tiny()",
    "_ZN6plugin4tinyEv": "plugin::tiny()",
}


def run_names(tree, out, *names):
    watches = [f"--watch={name}" for name in names]
    result = instrument("run", "-o", out, *watches, "--", tree / "names", tree / "libplugin.so")
    report = Report(out)
    hot = [frame for frame in report.frames if frame["calls"] == HOT]
    return result.stderr, {frame["name"]: "latency" in frame for frame in hot}


def test_watch_takes_names_as_reports_show_them(built, compiler, out):
    tree = build_latency(built, compiler)
    messages, is_timed = run_names(tree, out / "some", *WATCHED)
    assert "warning" not in messages
    assert messages.endswith(" --format latency\n")
    assert {name for name in is_timed if is_timed[name]} == set(WATCHED.values())

    (lambda_name,) = (name for name in is_timed if name.startswith("main::"))
    others = {name for name in is_timed if not is_timed[name]} - {lambda_name}
    assert len(others) == 5
    messages, is_timed = run_names(tree, out / "others", *others)
    assert "warning" not in messages
    assert {name for name in is_timed if is_timed[name]} == others

    messages, is_timed = run_names(tree, out / "lambda", lambda_name)
    assert not any(is_timed.values())
    symbol = messages.partition("watch its symbol ")[2].partition(",")[0]
    _, is_timed = run_names(tree, out / "symbol", symbol)
    assert [name for name in is_timed if is_timed[name]] == [lambda_name]


def test_a_name_that_matches_nothing_is_reported(service, out):
    result = instrument("run", "-o", out, "--watch", "decsend", "--", service, "unusual")
    assert "'decsend' was to be watched, but no function of that name was called" in result.stderr
    assert "did you mean 'descend'?" in result.stderr
    assert "'decsend' was to be watched" in Report(out).warnings
    assert "--watch has no name" in refusal("run", "--watch", " ", "--", service)


def test_a_stripped_program_is_watched_by_address(service, out, tmp_path):
    stripped = Path(shutil.copy(service, tmp_path))
    run("strip", stripped)
    address = next(
        line for line in run("nm", service).stdout.splitlines() if line.endswith(" tiny")
    )
    for name in ("tiny", f"service+{int(address.split()[0], 16):#x}"):
        env = {"INSTRUMENT_OUTPUT": out / name, "INSTRUMENT_WATCH": name}
        run(stripped, "flood", HOT, env=env)
        report = Report(out / name, "--symbols", service)
        assert ("latency" in report["tiny"]) == (name != "tiny")
        assert ("not found by that name among the symbols" in report.warnings) == (name == "tiny")

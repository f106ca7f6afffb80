"""Windows of the heap, of latencies and of the timeline."""

import re
import time
from collections import Counter

import pytest

from instrument.views import VIEWS, Layout
from tests.support.live_tools import Windows, serving
from tests.support.tools import Report, instrument, refusal
from tests.support.wait_tools import metric


@pytest.fixture
def with_heap(program, out):
    """Has kept 2,000 blocks of 1,000 bytes."""
    with serving(out, program, INSTRUMENT_HEAP="1") as service:
        service.ask("keep 2000", "churn 50")
        yield service


def test_a_window_has_its_allocations_and_no_levels(with_heap, out):
    windows = Windows(out)
    with_heap.ask("churn 700")
    report = windows.next()
    assert metric(report["churn_b"], "allocations") == 700
    assert metric(report["churn_b"], "allocated_bytes") == 70_000
    assert "keep_a" not in report.names.values()
    assert not {"live_bytes", "peak_bytes"} & report.data["metrics"].keys()
    assert "a window has only sums, so it leaves out live_bytes, peak_bytes" in report.warnings
    shown = VIEWS["heap"](windows.profile, Layout())
    assert " in 700 allocations" in shown
    assert not re.search("leak|peak", shown, re.IGNORECASE)
    assert "a window does not have it" in refusal("report", "--during=1h", "--metric=peak_bytes")


def test_top_shows_what_is_live_now(with_heap, out):
    result = instrument("top", out, "-d", "50ms", "--sort", "live_bytes")
    first = re.search(r"allocations/s +allocated/s +v live .*\n(.*)", result.stdout)[1]
    assert re.search(r" - +- +[\d.]+ [KM]iB +keep_a ", first)
    assert "peak" not in result.stdout + result.stderr


def test_latencies_are_of_the_window_s_calls(program, out):
    with serving(out, program, INSTRUMENT_WATCH="nap,work_a") as service:
        service.ask("nap 300", "a 1")
        windows = Windows(out)
        began, timer = time.time(), time.monotonic()
        service.ask("nap 2", "nap 2", "nap 2")
        seconds = time.monotonic() - timer
        report = windows.next()
        whole = Report(out)
    latencies = {}
    for thread in windows.profile.threads:
        latencies |= {report.names[key]: value.calls for key, value in thread.latencies.items()}
    assert latencies == {"nap": 3}
    assert report["nap"]["latency"]["max"] <= seconds
    assert whole["nap"]["latency"]["max"] > 0.29
    started = [call["started"] for call in report["nap"]["slowest_calls"]]
    assert len(started) == 3
    assert min(started) > began - 0.15  # half of the earlier call
    assert report.warnings == ""


def test_a_window_has_its_own_slowest_calls(program, out):
    with serving(out, program, INSTRUMENT_WATCH="nap") as service:
        service.ask(*["nap 40"] * 5, *["nap 1"] * 60)
        time.sleep(0.15)  # ends the runtime's period, in which slower calls would hide the next
        windows = Windows(out)
        service.ask("nap 1", "nap 10", "nap 1")
        nap = windows.next()["nap"]
        service.ask(*["nap 1"] * 60)
        whole = Report(out)["nap"]
    assert len(nap["slowest_calls"]) == 3
    slowest = nap["slowest_calls"][0]
    assert nap["latency"]["max"] == slowest["seconds"] > 0.0099
    assert any(part.get("wait", {}).get("call") == "usleep" for part in slowest["parts"])
    assert [call["seconds"] > 0.0395 for call in whole["slowest_calls"]] == [True] * 5


def test_what_is_live_leaves_out_children_that_have_ended(with_heap, out):
    with_heap.ask("leaky_forks 140")
    windows = Windows(out, for_top=True)
    with_heap.ask("leaky_forks 1")
    report = windows.next()
    assert metric(report["leak_in_child"], "allocations") == 1
    assert metric(report["leak_in_child"], "live_bytes") == 1000


def test_a_histogram_has_each_call_in_one_window(service, out):
    windows = Windows(out)
    for requests in (1, 500, 1, 40):
        service.ask(f"b {requests}")
        key = windows.next()["shared_step"]["id"]
        (thread,) = windows.profile.threads
        assert thread.latencies[key].calls == requests


def test_the_timeline_begins_with_the_window(program, out):
    with serving(out, program, INSTRUMENT_TIMELINE="1") as service:
        service.ask("a 5", "b 5")
        service.wait_for_waits()
        time.sleep(0.05)  # keeps those calls clear of the error in a clock's rate
        began = time.monotonic_ns()
        windows = Windows(out)
        time.sleep(0.05)
        service.ask("b 7")
        report = windows.next()
    slices = []
    for timeline in windows.profile.threads[0].timelines:
        for track in timeline():
            slices += track.slices
    calls = Counter(report.names[each.frame] for each in slices if not each.wait)
    assert (calls["main"], calls["work_b"], calls["shared_step"]) == (1, 7, 7)
    assert min(each.start for each in slices) >= began
    trace = VIEWS["perfetto"](windows.profile, Layout())
    assert b"work_b" in trace
    assert b"work_a" not in trace

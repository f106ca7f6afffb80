"""Stored profiles of every format version open, however they were saved since."""

import struct
from pathlib import Path

import pytest

from instrument.formats.iprof import VERSION, parse_recording
from instrument.readers.recognition import LARGEST_INPUT
from instrument.readers.stored_json import SCHEMA_VERSION
from tests.support.heap_tools import by_path, whole
from tests.support.latency_tools import trace_of
from tests.support.profiles import unpack
from tests.support.tools import ROOT, Report, instrument, refusal

# Each file's module, and calls that its example is written to make.
EXPECTED = {
    "halide.iprof": ("halide", {"main": 1, "sharpen": 300}),
    "report.json": ("halide", {"main": 1, "sharpen": 300}),
    "executorch.iprof": ("etdump", {"main": 1, "forward": 200}),
    "vgf.iprof": ("vgf", {"main": 1, "CONV2D": 300}),
    "graph_passes.iprof": ("graph_passes", {"ScalarToTensorPass": 8}),
    "hexagon.log": ("hexagon", {"blur": 2, "develop": 2}),
    "cortex_m.log": (None, {"main": 1, "smooth": 20, "median": 4960}),
}

# What the release that wrote each file showed: nodes, calls, and the sum of all self times.
FIGURES = {
    "halide.iprof": (41, 1_479_905, 2.4817161),
    "report.json": (41, 1_479_905, 2.4817161),
    "executorch.iprof": (75, 2_212, 0.17334595),
    "vgf.iprof": (1_515, 1_351, 4.7981058),
    "graph_passes.iprof": (88, 213, 14.773450),
    "hexagon.log": (20, 1_928, 164_079),
    "cortex_m.log": (8, 5_129, 0.052025),
}


def test_every_version_has_samples():
    for version in range(1, max(VERSION, SCHEMA_VERSION) + 1):
        assert (ROOT / "tests" / "data" / f"format-{version}.tar.xz").is_file()


@pytest.mark.parametrize("name", EXPECTED)
def test_opens_whole(name):
    unpack(1)
    report, (module, calls) = Report(name, "--symbols", "symbols"), EXPECTED[name]
    assert {function: report.calls.get(function) for function in calls} == calls
    assert report.complete
    assert not module or report.data["details"][module]
    assert "not profiled" not in report.warnings
    nodes, all_calls, time = FIGURES[name]
    assert len(report.data["tree"]) == nodes
    assert sum(frame["calls"] or 0 for frame in report.frames) == all_calls
    assert sum(frame["self"] for frame in report.frames) == pytest.approx(time, rel=1e-6)


def test_forks_and_counters_of_version_2_open_whole():
    unpack(2)
    report = Report("forks.iprof", "--symbols", "symbols")
    assert (report.calls["serve_request"], report.calls["tiny"]) == (300, 20_000 + 900)
    assert "was killed" in report.warnings

    report = Report("crowd.iprof", "--symbols", "symbols")
    members = [calls for name, calls in report.calls.items() if name.startswith("member_")]
    assert (members, report.complete) == ([200] * 5000, True)


def test_waits_and_positions_of_version_3_open_whole():
    unpack(3)
    (lock,) = Report("holders.iprof", "--symbols", "symbols").data["locks"]
    assert (lock["name"], lock["count"]) == ("queue_lock", 6)
    holders = {holder["line"]["line"]: holder["waited"] for holder in lock["holders"]}
    assert holders == pytest.approx({197: 0.811597, 198: 0.090579}, rel=1e-4)

    (cycle,) = Report("deadlock.iprof", "--symbols", "symbols").data["deadlocks"]
    assert {each["wait"]["lock"]["name"] for each in cycle} == {"queue_lock", "other_lock"}


def test_the_heap_of_version_3_opens_whole():
    unpack(3)
    report = Report("heap.iprof", "--symbols", "symbols")
    assert whole(report, "allocations") == 510_016
    assert by_path(report, "live_blocks") == {"main/import_line/parse_book": 100}
    assert whole(report, "peak_bytes") == pytest.approx(456.4 * 1024, rel=1e-3)


def test_the_heaps_of_forks_of_version_3_open_whole():
    unpack("3-forks")
    report = Report("heap-forks.iprof", "--symbols", "symbols")
    totals = [whole(report, name) for name in ("allocations", "live_bytes", "peak_bytes")]
    assert totals == [10, 3 * 17, 3001 + 3002 + 3003]


def test_the_counts_by_caller_of_version_3_open_whole():
    unpack("3-callers")
    report = Report("callers.iprof", "--symbols", "symbols")
    callers = {report.names[key]: calls for key, calls in report["tiny"]["callers"].items()}
    assert callers == {
        "from_many_places": 64_000,
        "jumps_to_tiny": 13_000,
        "one_round": 4000,
        "by_pointer": 4000,
        "jumps_by_pointer": 1000,
    }
    assert report["tiny"]["calls"] == 86_000


def test_latencies_and_the_timeline_of_version_3_open_whole():
    unpack(3)
    handle = Report("latency.iprof", "--symbols", "symbols")["Server::handle"]
    latency = [handle["latency"][name] for name in ("p50", "p99", "max")]
    assert latency == pytest.approx([0.000941, 0.05064, 0.05372], rel=1e-3)
    assert len(handle["slowest_calls"]) == 5
    trace = trace_of("latency.iprof", "--symbols", "symbols")
    assert len(trace.at("main/Server::handle")) == 200


def test_a_second_frame_of_a_timed_function_does_not_make_it_sampled():
    unpack(3)
    data = bytearray(Path("holders.iprof").read_bytes())
    frames = parse_recording(Path("holders.iprof")).frames
    timed = next(frame for frame in frames.values() if frame.is_timed)
    number, other = next(each for each in frames.items() if each[1].object and not each[1].flags)
    start = data.index(struct.pack("<IIQ", number, other.object, other.address))
    struct.pack_into("<IIQ", data, start, number, timed.object, timed.address)
    Path("holders.iprof").write_bytes(data)
    report = Report("holders.iprof", "--symbols", "symbols")
    assert {frame["timing"] for frame in report.frames if frame["calls"]} == {"measured"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("name", ["report.json", "hexagon.log", "cortex_m.log"])
def test_as_windows_saves_it(name, encoding):
    unpack(1)
    expected = Report(name, "--symbols", "symbols").frames
    lines = Path(name).read_text().splitlines()
    Path(name.upper()).write_bytes("".join(f"  {line} \r\n" for line in lines).encode(encoding))
    assert Report(name.upper(), "--symbols", "symbols").frames == expected


@pytest.mark.parametrize("name", ["halide.iprof", "report.json"])
def test_input_over_the_limit_is_refused_unread(name):
    unpack(1)
    with open(name, "ab") as file:
        file.truncate(LARGEST_INPUT + 1)
    assert "is over 2 GiB" in refusal("report", name)


@pytest.mark.parametrize("key", ['"signature"', '"time"', '"loop_nest"'])
def test_damaged_details_cost_only_their_tables(key):
    unpack(1)
    Path("report.json").write_text(Path("report.json").read_text().replace(key, '"x"'))
    result = instrument("report", "report.json")
    assert "'halide' are damaged" in result.stdout + result.stderr
    assert "sharpen_album" in result.stdout


def test_figures_that_do_not_fit_their_pipeline():
    report = Report(ROOT / "tests" / "data" / "mismatched.log")
    assert "do not fit its description" in report.warnings
    assert not report.complete


@pytest.mark.parametrize("damage", [b"[18  ]", b'[1,""]'])
def test_a_damaged_pipeline_costs_only_its_own_figures(damage):
    unpack(1)
    data = Path("halide.iprof").read_bytes()
    Path("halide.iprof").write_bytes(data.replace(b"[18,1]", damage))
    report = Report("halide.iprof", "--symbols", "symbols")
    assert "counts are described wrongly" in report.warnings
    assert (report.complete, report.calls["main"]) == (False, 1)

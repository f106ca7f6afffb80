"""What the halide module records. The pipelines are in projects/halide/generators.cpp."""

import os
import re
from collections import Counter

import pytest

from tests.support.halide_counts import (
    GENERATORS,
    ROOT,
    RUNS,
    SCHEDULES,
    H,
    W,
    check_closed_form,
    check_fused,
    check_lines_of_updates,
    check_updates,
    times,
    under,
)
from tests.support.halide_tools import EXAMPLES, SOURCE, Pipeline, check_line, drive, with_halide
from tests.support.hexagon_tools import emulate, report_on
from tests.support.latency_tools import trace_of
from tests.support.tools import ON, Report, instrument, refusal, run

pytestmark = pytest.mark.usefixtures("shared_cache")

EVERY = "+".join(
    [*(f"with_{schedule}" for schedule in SCHEDULES), "updates", "reductions", "lopsided", "fused"]
)


@pytest.fixture
def pipelines(built):
    return built("halide", SOURCE / "pipelines", with_halide(), ON)


@pytest.fixture
def traced(built):
    """No plugin: Halide traces each store, and runs its own profiler."""
    options = ("-DSCHEDULES=root;at;sliding;vectors", "-DOTHERS=updates")
    options += (with_halide(), "-DFEATURES=trace_stores;profile")
    return built("halide-traced", SOURCE / "pipelines", *options)


@pytest.mark.parametrize("runs", [RUNS, 400])  # which is enough for sites to be demoted
def test_counts_equal_the_closed_form(pipelines, out, mode, runs):
    report = drive(out, pipelines, EVERY, W, H, runs, mode=mode)
    for schedule in SCHEDULES:
        check_closed_form(report, schedule, runs)
    timing = Pipeline(report, "with_at").frames["wide.s0.x"]["timing"]
    assert timing == ("sampled" if mode == "adaptive" and runs > RUNS else "measured")
    assert report.complete
    assert report.warnings == ""


def test_updates_tuples_and_predicated_tails(pipelines, out):
    pipeline = check_updates(drive(out, pipelines, "updates", W, H, RUNS))
    assert pipeline.frames["sums.update(0)"]["timing"] == "merged"


def test_vectorised_reductions_undef_predicates_and_the_stack(pipelines, out):
    pipeline = Pipeline(drive(out, pipelines, "reductions", W, H, 1), "reductions")
    assert pipeline.sites["dot.update(0)"]["points"] == 16 * H
    assert pipeline.sites["ones.update(0)"]["points"] == 16 * 4
    computed = pipeline.of_funcs("computed")
    assert (computed["term"], computed["seed"], computed["mask"]) == (16 * H, 16, None)
    row = pipeline.funcs["row"]
    assert (row["allocations"], row["peak_bytes"], row["stack_bytes"]) == (0, 0, 4 * W)
    assert (pipeline["allocations"], pipeline["peak_bytes"]) == (1, 4 * H)  # `dot`


def test_a_specialisation_has_its_own_loops(pipelines, out):
    pipeline = Pipeline(drive(out, pipelines, "with_special", W, H, 1, 1, 1.0), "with_special")
    assert pipeline.counts == {**ROOT, "tall": 1, "tall.s0.y": (1, H), "tall.s0.x.x": (H, 3 * H)}
    assert pipeline.funcs["tall"]["computed"] == W * H


@pytest.mark.parametrize(
    "name", ["with_root", "with_at", "with_sliding", "with_vectors", "updates"]
)
def test_points_and_allocations_equal_halides_own(pipelines, traced, out, name):
    result = run(traced / "driver", name, W, H, RUNS)
    theirs = result.stdout + result.stderr
    pipeline = Pipeline(drive(out, pipelines, name, W, H, RUNS), name)
    stores = {func: int(count) for func, count in re.findall(r"stores (\w+) (\d+)", theirs)}
    # Tracing scalarises a predicated store, and so reports its idle lanes too.
    funcs = [f for f in pipeline["funcs"] if not f["inlined"] and f["name"] != "output"]
    assert funcs
    for func in funcs:
        updates = (
            s for s in pipeline["sites"] if s["kind"] == "stage" and s["func"] == func["name"]
        )
        assert func["computed"] + sum(site["points"] for site in updates) == stores[func["name"]]
    allocations, peak = re.search(
        r"heap allocations: (\d+) +peak heap usage: (\d+)", theirs
    ).groups()
    assert (pipeline["allocations"], pipeline["peak_bytes"]) == (int(allocations), int(peak))


def test_signature_arguments_and_loop_nest(pipelines, out):
    drive(out, pipelines, "with_vectors", W, H, 2, 1, 0.1)
    pipeline = Pipeline(drive(out, pipelines, "with_vectors", 64, 8, 5), "with_vectors")
    assert (
        pipeline["signature"]
        == "with_vectors(input: float32[2D], gain: float32) -> tall: float32[2D]"
    )
    assert pipeline["arguments"] == [
        {"values": {"input": [65, 10], "gain": 0.5, "tall": [64, 8]}, "runs": 5},
        {"values": {"input": [W + 1, H + 2], "gain": 0.1, "tall": [W, H]}, "runs": 2},
    ]
    assert pipeline["loop_nest"][:-1] == [
        "produce tall",
        "  for tall.s0.y",
        "    for tall.s0.x.x",
        "      store wide",
        "        produce wide",
        "          unrolled wide.s0.y (3)",
        "            vectorized wide.s0.x (8)",
    ]
    text = instrument("report", out, "-f", "details").stdout
    assert "input=65x10, gain=0.5, tall=64x8" in text
    assert "vectorized wide.s0.x (8)" in text
    assert "recompute" in instrument("report", out).stdout


def test_each_stage_has_its_line_in_the_generator(pipelines, out):
    report = drive(out, pipelines, "updates+reductions+failing", W, H, 1, 1, 99)
    check_lines_of_updates(Pipeline(report, "updates"))
    check_line(report["updates"], GENERATORS, "output(x, y) = pair")
    check_line(Pipeline(report, "failing").frames["row"], GENERATORS, "row.define_extern(")
    # One statement makes both the pure definition and the update.
    for name in ("dot", "dot.update(0)"):
        check_line(Pipeline(report, "reductions").frames[name], GENERATORS, "dot(y) += term")
    assert report["bins"]["file"] == "generators.cpp"
    for file in ("updates.o", "generator"):
        content = (pipelines / file).read_bytes()
        assert b"/instrument/pipelines/around" in content
        assert os.fsencode(GENERATORS) not in content


def test_a_dsps_funcs_have_their_lines(dsp, tmp_path):
    (tmp_path / "build").symlink_to(dsp)  # a log's build tree is looked for nearby
    report = report_on(emulate(dsp / "camera.elf", 1), tmp_path)
    frame = Pipeline(report, "blur", "hexagon").frames["blur_x"]
    check_line(frame, EXAMPLES / "hexagon" / "generators.cpp", "blur_x(x, y) =")


def test_fused_funcs_have_one_frame_and_share_its_time(pipelines, out):
    report = drive(out, pipelines, "fused", W, H, RUNS)
    check_fused(report)
    drive(out, pipelines, "fused", 1000, 500, 1)  # long enough for each part to have time
    text = instrument("report", out, "-f", "details").stdout
    for name in ("left", "right"):
        assert re.search(rf"(?m) shared +{name}\b", text)
    chosen = Pipeline(Report(out, "--allow", "func:right"), "fused")
    assert list(chosen.funcs) == ["right"]
    assert chosen.sites.keys() >= {"left+right", "right.update(0)"}


def test_a_fused_funcs_own_loop_is_sampled_once_it_is_too_short_to_time(pipelines, out):
    pipeline = Pipeline(drive(out, pipelines, "fused", 4, 400, 1000), "fused")
    for name in ("upper.s0.x", "lower.s0.x", "cheap+costly"):
        assert pipeline.frames[name]["timing"] == "sampled"
    assert pipeline.funcs["costly"]["time"] >= 5 * pipeline.funcs["cheap"]["time"]


def test_stores_are_counted_by_their_width_and_the_pool_by_its_size(pipelines, out):
    report = drive(out, pipelines, "with_vectors+with_parallel+reductions", W, H, 1, threads=3)

    def stored(pipeline, func, stage=0):
        row = Pipeline(report, pipeline).funcs[func]["stages"][stage]
        return row["points"], row["scalar_points"], row["stores"]

    assert stored("with_vectors", "tall") == (24 * H, 0, 3 * H)
    assert stored("with_parallel", "tall") == (W * H, W * H, W * H)
    assert stored("reductions", "dot", 1) == (16 * H, 0, 2 * H)  # two vectors are added up
    assert Pipeline(report, "with_parallel")["pool_threads"] == 3
    assert Pipeline(report, "with_vectors")["pool_threads"] == 0


def test_the_pool_works_under_its_parallel_loop(pipelines, out):
    report = drive(out, pipelines, "lopsided", 400, 200, 4)
    loop = Pipeline(report, "lopsided").sites["output.s0.y"]
    assert loop["parallel"]
    assert len(loop["threads"]) == 2
    assert sum(thread["iterations"] for thread in loop["threads"]) == 800
    node = under(report, "call_pipeline/lopsided/output/output.s0.y")
    assert node["calls"] == 4
    assert node["total"] >= 0.99 * sum(thread["time"] for thread in loop["threads"])
    assert [
        path for path in report.paths if "output" in path and not path.startswith("main/")
    ] == []


def test_a_func_too_small_to_time_gets_its_time_by_sampling(pipelines, out):
    pipeline = Pipeline(drive(out, pipelines, "lopsided", 400, 200, 20, threads=1), "lopsided")
    heavy = pipeline.frames["heavy"]
    assert (heavy["timing"], heavy["clock"], heavy["calls"]) == ("sampled", "cpu", 400 * 200 * 20)
    assert heavy["self"] > 4 * pipeline.frames["output.s0.x"]["self"]


def test_funcs_have_latencies_and_are_in_the_timeline(pipelines, out):
    report = drive(out, pipelines, "lopsided", 400, 200, 4, env={"INSTRUMENT_TIMELINE": 1})
    frames = Pipeline(report, "lopsided").frames
    with_latency = {name for name, frame in frames.items() if "latency" in frame}
    assert "output" in with_latency
    assert with_latency.isdisjoint(["output.s0.y", "heavy"])  # One is parallel, and one is sampled.
    paths = [each.path for each in trace_of(out).slices]
    assert sum(path.endswith("call_pipeline/lopsided/output") for path in paths) == 4


@pytest.mark.parametrize("timeline", [0, 1])
def test_a_branch_of_a_fork_adds_no_call_to_a_latency(pipelines, out, timeline):
    report = drive(out, pipelines, "with_async", W, H, RUNS, env={"INSTRUMENT_TIMELINE": timeline})
    durations = Counter()
    for thread in report.data["threads"]:
        for frame, latency in thread.get("latencies", {}).items():
            durations[report.names[frame]] += sum(calls for _, calls in latency["counts"])
    assert (durations["with_async"], durations["tall"]) == (RUNS, RUNS)


def test_tasks_on_the_launching_thread_have_their_time_and_their_spans(pipelines, out):
    arguments = ("lopsided", 400, 200, 4)
    loop = Pipeline(drive(out / "plain", pipelines, *arguments, threads=1), "lopsided")
    (thread,) = loop.sites["output.s0.y"]["threads"]
    assert thread["iterations"] == 800
    assert thread["time"] >= 0.9 * loop.frames["output"]["metrics"]["cpu"]["total"]

    drive(out / "traced", pipelines, *arguments, threads=1, env={"INSTRUMENT_TIMELINE": 1})
    paths = [each.path for each in trace_of(out / "traced").slices]
    assert sum(path.endswith("/output.s0.y/output.s0.y") for path in paths) == 800


def test_concurrent_callers_of_two_pipelines(pipelines, out):
    report = drive(out, pipelines, "with_parallel+with_async", W, H, 1000, 4)
    check_closed_form(report, "parallel", 4000)
    check_closed_form(report, "async", 4000)
    frames = {frame["id"]: frame for frame in report.frames}
    for node in report.data["tree"]:
        frame = frames[node["frame"]]
        if "within" in frame and frame["kind"] != "pipeline":
            assert frames[report.data["tree"][node["parent"]]["frame"]]["module"] == frame["module"]


def test_an_extern_stage_and_an_error(pipelines, out, mode):
    report = drive(out, pipelines, "failing", W, H, RUNS, 1, 5, mode=mode)
    pipeline = Pipeline(report, "failing")
    assert (pipeline["runs"], pipeline["finished"]) == (RUNS, 0)
    expected = {"output": 1, "output.s0.y": (1, 6), "row": 6, "output.s0.x": (5, 5 * W)}
    assert pipeline.counts == times(expected, RUNS)
    assert (pipeline.funcs["output"]["needed"], pipeline.funcs["output"]["recompute"]) == (
        None,
        None,
    )
    assert pipeline["peak_bytes"] == 4 * W
    assert under(report, "failing/output/output.s0.y/row/fill_row")["calls"] == 6 * RUNS
    assert "failing" not in next(path for path in report.paths if path.endswith("afterwards"))


def test_outputs_are_those_of_a_plain_build(pipelines, built, out):
    plain = built("halide-plain", SOURCE / "pipelines", with_halide())
    for name in EVERY.split("+"):
        expected = run(plain / "driver", name, 67, 33, 2).stdout
        assert drive(out, pipelines, name, 67, 33, 2).output == expected
        off = {"INSTRUMENT_MODE": "off", "INSTRUMENT_OUTPUT": out / "off"}
        assert run(pipelines / "driver", name, 67, 33, 2, env=off).stdout == expected
    assert not (out / "off").exists()


def names(report, *kinds):
    return {(f["module"], f["name"]) for f in report.frames if f["kind"] in kinds}


def test_lists(pipelines, out):
    whole = drive(out, pipelines, "with_root+with_at", W, H, RUNS)
    report = Report(out, "--block", "pipeline:*root")
    assert {module for module, _ in names(report, "pipeline", "func", "loop")} == {"with_at"}
    assert [p["pipeline"] for p in report.data["details"]["halide"]] == ["with_at"]
    assert report["call_pipeline"]["total"] == pytest.approx(whole["call_pipeline"]["total"])

    report = Report(out, "--allow", "pipeline:with_at", "--allow", "func:wide")
    assert {name for _, name in names(report, "func", "loop")} == {"wide", "wide.s0.y", "wide.s0.x"}
    assert under(report, "call_pipeline/with_at/wide")["calls"] == H * RUNS
    assert list(Pipeline(report, "with_at").funcs) == ["wide"]
    assert report.warnings == ""

    assert names(Report(out, "--block", "func:*.s0.*"), "loop") == set()
    assert "'func:nothing' matches nothing" in Report(out, "--block", "func:nothing").warnings


def test_json_reads_back_and_merges(pipelines, out, tmp_path):
    report = drive(out, pipelines, "with_parallel", W, H, RUNS)
    for name in ("a.json", "b.json"):
        instrument("report", out, "-o", tmp_path / name)
    assert Report(tmp_path / "a.json").data["details"] == report.data["details"]
    check_closed_form(Report(tmp_path / "a.json", tmp_path / "b.json"), "parallel", 2 * RUNS)
    assert names(Report(tmp_path / "a.json", "--block", "pipeline:*"), "func") == set()


def test_a_damaged_description_costs_only_the_pipeline(pipelines, out):
    drive(out, pipelines, "with_root", W, H, RUNS)
    (file,) = out.rglob("*.iprof")
    file.write_bytes(file.read_bytes().replace(b'"sites"', b'"sits" '))
    report = Report(out)
    assert not report.complete
    assert "records of the module 'halide' are skipped" in report.warnings
    assert report["call_pipeline"]["calls"] == RUNS


def test_a_bad_threshold():
    env = {"INSTRUMENT_HALIDE_THRESHOLD": "-1"}
    assert "whole number" in refusal("run", "--module", "halide", "--", "true", env=env)

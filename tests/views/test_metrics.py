"""Named metrics in each view of one profile. profiles.with_metrics() has the figures."""

import csv
import io
import json
import re
from pathlib import Path

import pytest

from instrument.profile.join import join_linked
from instrument.profile.merge import merge
from instrument.profile.model import Metric, Profile
from instrument.views import VIEWS, Layout
from tests.support import profiles
from tests.support.export_readers import annotated, pprof_top
from tests.support.page_tools import box, boxes, grid, page_of, page_of_diff, sort_by, text_of
from tests.support.profiles import ALLOCATIONS
from tests.support.tools import ROOT, Report, instrument, refusal, run

SELF = {"fast": 125, "down": 50, "up": 20, "blur": 5}
TOTAL = {"main": 175, "fast": 125, "down": 75, "up": 60, "work": 25, "blur": 5}


@pytest.fixture
def source():
    return profiles.stored(profiles.with_metrics())


def cells(text):
    """Splits each line of a table at its gaps."""
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def shown(*arguments):
    return cells(instrument("report", *arguments).stdout)


def allocations(report, part):
    found = {}
    for frame in report.frames:
        if "allocs" in frame.get("metrics", {}):
            found[frame["name"]] = frame["metrics"]["allocs"][part]
    return found


def without_zeros(figures):
    return {name: value for name, value in figures.items() if value}


def test_json_counts_recursion_once_and_adds_across_units_of_time(source):
    report = Report(source)
    assert allocations(report, "self") == SELF | {"main": 0, "work": 0}
    assert allocations(report, "total") == TOTAL
    assert report["slow"]["metrics"] == {"stalled": {"self": 0.125, "total": 0.125}}
    assert report.paths["main/down/up"]["metrics"] == {"allocs": {"self": 20, "total": 60}}
    assert report.data["metrics"]["allocs"] == {"unit": "count", "help": "Calls of an allocator"}
    assert report.data["schema_version"] == 1

    ranked = Report(source, "--metric", "allocs")
    assert [frame["name"] for frame in ranked.frames[:4]] == list(SELF)
    assert ranked["fast"] == report["fast"]


def test_a_profile_without_metrics_has_no_trace_of_them():
    assert "metrics" not in VIEWS["json"](profiles.known(), Layout())


def test_lists_focus_and_threads(source):
    hidden = Report(source, "--block", "function:up", "--block", "func:blur")
    assert allocations(hidden, "self")["down"] == 75
    assert allocations(Report(source, "--focus", "up"), "total") == {"up": 60, "down": 40}
    worker = Report(source, "--thread", "worker")
    assert list(worker.data["metrics"]) == ["allocs"]
    assert allocations(worker, "total") == {"work": 25, "fast": 25}


def test_a_joined_thread_takes_its_values_under_its_caller():
    host, device = Profile(), Profile()
    caller = profiles.thread_of(host, "app", {("main",): (1, 1.0)})
    (main,) = caller.root.children.values()
    main.links = ("call",)
    profiles.add_values(host, caller, ALLOCATIONS, {"main": 1})
    callee = profiles.thread_of(device, "dsp", {("kernel",): (1, 1.0)})
    callee.link = "call"
    profiles.add_values(device, callee, ALLOCATIONS, {"kernel": 2})
    join_linked([host, device])
    report = Report(profiles.stored(merge([host, device])))
    assert allocations(report, "total") == {"main": 3, "kernel": 2}
    assert report.paths["main"]["links"] == ["call"]


def test_text_views_have_a_column_for_each_metric(source):
    heading, *rows = shown(source, "-f", "table")
    assert heading[5:8] == ["allocs", "alloc_bytes", "stalled"]
    by_name = {row[-1]: row[5:8] for row in rows}
    assert by_name["down"] == ["50", "1.0 KiB", "-"]
    assert by_name["slow"] == ["-", "-", "125 ms"]
    trees = {row[-1]: row[4:7] for row in shown(source, "-f", "tree")}
    assert trees["main"] == ["175", "4.0 KiB", "125 ms"]
    callers = {row[-1]: row[3] for row in shown(source, "--callers", "fast")[4:]}
    assert callers == {"fast": "125", "main": "100", "work": "25"}
    assert "200 allocs, 4.0 KiB alloc_bytes, 125 ms stalled" in shown(source)[0][0]


@pytest.mark.parametrize(("view", "width"), [("table", 90), ("tree", 80)])
def test_a_narrow_terminal_drops_the_last_metrics(view, width):
    text = VIEWS[view](profiles.with_metrics(), Layout(width=width))
    assert max(len(line) for line in text.splitlines()) <= width
    assert "allocs" in text
    assert "stalled" not in text


def test_text_views_rank_by_the_chosen_metric(source):
    heading, *rows = shown(source, "-f", "table", "--metric", "ALLOCS")
    assert heading[0] == "self allocs"
    assert [row[-1] for row in rows] == [*SELF, "main", "work"]
    assert rows[1][:5] == ["50", "25.0%", "75", "37.5%", "10"]
    assert shown(source, "-f", "table", "--metric=allocs", "--sort=total")[1][-1] == "main"

    tree = shown(source, "-f", "tree", "--metric", "alloc_bytes")[1:]
    assert [(row[0], row[-1]) for row in tree] == [
        ("4.0 KiB", "main"),
        ("3.0 KiB", "fast"),
        ("3.0 KiB", "tiny"),
        ("1.0 KiB", "down"),
    ]
    callers = shown(source, "--callers", "fast", "--metric", "allocs")[4:]
    assert [(row[0], row[-1]) for row in callers] == [
        ("125", "fast"),
        ("100", "main"),
        ("25", "work"),
    ]
    overview = instrument("report", source, "--metric", "stalled")
    assert "fast" not in overview.stdout
    assert "--metric=stalled --open, or --callers slow" in overview.stderr


def test_csv_folded_and_the_graph(source):
    text = instrument("report", source, "-f", "csv", "--metric", "allocs").stdout
    first = next(csv.DictReader(io.StringIO(text)))
    assert (first["name"], first["allocs_self"], first["stalled_total"]) == ("fast", "125", "")

    folded = instrument("report", source, "-f", "folded", "--metric", "alloc_bytes")
    assert folded.stdout == "main;fast;tiny 3072\nmain;down 1024\n"
    assert "the figures are alloc_bytes (bytes)" in folded.stderr

    dot = instrument("report", source, "-f", "dot", "--metric", "stalled").stdout
    labels = [
        node["label"] for node in json.loads(run("dot", "-Tjson", input=dot).stdout)["objects"]
    ]
    assert labels == [
        "main\\ntotal 125 ms (100.0%)\\n1 call",
        "slow\\nself 125 ms (100.0%)\\n1 call",
    ]


def test_pprof_has_a_sample_type_for_each(source):
    instrument("report", source, "-o", "out.pb.gz", "--metric", "alloc_bytes")
    own, total = pprof_top("allocs")
    assert (without_zeros(own), total) == (SELF, TOTAL)
    assert pprof_top("stalled", "-unit=ms")[0]["slow"] == 125
    by_default, _ = pprof_top("", "-unit=B")
    assert without_zeros(by_default) == {"tiny": 3072, "down": 1024}


def test_callgrind_has_an_event_for_each(source):
    instrument("report", source, "-o", "callgrind.out.1", "--metric", "allocs")
    assert "events: Allocs Nanoseconds" in Path("callgrind.out.1").read_text()
    for inclusive, expected in (("no", SELF), ("yes", TOTAL | {"[all]": 200})):
        found = {}
        for cost, place in annotated("Allocs", inclusive):
            found[place.split(":")[1].split()[0]] = int(cost)
        assert without_zeros(found) == expected


def test_speedscope_has_profiles_for_each(source):
    instrument("report", source, "-o", "a.speedscope.json", "--metric", "alloc_bytes")
    schema = ROOT / "web/node_modules/speedscope/dist/release/file-format-schema.json"
    run("check-jsonschema", "--schemafile", schema, "a.speedscope.json")
    entries = json.loads(Path("a.speedscope.json").read_text())["profiles"]
    ends = {entry["name"]: (entry["endValue"], entry["unit"]) for entry in entries}
    assert entries[0]["name"] == "all threads, alloc_bytes"
    assert ends["all threads, alloc_bytes"] == (4096, "bytes")
    assert ends["worker 2, allocs"] == (25, "none")
    assert ends["app 1, stalled"] == (125_000_000, "nanoseconds")


def test_the_page_of_a_report_and_of_a_comparison(source):
    with page_of(source, "--metric", "allocs") as page:
        assert {row["name"]: int(row["total"]) for row in grid(page)} == TOTAL
        assert text_of(page, "#name") == "fast"
        assert "alloc_bytes 0 0.0% 3.0 KiB 75.0%" in text_of(page, "#panel")
        assert "slow" not in boxes(page)
        page.locator("#measure").select_option("time")
        sort_by(page, "stalled")
        assert [grid(page)[0][key] for key in ("allocs", "stalled")] == ["-", "125 ms"]
        page.locator("#measure").select_option("alloc_bytes")  # which has no such column
        assert grid(page)[0]["self"] == "3.0 KiB"

    after = profiles.stored(profiles.with_metrics(150), "after.json")
    with page_of_diff(source, after, "--fail-on=allocs:+10%", status=1) as page:
        assert [grid(page)[0][key] for key in ("name", "note")] == ["fast", "FAILS allocs:+10%"]
        assert "allocs before 125 after 175 change +50 / +40.0%" in text_of(page, "#panel")
        page.locator("#measure").select_option("allocs")
        assert [grid(page)[0][key] for key in ("after", "change")] == ["175", "+50 / +40.0%"]
        assert "--grew" in box(page, "fast").get_attribute("style")


def test_a_metric_that_is_not_there_is_refused_with_the_choices(source):
    assert "did you mean 'allocs'" in refusal("report", source, "--metric", "alocs")
    choices = "use one of: allocs, alloc_bytes, stalled"
    assert choices in refusal("report", source, "--metric", "x")
    plain = profiles.stored(profiles.known(), "plain.json")
    assert "has no metrics" in refusal("report", plain, "--metric", "allocs")


def test_inputs_that_disagree_about_a_metric(source):
    plain = profiles.stored(profiles.known(), "plain.json")
    partial = instrument("report", source, plain, "--metric", "allocs")
    assert "only 1 of 2 processes recorded allocs" in partial.stderr
    Path("other.json").write_text(Path(source).read_text().replace('"count"', '"pages"'))
    assert "'count' in one input and 'pages' in another" in refusal("report", source, "other.json")


def test_a_script_may_write_metrics_into_a_flat_table():
    stored = Report(profiles.stored(profiles.known())).data
    del stored["threads"]
    stored["frames"][0]["metrics"] = {"retries": {"self": 12}}
    Path("flat.json").write_text(json.dumps(stored))
    assert shown("flat.json", "-f", "table", "--metric", "retries")[1][0] == "12"


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('"self": 20,', '"self": "20",'),
        ('"self": 20,', '"self": NaN,'),
        ('"self": 20,', ""),
        ('"unit": "count"', '"unit": 1'),
        ('"allocs"', '"calls"'),
        ('"allocs"', '"<b>"'),
    ],
)
def test_damaged_metrics_are_refused(source, good, bad):
    Path(source).write_text(Path(source).read_text().replace(good, bad))
    assert "is damaged" in refusal("report", source)


@pytest.mark.parametrize("name", ["total", "time", "Upper", "a.total", ""])
def test_a_metrics_name_must_be_usable_in_a_gate(name):
    with pytest.raises(ValueError, match="cannot name a metric"):
        Metric(name, "count")

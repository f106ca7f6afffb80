"""instrument.load() and instrument.compare(), against the JSON that the commands write."""

import dataclasses
import json
import sys
from pathlib import Path

import pytest

import instrument
from tests.support import profiles, tools
from tests.support.tools import ON, Report, build, configure, run, write_project

# The JSON leaves these out where they are empty.
OPTIONAL_KEYS = (
    "within",
    "parallel",
    "uncertain",
    "inlined",
    "metrics",
    "links",
    "is_inlined",
    "lines",
    "built_at",
    "latency",
    "slowest_calls",
    "waits",
    "contention",
    "holds",
    "callers",
)


def as_json(rows):
    entries = json.loads(json.dumps([dataclasses.asdict(row) for row in rows]))
    for entry in entries:
        for key in OPTIONAL_KEYS:
            if key in entry and not entry[key]:
                del entry[key]
    return entries


def check_is_the_report(loaded, *paths):
    expected = Report(*paths).data
    assert expected["frames"]
    assert as_json(loaded.frames) == expected["frames"]
    assert as_json(loaded.tree) == expected["tree"]
    assert loaded.complete == expected["complete"]
    assert list(loaded.warnings) == expected["warnings"]
    assert list(loaded.labels) == expected["labels"]


def test_load_gives_the_rows_of_the_json():
    first = profiles.stored(profiles.with_metrics(), "first.json")
    second = profiles.stored(profiles.hostile(), "second.json")
    loaded = instrument.load(first, Path(second))
    check_is_the_report(loaded, first, second)
    (down,) = (frame for frame in loaded.frames if frame.name == "down")
    assert (down.calls, down.self, down.metrics["allocs"].total) == (10, 0.01, 75)
    assert loaded.metrics["alloc_bytes"].unit == "bytes"
    with pytest.raises(dataclasses.FrozenInstanceError):
        down.calls = 0


def test_load_reads_a_modules_frames():
    profiles.unpack(1)
    loaded = instrument.load("hexagon.log")
    check_is_the_report(loaded, "hexagon.log")
    assert any(frame.parallel and frame.within for frame in loaded.frames)


def test_a_build_tree_or_no_path_is_the_latest_run(tmp_path, tree, monkeypatch):
    configure(write_project(tmp_path / "source"), tree, ON)
    build(tree)
    for label in ("earlier", "latest"):
        tools.instrument("run", "--label", label, "--", tree / "app")
    loaded = instrument.load(tree)
    check_is_the_report(loaded, tree)
    assert loaded.labels == ("latest",)
    assert [frame.calls for frame in loaded.frames if frame.name == "work"] == [3]
    monkeypatch.chdir(tree)
    assert instrument.load().frames == loaded.frames


def test_compare_gives_the_rows_of_the_json_for_paths_and_for_reports():
    Path("before").mkdir()
    for allocations in (100, 102, 110):
        profiles.stored(profiles.with_metrics(allocations), f"before/{allocations}.json")
    after = profiles.stored(profiles.with_metrics(200))
    command = ("diff", "before", after, "--fail-on=allocs:+10%", "-f", "json")
    expected = json.loads(tools.instrument(*command, status=1).stdout)

    loaded = instrument.load("before")
    for before in (Path("before"), loaded, loaded):  # twice, since it must not change a report
        result = instrument.compare(before, after, fail_on=["allocs:+10%"])
        assert as_json(result.frames) == expected["frames"]
        assert as_json(result.jobs) == expected["jobs"]
        assert (result.passes, list(result.gates)) == (False, expected["gates"])
    fast = result.frames[0]
    assert (fast.name, fast.fails) == ("fast", ("allocs:+10%",))
    assert fast.metrics["allocs"].self.before_range == (125, 135)
    assert instrument.compare("before", after).passes


def test_compare_tells_of_missing_jobs():
    one_label = profiles.known()
    two_labels = profiles.known()
    two_labels.threads[1].job = two_labels.threads[1].job._replace(label="extra")
    sides = profiles.stored(two_labels, "a.json"), profiles.stored(one_label, "b.json")
    result = instrument.compare(*sides, fail_on="calls:+100%")
    assert as_json(result.missing) == [{"label": "extra", "test": "", "side": "after"}]
    assert "the job 'extra' is missing after" in result.failures[0]


def test_mistakes_raise_instrument_error():
    Path("text").write_text("no profile")
    good = profiles.stored(profiles.known())
    for path, message in (("gone", "gone"), ("text", "is not a profile"), ("x" * 300, "xxx")):
        with pytest.raises(instrument.InstrumentError, match=message):
            instrument.load(path)
        with pytest.raises(instrument.InstrumentError, match=message):
            instrument.compare(good, path)
    with pytest.raises(instrument.InstrumentError, match="did you mean 'calls'"):
        instrument.compare(good, good, fail_on=["cals:+1%"])


def test_importing_the_package_imports_nothing_but_its_version():
    script = (
        "import sys; known = set(sys.modules); import instrument;"
        "print(*sorted(set(sys.modules) - known));"
        "from instrument import load; print(load.__module__, 'click' in sys.modules)"
    )
    assert run(sys.executable, "-c", script).stdout.splitlines() == [
        "instrument instrument.base instrument.base.version",
        "instrument.api False",
    ]
    assert {"load", "compare", "InstrumentError"} <= set(dir(instrument))
    assert not hasattr(instrument, "lode")

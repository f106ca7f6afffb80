"""Named metrics in `instrument diff` and in its gates."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from instrument.profile.model import WAITING, Frame, Job, Profile
from instrument.readers.load import load
from tests.support import profiles
from tests.support.profiles import ALLOCATIONS, BYTES, STALLED
from tests.support.tools import instrument, refusal

GATE = "--fail-on=allocs:+10%"


def store(path, values, metric=ALLOCATIONS, label=""):
    """Stores a run in which `main` calls `f` and `g`. With None, it did not record the metric."""
    profile = Profile()
    paths = {("main",): (1, 1.0), ("main", "f"): (1, 1.0), ("main", "g"): (1, 1.0)}
    thread = profiles.thread_of(profile, "app", {**paths, ("main", WAITING): (None, 1.0)})
    thread.job = Job(label)
    if values is not None:
        by_path = {f"main/{name}": value for name, value in values.items()}
        profiles.add_values(profile, thread, metric, by_path)
    Path(path).parent.mkdir(exist_ok=True)
    return profiles.stored(profile, path)


def diff(*arguments, status=0):
    return json.loads(instrument("diff", *arguments, "-f", "json", status=status).stdout)


def failing(*arguments):
    frames = diff(*arguments, status=1)["frames"]
    return {frame["name"] for frame in frames if frame["fails"]}


def row(result, name):
    (found,) = (frame for frame in result["frames"] if frame["name"] == name)
    return found


def test_a_gate_is_on_self_values_unless_it_says_total():
    sides = store("a.json", {"f": 100, "g": 100}), store("b.json", {"f": 130, "g": 110})
    assert failing(*sides, GATE) == {"f"}
    assert failing(*sides, "--fail-on=allocs.total:+10%") == {"f", "main"}
    assert failing(*sides, "--fail-on=allocs:+9") == {"f", "g"}
    diff(*sides, "--fail-on=allocs:+30%")
    diff(*sides, GATE, "--accept=f")
    diff(*sides, GATE, "--min-share=60")


@pytest.mark.parametrize(
    ("metric", "after", "broken", "kept", "wrong"),
    [(BYTES, 3073, "2KiB", "3 kib", "1ms"), (STALLED, 1.25, "200ms", "0.3s", "1MiB")],
)
def test_limits_in_the_metrics_unit(metric, after, broken, kept, wrong):
    sides = store("a.json", {"f": 1}, metric), store("b.json", {"f": after}, metric)
    assert failing(*sides, f"--fail-on={metric.name}:+{broken}") == {"f"}
    diff(*sides, f"--fail-on={metric.name}:+{kept}")
    assert "drop the" in refusal("diff", *sides, f"--fail-on={metric.name}:+{wrong}")


def test_a_first_value_fails_and_none_at_all_passes():
    nothing = store("nothing.json", {})
    assert failing(nothing, store("leak.json", {"g": 1}), GATE) == {"g"}
    assert diff(nothing, nothing, GATE)["passes"]
    assert diff("leak.json", nothing, GATE)["passes"]


def test_a_metric_of_waiting_can_fail():
    before = store("a.json", {"[waiting]": 1.0}, STALLED)
    after = store("b.json", {"[waiting]": 2.0}, STALLED)
    assert failing(before, after, "--fail-on=stalled:+10%") == {"[waiting]"}


def test_a_side_that_did_not_record_the_metric_fails_the_gate():
    recorded, plain = store("recorded.json", {"f": 1}), store("plain.json", None)
    for sides, lacking in (((plain, recorded), "before"), ((recorded, plain), "after")):
        result = diff(*sides, GATE, status=1)
        (failure,) = result["failures"]
        assert f"allocs (count) was not recorded {lacking};" in failure
        assert "metrics" not in row(result, "f")
        diff(*sides)
        assert "not recorded on both sides" in refusal("diff", *sides, "--sort=allocs")
    Path("pages.json").write_text(Path(recorded).read_text().replace('"count"', '"pages"'))
    assert "not recorded before" in diff("pages.json", recorded, GATE, status=1)["failures"][0]
    assert "unknown figure 'allocs'" in refusal("diff", plain, plain, GATE)
    assert "did you mean 'allocs'" in refusal("diff", plain, recorded, "--fail-on=alocs:1%")
    assert "did you mean 'allocs'" in refusal("diff", recorded, recorded, "--sort=alocs")


def test_each_job_needs_the_metric():
    for side in ("before", "after"):
        store(f"{side}/gcc.json", {"f": 1}, label="gcc")
        store(f"{side}/board.json", None, label="board")
    store("before/clang.json", {"f": 1}, label="clang")
    store("after/clang.json", None, label="clang")
    result = diff("before", "after", GATE, status=1)
    (failure,) = result["failures"]
    (warning,) = result["warnings"]
    assert "in 'clang'" in failure
    assert "in 'board'" in warning
    diff("before", "after", GATE, "--accept=label:clang")


def test_a_repeat_without_the_metric_is_no_zero():
    for number, values in enumerate([{"f": 100}, {"f": 104}, None]):
        store(f"runs/{number}.json", values)
    one = store("one.json", {"f": 112})
    figures = row(diff("runs", one, GATE), "f")["metrics"]["allocs"]["self"]
    assert (figures["before"], figures["before_range"]) == (102, [100, 104])


def test_the_mean_of_folded_runs_leaves_out_those_without_the_metric():
    for number in range(210):
        store(f"runs/{number:03}.json", {"f": 8} if number % 2 else None)
    profiles.stored(load([Path("runs")]), "all.json")
    figures = row(diff("all.json", "runs/001.json", GATE), "f")["metrics"]["allocs"]["self"]
    assert figures["before"] == pytest.approx(8)


def test_values_that_inlining_moved_fail_no_gate():
    helper = Frame("helper", "function", file="x.c")
    before, after = Profile(), Profile()
    thread = profiles.thread_of(before, "app", {(Frame("main", "function"), helper): (1, 1.0)})
    profiles.add_values(before, thread, ALLOCATIONS, {"main": 10, "main/helper": 90})
    main = Frame("main", "function", inlined=("helper@x.c",))
    thread = profiles.thread_of(after, "app", {(main,): (1, 1.0)})
    profiles.add_values(after, thread, ALLOCATIONS, {"main": 100})
    diff(profiles.stored(before, "a.json"), profiles.stored(after, "b.json"), GATE)
    profiles.add_values(after, thread, ALLOCATIONS, {"main": 11})
    assert failing("a.json", profiles.stored(after, "b.json"), GATE) == {"main"}


def test_a_function_that_is_no_longer_inlined_is_judged_together_with_its_callers():
    def stored(path, paths, values):
        profile = Profile()
        thread = profiles.thread_of(profile, "app", dict.fromkeys(paths, (1, 1.0)))
        profiles.add_values(profile, thread, ALLOCATIONS, values)
        return profiles.stored(profile, path)

    host = Frame("host", "function", file="x.c", inlined=("helper@x.c",))
    before = stored("a.json", [(host,), ("other",)], {"host": 110, "other": 500})
    paths = [(replace(host, inlined=()), Frame("helper", "function", file="x.c")), ("other",)]
    diff(before, stored("b.json", paths, {"host": 10, "host/helper": 111, "other": 500}), GATE)
    after = stored("c.json", paths, {"host": 22, "host/helper": 100})
    assert failing(before, after, GATE) == {"helper"}
    said = instrument("diff", before, after, GATE, status=1).stderr
    assert "between it and host, so the cause may be in any: together they have allocs +12" in said


@pytest.mark.parametrize(("each", "status"), [(100, 0), (110, 0), (111, 1)])
@pytest.mark.parametrize("is_left_for_others", [False, True])
def test_two_hosts_do_not_both_take_over_all_that_a_function_had(each, status, is_left_for_others):
    helper = Frame("helper", "function", file="x.c")
    hosts = [Frame(name, "function", file="x.c") for name in "ab"]
    others = {("other", helper): (1, 1.0)} if is_left_for_others else {}
    before, after = Profile(), Profile()
    thread = profiles.thread_of(
        before, "app", {(host, helper): (1, 1.0) for host in hosts} | others
    )
    profiles.add_values(before, thread, ALLOCATIONS, {"a/helper": 100, "b/helper": 100})
    paths = {(replace(host, inlined=("helper@x.c",)),): (1, 1.0) for host in hosts}
    thread = profiles.thread_of(after, "app", paths | others)
    profiles.add_values(after, thread, ALLOCATIONS, {"a": each, "b": each})
    diff(profiles.stored(before, "a.json"), profiles.stored(after, "b.json"), GATE, status=status)


@pytest.mark.parametrize(("seconds", "status"), [(10.0, 0), (40.0, 1)])
def test_the_same_holds_for_time(seconds, status):
    host = Frame("host", "function", file="x.c", inlined=("helper@x.c",))
    others = {(f"other{number}",): (1, 5.0) for number in range(8)}
    before, after = Profile(), Profile()
    profiles.thread_of(before, "app", {(host,): (1, 11.0), **others})
    host, helper = replace(host, inlined=()), Frame("helper", "function", file="x.c")
    profiles.thread_of(after, "app", {(host,): (1, 1.0), (host, helper): (1, seconds), **others})
    sides = profiles.stored(before, "a.json"), profiles.stored(after, "b.json")
    assert row(diff(*sides, "--fail-on=self:+10%", status=status), "helper")["inlining"]


def test_a_failed_gate_chooses_the_figure_of_the_table():
    sides = store("a.json", {"f": 100}), store("b.json", {"f": 200})
    table = instrument("diff", *sides, GATE, status=1).stdout
    assert "allocs before" in table
    assert "+100 / +100.0%" in table
    assert "allocs before" not in instrument("diff", *sides, GATE, "--sort=self", status=1).stdout


def test_a_size_in_another_unit_is_told_the_right_ones():
    sides = store("a.json", {"f": 1}, BYTES), store("b.json", {"f": 1}, BYTES)
    assert "B, KiB, MiB or GiB" in refusal("diff", *sides, "--fail-on=alloc_bytes:+1MB")


def test_every_format():
    sides = store("a.json", {"f": 2048, "g": 10}, BYTES), store("b.json", {"f": 3072}, BYTES)
    options = ("--fail-on=alloc_bytes:+10%", "--sort=alloc_bytes")
    files = ("-oo.json", "-oo.csv", "-oo.md", "-oo.xml", "-oo.table")
    instrument("diff", *sides, *options, *files, status=1)

    lines = Path("o.table").read_text().splitlines()
    assert lines[2] == "whole, alloc_bytes: 2.0 KiB to 3.0 KiB (+49.3%)"
    assert lines[4].startswith("alloc_bytes before")
    assert " ".join(lines[5].split()).startswith("2.0 KiB 3.0 KiB +1.0 KiB / +50.0% +49.8%")
    assert [line.split()[-1] for line in lines[5:]] == ["f", "g", "noise"]
    assert "| f | 2.0 KiB | 3.0 KiB | +1.0 KiB / +50.0% |" in Path("o.md").read_text()
    (failure,) = ElementTree.parse("o.xml").findall(".//failure")
    assert failure.get("message") == "f breaks alloc_bytes:+10%: alloc_bytes +1.0 KiB / +50.0%"

    result = json.loads(Path("o.json").read_text())
    assert result["metrics"]["alloc_bytes"]["unit"] == "bytes"
    assert row(result, "main")["metrics"]["alloc_bytes"]["total"]["change"] == 1014
    assert "metrics" not in row(result, "[waiting]")
    rows = {each["name"]: each for each in csv.DictReader(io.StringIO(Path("o.csv").read_text()))}
    assert rows["g"]["alloc_bytes_self_change"] == "-10"
    assert rows["[waiting]"]["alloc_bytes_total_after"] == ""

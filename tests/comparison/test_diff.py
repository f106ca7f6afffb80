"""`instrument diff`, its gates, and the labels that it pairs by."""

import csv
import io
import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest

from instrument.profile.model import WAITING, Frame, Job, Node, Profile, Thread
from instrument.readers.load import load
from instrument.views import VIEWS, Layout
from tests.support import profiles
from tests.support.tools import (
    CMAKES,
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    instrument,
    refusal,
    run,
    write_project,
)

GATE = ("--fail-on", "calls:+0%")


@pytest.fixture
def gate_build(built):
    def make(name="gcc", flag=""):
        options = (ON, *compiler_options(name), f"-DCMAKE_C_FLAGS=-O2 {flag}")
        return built(f"gate-{name}{flag}", PROJECTS / "gate", *options)

    return make


def record(folder, tree, label=""):
    env = {"INSTRUMENT_OUTPUT": folder, "INSTRUMENT_LABEL": label}
    run(tree / "app", 100_000, env=env)


def diff(*arguments, status=0):
    return json.loads(instrument("diff", *arguments, "-f", "json", status=status).stdout)


def row(result, name):
    (found,) = (frame for frame in result["frames"] if frame["name"] == name)
    return found


def store(path, times, label="", unit="s", calls=1, **facts):
    """A profile of one run, in which the first name calls the others."""
    thread = Thread("main", job=Job(label))
    profile, top = Profile(threads=[thread]), None
    for name, time in times.items():
        frame = profile.add_frame(Frame(name, "function", unit=unit, **facts))
        node = (top or thread.root).child(frame)
        node.add(Node(calls=calls, self_time=time))
        top, thread.calls[frame] = top or node, calls
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(VIEWS["json"](profile, Layout()))


def test_twenty_reruns_raise_no_alarm_and_one_added_call_does(gate_build, compiler):
    record("base", gate_build(compiler))
    instrument("report", "base", "-o", "base.json")
    for _ in range(20):
        record("again", gate_build(compiler))
    calls = row(diff("base.json", "again", *GATE), "step")["calls"]
    assert calls["before_range"] == calls["after_range"] == [100_000, 100_000]

    record("head", gate_build(compiler, "-DADDED_CALL"))
    result = instrument("diff", "base.json", "head", *GATE, status=1)
    assert "audit breaks calls:+0%: calls +100,000" in result.stderr
    assert "FAILS calls:+0%, new" in next(x for x in result.stdout.splitlines() if "audit" in x)
    assert row(diff("head", "base.json", *GATE), "audit")["status"] == "vanished"

    diff("base.json", "head", *GATE, "--min-calls", 100_001)
    Path("accepted").write_text("# on purpose\r\n aud* \r\nother\r\n", "utf-16")
    result = diff("base.json", "head", *GATE, "--accept-file", "accepted")
    assert row(result, "audit")["accepted"]
    unused = [warning for warning in result["warnings"] if "--accept" in warning]
    assert unused == ["--accept 'other' accepts nothing"]


@pytest.mark.slow
def test_a_function_that_is_no_longer_inlined_is_labelled(gate_build, compiler):
    record("base", gate_build(compiler))
    instrument("report", "base", "-o", "base.json")
    record("head", gate_build(compiler, "-DOUT_OF_LINE"))
    scale = row(diff("base.json", "head", *GATE), "scale")
    assert (scale["status"], scale["inlining"], scale["calls"]["after"]) == ("new", True, 100_000)
    assert row(diff("head", "base"), "scale")["inlining"]


@pytest.mark.slow
def test_jobs_are_paired_and_a_missing_one_fails(gate_build):
    for name in ("gcc", "clang"):
        record("base", gate_build(name), name)
    record("head", gate_build("gcc"), "gcc")
    result = diff("base", "head", *GATE, status=1)
    assert result["missing"] == [{"label": "clang", "test": "", "side": "after"}]
    assert row(result, "step")["calls"]["before"] == 100_000
    diff("base", "head")
    diff("base", "head", *GATE, "--accept", "label:clang")
    diff("head", "base", *GATE, status=1)
    assert Report("base", "--label", "cl*")["step"]["calls"] == 100_000


def test_no_data_fails_a_gate():
    store("a.json", {"f": 1})
    Path("empty").mkdir()
    assert "no profile in empty" in diff("a.json", "empty", *GATE, status=1)["failures"][0]
    assert "no profile in empty" in refusal("diff", "a.json", "empty")
    assert "no data" in diff("a.json", "a.json", "--fail-on=packets:+1%", status=1)["failures"][0]
    assert "did you mean 'calls'" in refusal("diff", "a.json", "a.json", "--fail-on=cals:+1%")
    assert "like calls:+5%" in refusal("diff", "a.json", "a.json", "--fail-on=calls:-1%")


def test_one_row_for_each_label():
    for label, before, after in (("mobilenet", 3.21, 1.61), ("resnet", 1, 1.5)):
        store(f"before/{label}.json", {"lower": 59.3 - before, "Fuse": before}, label)
        store(f"after/{label}.json", {"lower": 50, "Fuse": after}, label)
    lines = instrument("diff", "before", "after", "--frame", "Fuse").stdout.splitlines()
    first, second = (line for line in lines if line.endswith("Fuse"))
    assert first.split()[:9] == ["3.21", "s", "1.61", "s", "-1.60", "s", "/", "-49.8%", "-2.7%"]
    assert ("mobilenet" in first, "resnet" in second) == (True, True)
    assert "did you mean 'Fuse'" in refusal("diff", "before", "after", "--frame", "fuze")


def test_frames_match_across_clones_versions_and_moves():
    store("a.json", {"f.isra.0": 1, "g.part.0": 2, "g": 1}, module="liba.so.1.2", file="/a/x.c")
    store(
        "b.json", {"f.constprop.3": 1, "g.part.7": 2, "g": 1}, module="liba.so.1.3", file="/b/x.c"
    )
    frames = diff("a.json", "b.json", *GATE, "--min-calls=0")["frames"]
    assert {f["name"]: (f["status"], f["calls"]["after"]) for f in frames} == dict.fromkeys(
        ("f", "g", "g.part"), ("kept", 1)
    )


def test_noise_does_not_fail_a_gate_on_time_and_a_slowdown_does():
    noise = random.Random(1)
    for side, factor in (("base", 1), ("same", 1), ("slow", 2.5)):
        for repeat in range(5):
            times = {f"f{n}": noise.uniform(0.7, 1.3) for n in range(40)}
            store(
                f"{side}/{repeat}.json", times | {"f7": factor * times["f7"], "tiny": factor / 99}
            )
    same = instrument("diff", "base", "same", "--fail-on", "self:+10%").stdout
    assert same.startswith("No measurable change")
    result = diff("base", "slow", "--fail-on", "self:+10%", status=1)
    assert [frame["name"] for frame in result["frames"] if frame["fails"]] == ["f7"]
    diff("base/0.json", "same/0.json", "--fail-on", "self:+10%")


def test_packets_and_a_flat_table_from_a_script():
    store("a.json", {"blur": 1000}, unit="packets")
    stored = json.loads(Path("a.json").read_text())
    stored["frames"][0]["self"] = 1011
    Path("b.json").write_text(json.dumps({k: stored[k] for k in stored if k != "threads"}))
    diff("a.json", "b.json", "--fail-on", "packets:+2%")
    assert (
        "+11 packets"
        in instrument("diff", "a.json", "b.json", "--fail-on=packets:1%", status=1).stderr
    )


def test_names_stay_text():
    name, label = '=a|b <img src=x> `c` [d](e) @f \x1b "g"', "*<i>*"
    store("a.json", {"main": 1}, label)
    store("b.json", {"main": 1, name: 1}, label, calls=2000)
    instrument("diff", "a.json", "b.json", *GATE, "-oo.md", "-oo.xml", "-oo.csv", status=1)
    rows = [line for line in Path("o.md").read_text().splitlines() if line.startswith("|")]
    assert len({line.count("|") for line in rows}) == 1
    assert not set("<`[@*\x1b").intersection("".join(rows))
    cases = ElementTree.parse("o.xml").findall(".//testcase[failure]")
    assert (label, name.replace("\x1b", "\\x1b")) in [
        (c.get("classname"), c.get("name")) for c in cases
    ]
    assert f"'{name}" in [r["name"] for r in csv.DictReader(io.StringIO(Path("o.csv").read_text()))]


def test_markdown_keeps_a_cpp_name_readable():
    name = "ns::push_back<int>(char const*)"
    store("a.json", {"main": 1, name: 1})
    store("b.json", {"main": 1, name: 2})
    assert f"| `{name}` |" in instrument("diff", "a.json", "b.json", "-f", "markdown").stdout


@pytest.mark.parametrize("version", CMAKES)
def test_each_ctest_is_kept_apart(gate_build, version, out):
    ctest = CMAKES[version].with_name("ctest")
    for name in ("base", "head"):
        run(ctest, "-j2", cwd=gate_build(), env={"INSTRUMENT_OUTPUT": out / name})
    assert Report(out / "base")["step"]["calls"] == 53_000
    assert Report(out / "base", "--test", "short")["step"]["calls"] == 3000
    instrument("report", out / "base", "-o", "base.json")
    assert Report("base.json", "--test", "long | <b>")["step"]["calls"] == 50_000
    assert "did you mean 'short'" in refusal("report", "base.json", "--test", "shrot")
    assert [job["test"] for job in diff("base.json", out / "head", *GATE)["jobs"]] == [
        "long | <b>",
        "short",
    ]


def test_very_many_inputs_are_folded_and_still_compare():
    store("one.json", {"f": 1}, "gcc", calls=5)
    Path("many").mkdir()
    text = Path("one.json").read_text()
    for number in range(300):
        Path(f"many/{number}.json").write_text(text)
    profiles.stored(load([Path("many")]), "all.json")
    merged = Report("all.json")
    assert (merged["f"]["calls"], len(merged.data["threads"])) == (1500, 201)
    assert row(diff("one.json", "all.json"), "f")["calls"]["after"] == pytest.approx(5)


@pytest.mark.slow
def test_a_named_folder_keeps_its_names_through_a_rebuild(tmp_path, tree):
    source = write_project(tmp_path / "source")
    configure(source, tree, ON)
    for side in ("before", "after"):
        build(tree)
        instrument("run", "-o", side, "--", tree / "app")
        text = (source / "main.c").read_text()
        (source / "main.c").write_text(text.replace("return 0", "work(); return 0"))
    frames = json.loads(instrument("diff", "before", "after", "-f", "json").stdout)["frames"]
    (work,) = (frame["calls"] for frame in frames if frame["name"] == "work")
    assert (work["before"], work["after"]) == (3, 4)
    instrument("clean", "before")
    assert list(Path("before").iterdir()) == []


def test_limits_in_time_a_crash_and_a_longer_wait():
    profiles.stored(profiles.known(0.2), "before.json")
    after = profiles.known(0.3)
    profiles.stored(after, "after.json")
    instrument("diff", "before.json", "after.json", "--fail-on=self:+90ms", status=1)
    instrument("diff", "before.json", "after.json", "--fail-on=self:+110 ms")

    after.complete = False
    profiles.thread_of(after, "app", {("main", WAITING): (None, 5.0)})
    command = ("diff", "before.json", profiles.stored(after), "--fail-on=time:+110ms")
    assert "only the profile after is incomplete" in instrument(*command, status=1).stderr
    assert "[waiting] grew past" in instrument(*command, "--accept=incomplete").stderr


def test_sides_in_different_modes_get_a_warning(calls, tmp_path):
    for mode in ("adaptive", "exact", "callers"):
        run(calls, "few", env={"INSTRUMENT_OUTPUT": tmp_path / mode, "INSTRUMENT_MODE": mode})
    instrument("report", "exact", "-o", "exact.json")
    for after, mode in (("exact.json", "exact"), ("callers", "callers")):
        said = instrument("diff", "adaptive", after, *GATE).stderr
        assert f"different modes (adaptive before, {mode} after)" in said
    lines = instrument("diff", "adaptive", "exact", "--fail-on", "cpu:+9000%", status=1).stdout
    assert lines.startswith("No verdict on time: ")
    found = instrument(
        "diff", "adaptive", "exact", "-f", "json", "--fail-on", "total:+9000%", status=1
    )
    assert json.loads(found.stdout)["verdicts"] == []
    assert "the gate total:+9000% cannot be checked" in json.loads(found.stdout)["failures"][0]
    instrument("diff", "adaptive", "exact", "-o", "diff.html")
    assert "No verdict" not in instrument("diff", "exact", "exact.json").stdout
    assert "different modes" not in instrument("diff", "exact", "exact.json").stderr


def test_times_of_different_modes_are_neither_judged_nor_added_silently(calls, tmp_path):
    for mode in ("adaptive", "exact"):
        run(
            calls,
            "many",
            1_000_000,
            env={"INSTRUMENT_OUTPUT": tmp_path / mode, "INSTRUMENT_MODE": mode},
        )
    table = instrument("diff", "adaptive", "exact", "--top", 0).stdout
    assert table.startswith("No verdict on time: ")
    assert "branch" not in table  # It has the same calls, and many times the time.

    warning = "these times add up runs in different modes (adaptive and exact)"
    assert warning in instrument("report", "adaptive", "exact", "-f", "overview").stderr
    assert "different modes" not in instrument("report", "exact", "-f", "overview").stderr

"""The text, CSV and JSON views."""

import csv
import gzip
import io
import json
import os
import shutil

import pytest

from instrument.profile.model import Frame, Node, Profile, Thread
from instrument.views import VIEWS, Layout
from tests.support.tools import (
    Report,
    instrument,
    profile,
)


def test_text_views(calls, out):
    profile(out, calls, "few")
    table = instrument("report", out, "--format", "table").stdout
    (row,) = (line.split() for line in table.splitlines() if " leaf " in line)
    assert row[-4:] == ["8", "measured", "leaf", "calls.c:6"]

    tree = instrument("report", out, "--format", "tree").stdout.splitlines()
    column = tree[0].index("call tree")
    branches = [line[column:].rpartition("  ")[0] for line in tree[1:]]
    assert branches[0] == "main"
    assert {"  branch", "    leaf", "  leaf", "  in_header"} <= set(branches)

    overview = instrument("report", out).stdout
    assert overview.startswith("calls: ")
    assert "12 calls" in overview
    assert tree[0] in overview
    assert table.splitlines()[0] in overview
    assert "more frames" in instrument("report", out, "-f", "table", "--top", 1).stdout


def test_csv_has_the_frames_of_json(calls, out, tmp_path):
    report = profile(out, calls, "sort")
    instrument("report", out, "-o", tmp_path / "new" / "report.csv")
    rows = list(csv.DictReader((tmp_path / "new" / "report.csv").open(newline="")))
    expected = []
    for frame in report.frames:
        cells = dict(frame)
        for name, amounts in frame.get("metrics", {}).items():
            cells |= {f"{name}_{part}": value for part, value in amounts.items()}
        expected.append({key: "" if cells.get(key) is None else str(cells[key]) for key in rows[0]})
    assert rows == expected
    assert any(row["cpu_self"] for row in rows)


def test_times_add_up(calls, out):
    report = profile(out, calls, "sort")
    nodes = report.data["tree"]
    for index, node in enumerate(nodes):
        children = sum(child["total"] for child in nodes if child["parent"] == index)
        assert node["total"] == pytest.approx(node["self"] + children)
    whole = sum(node["total"] for node in nodes if node["parent"] is None)
    assert sum(frame["self"] for frame in report.frames) == pytest.approx(whole)
    assert all(
        frame["self"] <= frame["total"] * (1 + 1e-9) <= whole * 1.001 for frame in report.frames
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_reads_back_without_the_binary(calls, out, tmp_path, encoding):
    copy = shutil.copy(calls, tmp_path)
    report = profile(out, copy, "fickle", 3)
    os.remove(copy)
    text = json.dumps(report.data, indent=2, sort_keys=True).replace("\n", "\r\n")
    (tmp_path / "saved").write_text(text, encoding)
    assert Report("saved").data == report.data
    shutil.copy("saved", "again")
    assert Report("saved", "again", "saved")["fickle"]["calls"] == 2_000_002


def profile_of(*frames):
    """The frames as one chain of calls, each with one unit of self time."""
    result = Profile(threads=[Thread("main")])
    node = result.threads[0].root
    for frame in frames:
        node = node.child(result.add_frame(frame))
        node.add(Node(calls=1, self_time=1.0))
    return result


def test_names_stay_text():
    name = '=cmd("x")\x1b[2J,\n'
    hostile = profile_of(Frame(name, "function"))
    for view in ("overview", "table", "tree"):
        assert '=cmd("x")\\x1b[2J,\\n' in VIEWS[view](hostile, Layout())
    (row,) = csv.DictReader(io.StringIO(VIEWS["csv"](hostile, Layout()), newline=""))
    assert row["name"] == f"'{name}"


def test_unlike_units_are_never_added():
    mixed = profile_of(Frame("host", "function"), Frame("dsp", "func", unit="cycles"))
    frames = json.loads(VIEWS["json"](mixed, Layout()))["frames"]
    assert [frame["total"] for frame in frames] == [1.0, 1.0]


def test_every_view_takes_a_very_deep_tree():
    deep = profile_of(*(Frame(f"f{depth}", "function") for depth in range(3000)))
    of_other_data = {"details", "waits", "heap", "latency", "perfetto"}
    for name in VIEWS.keys() - of_other_data - {"svg", "png", "html"}:  # html: see test_page.py
        data = VIEWS[name](deep, Layout(top=0))
        assert "f2999" in (gzip.decompress(data).decode("latin-1") if name == "pprof" else data)

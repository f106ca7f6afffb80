"""Each export, in its real reader, against our own table."""

import html
import json
import re
from collections import Counter

import pytest

from instrument.base.formatting import printable
from tests.support import profiles
from tests.support.browser import browser
from tests.support.export_readers import annotated, pprof_top
from tests.support.tools import ROOT, Report, instrument, profile, refusal, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SPEEDSCOPE = ROOT / "web/node_modules/speedscope/dist/release"


@pytest.fixture(params=["known", "hostile", "recorded"])
def source(request, out):
    if request.param == "recorded":
        profile(out, request.getfixturevalue("calls"), "sort")
        return out
    return profiles.stored(getattr(profiles, request.param)())


def table(source, figure, unit="s"):
    """By name, as whole numbers."""
    figures = Counter()
    for frame in Report(source).frames:
        if figure == "calls" or frame["unit"] == unit:
            scale = 1e9 if figure != "calls" and unit == "s" else 1
            figures[printable(frame["name"])] += round((frame[figure] or 0) * scale)
    return +figures


def same(figures, expected):
    """Each path is rounded to a nanosecond."""
    assert expected
    assert dict(+Counter(figures)) == pytest.approx(dict(expected), rel=0, abs=50)


def test_pprof(source):
    instrument("report", source, "-o", "out.pb.gz")
    own, total = pprof_top("time", "-unit=ns")
    same(own, table(source, "self"))
    same(total, table(source, "total"))
    assert +Counter(pprof_top("calls")[0]) == table(source, "calls")


def test_callgrind(source):
    instrument("report", source, "-o", "callgrind.out.1")
    frames = Report(source).frames
    places = {printable(f"{f['path'] or f['file'] or '???'}:{f['name']}"): f for f in frames}

    def figures(*how):
        found = Counter()
        for number, text in annotated(*how):
            if "[all]" not in text:
                frame = places.get(text) or places[text.rpartition(" [")[0]]
                found[printable(frame["name"])] += int(number.replace(",", ""))
        return +found

    same(figures("Nanoseconds", "no"), table(source, "self"))
    same(figures("Nanoseconds", "yes"), table(source, "total"))
    assert figures("Calls", "no") == table(source, "calls")


def test_folded(source):
    """flamegraph.pl shows angle brackets as round ones."""
    assert "the figures are nanoseconds" in instrument("report", source, "-o", "a.folded").stderr
    result = run("perl", FLAMEGRAPH, "--minwidth=0", "--countname=ns", "a.folded")
    assert result.stderr == ""
    boxes = re.findall(r"<title>(.*) \(([\d,]+) ns, ", result.stdout)
    widths = Counter()
    for name, number in boxes:
        name = re.sub(r"\\x(3b|20)", lambda match: chr(int(match[1], 16)), html.unescape(name))
        widths[name] += int(number.replace(",", ""))
    data = Report(source)
    expected = Counter({"all": sum(table(source, "self").values())})
    frames = {frame["id"]: frame for frame in data.frames}
    for node in (node for node in data.data["tree"] if frames[node["frame"]]["unit"] == "s"):
        name = printable(frames[node["frame"]]["name"]).translate(str.maketrans("<>", "()"))
        expected[name] += round(node["total"] * 1e9)
    same(widths, +expected)


@pytest.mark.slow
def test_speedscope(source):
    instrument("report", source, "-o", "a.speedscope.json")
    run(
        "check-jsonschema",
        "--schemafile",
        SPEEDSCOPE / "file-format-schema.json",
        "a.speedscope.json",
    )
    with browser() as chromium:
        page = chromium.new_context(
            offline=True, viewport={"width": 1200, "height": 1400}
        ).new_page()
        page.goto((SPEEDSCOPE / "index.html").as_uri())
        page.locator("input[type=file]").first.set_input_files("a.speedscope.json")
        page.get_by_text("Sandwich").click()
        table_rows = page.locator("tr:visible:has(td)")
        table_rows.first.wait_for()
        rows = [row.locator("td").all_text_contents() for row in table_rows.all()]
    scales = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}

    def nanoseconds(cell):
        number, unit = re.match(r"([\d.]+)(\w+)", cell).groups()
        return float(number) * scales[unit]

    for column, figure in enumerate(("total", "self")):
        shown = Counter()
        for row in rows:
            shown[row[2]] += nanoseconds(row[column])
        assert dict(+shown) == pytest.approx(dict(table(source, figure)), rel=0.006, abs=50)


def test_other_units_keep_their_name():
    source = profiles.stored(profiles.known())
    result = instrument("report", source, "-f", "folded", "--unit", "cycles")
    assert (result.stdout, "are cycles" in result.stderr) == ("main;down;blur 9000\n", True)
    assert "cycles" in refusal("report", source, "-f", "folded", "--unit", "cycle")
    instrument("report", source, "-o", "out.pb.gz", "-f", "pprof")
    assert pprof_top("cycles")[0]["blur"] == 9000
    instrument("report", source, "-o", "callgrind.out.1")
    assert annotated("Cycles", "no")[0][0] == "9,000"
    document = json.loads(instrument("report", source, "-f", "speedscope").stdout)
    (cycles,) = (p for p in document["profiles"] if p["name"] == "all threads, in cycles")
    assert cycles["endValue"] == 9000

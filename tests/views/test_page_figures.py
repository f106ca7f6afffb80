"""The page's figures are the terminal's, also where its script adds them up."""

import json
import random
import re
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from instrument.base.formatting import amount, share
from tests.support import line_tools, profiles
from tests.support.browser import PATIENCE_SECONDS
from tests.support.latency_tools import build_latency
from tests.support.page_tools import (
    box,
    boxes,
    cells,
    choose,
    column,
    grid,
    open_tab,
    page_of,
    press,
    sort_by,
    split_columns,
    text_of,
    width,
)
from tests.support.tools import ROOT, Report, instrument, profile, run
from tests.support.wait_tools import hanging

FLAT_COLUMNS = ("self", "self %", "total", "total %", "calls")


def terminal(*arguments):
    return instrument("report", *arguments, "--full-names").stdout


def with_figures(rows):
    """The terminal also lists a frame that no call path and no count has."""
    return sorted(row for row in rows if (row[2], row[4]) != ("0", "-"))


def assert_same_table(page, *arguments):
    heading, *rows = split_columns(terminal(*arguments, "-f", "table"))
    name = heading.index("name")
    expected = [[*row[:5], row[name].removesuffix(" (inlined)")] for row in rows]
    shown = [[row[key] for key in (*FLAT_COLUMNS, "name")] for row in grid(page)]
    assert with_figures(shown) == with_figures(expected), arguments


def assert_same_header(page, *arguments):
    facts = terminal(*arguments).splitlines()[0].partition(": ")[2]
    assert text_of(page, "#facts").replace(" · ", ", ") == facts


def test_the_script_writes_figures_as_python_does():
    generator = random.Random(1)
    values = [0, 0.5, 1.5, 2.5, 0.125, 0.375, 1280, 1792, 0.099995, 0.001, 1e-9, 9e-10, 2**30]
    values += [10 ** generator.uniform(-10, 13) for _ in range(2000)] + [*range(1024, 4096, 64)]
    units = ("s", "bytes", "count", "cycles")
    script = (ROOT / "instrument/views/page/script/format.js").read_text()
    script += f"""console.log(JSON.stringify({values}.map((value) =>
        [share(value, 1000), ...{list(units)}.map((unit) => amount(value, unit))])));"""
    written = json.loads(run("node", "--input-type=module", input=script).stdout)
    assert written == [[share(v, 1000), *(amount(v, unit) for unit in units)] for v in values]


def test_each_metric_in_each_thread():
    source = profiles.stored(profiles.with_metrics())
    with page_of(source) as page:
        assert [row["allocs"] for row in grid(page)][:3] == ["-", "125", "-"]
        for scope, threads in (("All threads", []), ("app 1", ["--thread=app"])):
            page.locator("#scope").select_option(scope)
            assert_same_header(page, source, *threads)
            for metric in ("time", "allocs", "alloc_bytes", "stalled"):
                page.locator("#measure").select_option(metric)
                choice = [] if metric == "time" else [f"--metric={metric}"]
                assert_same_table(page, source, *threads, *choice)
        page.locator("#scope").select_option("worker 2")
        assert_same_header(page, source, "--thread=worker")
        assert text_of(page, "#flame") == "No stalled was recorded here."


def test_counts_by_caller_of_a_demoted_function():
    profile = profiles.known()
    ids = {frame.name: frame.id for frame in profile.frames.values()}
    # No sample has found `tiny` under `slow`.
    profile.threads[0].callers = {ids["tiny"]: {ids["fast"]: 4_000_000, ids["slow"]: 1_000_000}}
    with page_of(profiles.stored(profile)) as page:
        choose(page, "tiny")
        callers = [row[2:] for row in cells(page, "#callers tbody tr")]
        assert callers == [["4,000,000", "fast"], ["1,000,000", "slow"]]
        choose(page, "slow")
        assert [row[2:] for row in cells(page, "#callees tbody tr")] == [["1,000,000", "tiny"]]


def test_top_down_and_bottom_up():
    source = profiles.stored(profiles.known())
    with page_of(source) as page:
        open_tab(page, "Call tree")
        while page.locator(".fold.closed").count():
            page.locator(".fold.closed").first.click()
        expected = [[*row[:4], row[5]] for row in split_columns(terminal(source, "-f", "tree"))[1:]]
        keys = ("total", "%", "self", "calls", "call tree")
        assert sorted([row[key] for key in keys] for row in grid(page)) == sorted(expected)

        for name in ("fast", "down"):  # The second calls itself.
            box(page, name).click()
            tree = terminal(source, "--callers", name).partition("called by\n")[2]
            direct = [line for line in tree.splitlines() if re.search(r"measured {4}\w", line)]
            expected = [[row[0], row[2], row[4]] for row in split_columns("\n".join(direct))]
            assert [[a, c, d] for a, _, c, d in cells(page, "#callers tbody tr")] == expected

        press(page, "b")
        box(page, "fast").dblclick()
        assert boxes(page) == ["all", "fast", "main", "work"]
        assert text_of(page, "#status") == "fast 30.00 ms (10.0%) self"
        assert width(page, "work") == pytest.approx(1 / 3, abs=0.01)


def test_a_real_program_with_threads_and_a_lock(calls, out):
    report = profile(out, calls.with_name("waits"), "two-holders")
    with page_of(out) as page:
        open_tab(page, "Frames")
        for metric in ("blocked", "wall", "cpu"):
            page.locator("#measure").select_option(metric)
            assert_same_table(page, out, f"--metric={metric}")
        assert "[waiting]" not in column(page)

        open_tab(page, "Waits")
        waits = terminal(out, "-f", "waits", "--top=0")
        _, blocked, lock = (split_columns(part) for part in waits.split("\n\n"))
        tables = [f"#rows .wide:nth-of-type({number}) tbody tr" for number in (1, 2)]
        assert [row[:4] for row in cells(page, tables[0])] == [row[:4] for row in blocked[1:]]
        holders = [row for row in lock[2:] if len(row) > 1]
        assert [row[:3] for row in cells(page, tables[1])] == [row[:3] for row in holders]
        page.locator(tables[1]).first.click()
        assert text_of(page, "#name") == holders[0][3].split(" > ")[-1]
        assert lock[0][0] in text_of(page, "#panel")

        for number, thread in enumerate(report.data["threads"], 1):
            choice = f"--thread={thread['tid']}"
            page.locator("#scope").select_option(index=number)
            open_tab(page, "Frames")
            assert_same_header(page, out, choice)
            assert_same_table(page, out, choice)
            blocked = terminal(out, choice, "-f", "waits", "--top=0").split("\n\n")[1]
            if expected := [row[:4] for row in split_columns(blocked)[1:]]:
                open_tab(page, "Waits")
                assert [row[:4] for row in cells(page, tables[0])] == expected


def test_a_run_that_was_mostly_blocked_opens_on_its_waits():
    profiles.unpack(3)
    source = ("holders.iprof", "--symbols", "symbols")
    title = "This run was mostly blocked, and not on a CPU"
    assert title in terminal(*source)
    with page_of(*source) as page:
        assert text_of(page, "#notice") == f"{title}. See Waits."
        assert page.locator("#measure").input_value() == "blocked"
        assert text_of(page, "#name") == "take"
        assert cells(page, "#rows tr.chosen")[0][:4] == ["902 ms", "50.0%", "6", "mutex queue_lock"]
        # Its wall time has no self that is less than the time for which it was itself blocked.
        assert "wall - - 902 ms 50.0% blocked 902 ms 50.0%" in text_of(page, "#figures")
        assert "split into cpu, blocked and runnable" in text_of(page, "#panel")
    with page_of(*source, "--metric=cpu") as page:
        assert text_of(page, "#name") == "hold_short"
        page.locator("#notice button").click()
        assert text_of(page, "[aria-selected=true]") == "Waits"
    with page_of(profiles.stored(profiles.known())) as page:
        assert page.locator("#notice").is_hidden()


def test_a_deadlock_comes_first(calls, out):
    with hanging(out, calls.with_name("waits"), "deadlock", seconds=0):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (report := Report(out).data).get("deadlocks"):
            assert time.monotonic() < deadline
    Path("stored.json").write_text(json.dumps(report))
    title = next(line for line in terminal("stored.json").splitlines() if "Deadlock" in line)
    with page_of("stored.json") as page:
        assert page.locator("#rows h3").first.text_content() == title
        rows = cells(page, "#rows .wide:nth-of-type(1) tbody tr")
        assert sorted(row[2].rpartition(" ")[2] for row in rows) == ["other_lock", "queue_lock"]


def test_lines_and_inlined_frames(built, shared):
    recorded = line_tools.record(built, shared, "gcc").profile
    listing, inlined = terminal(recorded, "--lines=work").split("of that, in inlined code\n")
    expected = re.findall(r"^ *([\d.]+ \w?s) +([\d.]+%) +(\d+|\?)  (.*)", listing, re.MULTILINE)
    assert len(expected) >= 3
    with page_of(recorded, "--source") as page:
        choose(page, "work")
        shown = cells(page, ".source tr.hot")
        assert [(*row[:3], row[3].strip()) for row in shown] == [
            (*row[:3], row[3].strip()) for row in expected
        ]
        assert listing.splitlines()[1] in text_of(page, "#panel")
        for row in split_columns(inlined):
            assert " ".join(row) in text_of(page, "#panel")

        assert_same_table(page, recorded)
        whole_work = [row for row in grid(page) if row["name"] == "work"]
        press(page, "i")
        expect(page.locator("#rows .mark").first).to_have_text("(inlined)")
        assert_same_table(page, recorded, "--inlined")
    with page_of(recorded, "--inlined") as page:
        assert_same_table(page, recorded, "--inlined")
        page.get_by_text("Inlined frames", exact=True).click()
        expect(page.locator("#rows .mark")).to_have_count(0)
        assert [row for row in grid(page) if row["name"] == "work"] == whole_work


def test_latency(built, out):
    profile(out, build_latency(built) / "service", "tail")
    table = terminal(out, "-f", "latency", "--top=0").split("\n\n")[1]
    expected = [row for row in split_columns(table)[1:] if len(row) > 1]
    with page_of(out) as page:
        open_tab(page, "Latency")
        rows = cells(page, "#rows tbody tr")
        # A name has more after it if a stray sample found another function with that name.
        assert [row[:5] for row in rows] == [row[:5] for row in expected]
        assert [row[5].split()[0] for row in rows] == [row[5].split()[0] for row in expected]

        page.locator("#rows tbody tr").filter(has=page.get_by_title("first", exact=True)).click()
        (figures,) = (row for row in expected if row[5] == "first")
        assert "p50 {} p90 {} p99 {} max {}".format(*figures[1:5]) in text_of(page, "#panel")
        bars = page.locator(".histogram").get_attribute("aria-label")
        assert sum(map(int, re.findall(r"(\d+) call", bars))) == int(figures[0])
        slowest = terminal(out, "--focus=first", "-f", "latency")
        titles = re.findall(r"^.* at .*, in thread \d+", slowest, re.MULTILINE)
        assert page.locator("#slowest h3").all_text_contents() == titles

        sort_by(page, "max")  # whose cells have several units
        scales = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
        longest = [row[4].split() for row in cells(page, "#rows tbody tr")]
        seconds = [float(number) * scales[unit] for number, unit in longest]
        assert seconds == sorted(seconds, reverse=True)

"""Time by source line, and inlined functions, in a program whose shares are known."""

import json
import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

import instrument as api
from instrument.profile.inlined_frames import with_inlined_frames
from instrument.profile.lines import Place, SourceLine, common_line
from instrument.profile.model import BLOCKED, WAITING, Frame, Profile, Tally
from instrument.profile.totals import summarise
from instrument.profile.waits import Wait
from instrument.symbols.elf import read_binary
from instrument.symbols.resolve import resolve
from instrument.symbols.tools import source_lines
from instrument.views import VIEWS, Layout
from tests.support import profiles
from tests.support.line_tools import SHARES, SOURCE, TOLERANCE, place_of, record
from tests.support.tools import Report, instrument, profile, refusal, run

TOOLS = {"llvm-symbolizer": "LLVM_SYMBOLIZER_PATH", "addr2line": "ADDR2LINE"}


@pytest.fixture
def recorded(built, shared):
    return record(built, shared, "gcc")


@pytest.fixture
def each_recorded(built, shared, compiler):
    return record(built, shared, compiler)


def shares_of(frame):
    shares = Counter()
    for line in frame["lines"]:
        shares[line["file"], line["line"]] += line["cpu"] / frame["self"]
    return shares


def listed_shares(text):
    """Returns the percentages of a listing's source, by line number."""
    rows = re.findall(r"(?m)^ *[\d.]+ \w*s +([\d.]+)% +(\d+)(?:  |$)", text)
    return {int(number): float(share) / 100 for share, number in rows}


def changed_json(source, change):
    data = Report(source).data
    change(data)
    Path("changed.json").write_text(json.dumps(data))
    return "changed.json"


@pytest.mark.parametrize("tool", TOOLS)
def test_lines_divide_a_frames_time(each_recorded, tool):
    work = Report(each_recorded.profile, env={TOOLS[tool]: shutil.which(tool)})["work"]
    shares = shares_of(work)
    assert sum(shares.values()) == pytest.approx(1)
    for comment, share in SHARES.items():
        assert 0 < shares[place_of(comment)] == pytest.approx(share, abs=TOLERANCE)
    (inner,) = (
        line for line in work["lines"] if (line["file"], line["line"]) == place_of("in inner")
    )
    assert inner["inlined"] == ["outer", "inner"]
    calls = [(call["file"], call["line"]) for call in inner["inlined_at"]]
    assert calls == [place_of("calls outer"), place_of("calls inner")]


def test_the_api_has_the_jsons_lines(recorded):
    (work,) = (frame for frame in api.load(recorded.profile).frames if frame.name == "work")
    expected = Report(recorded.profile)["work"]["lines"]
    assert [(line.line, line.cpu, list(line.inlined)) for line in work.lines] == [
        (line["line"], line["cpu"], line["inlined"]) for line in expected
    ]


def test_runs_and_forks_add_up(recorded, out):
    forked = profile(out, recorded.tree / "shares", "fork")["work"]
    assert place_of("half") in shares_of(forked)
    expected = Counter()
    for frame in (forked, Report(recorded.profile)["work"]):
        for line in frame["lines"]:
            expected[line["file"], line["line"]] += line["samples"]
    both = Counter()
    for line in Report(out, recorded.profile)["work"]["lines"]:
        both[line["file"], line["line"]] += line["samples"]
    assert both == expected


def test_a_listing_puts_inlined_time_on_the_call(each_recorded):
    text = instrument("report", each_recorded.profile, "--lines", "work").stdout
    source, _, inlined = text.partition("in inlined code")
    shares = listed_shares(source)
    assert shares[place_of("half")[1]] == pytest.approx(0.5, abs=TOLERANCE)
    assert shares[place_of("calls outer")[1]] == pytest.approx(0.4, abs=TOLERANCE)
    assert re.search(r"% +\d+ +BURN\(5 \* unit\)", source)
    assert "The middle of the cold lines" not in source
    assert re.search(r"burn.h:{1} +inner".format(*place_of("in inner")), inlined)


def test_a_listing_of_a_function_that_is_only_inlined(recorded):
    text = instrument("report", recorded.profile, "--lines", "outer").stdout
    assert "inlined in work" in text
    assert listed_shares(text)[place_of("calls inner")[1]] == pytest.approx(0.75, abs=0.2)
    assert "did you mean 'outer'" in refusal("report", recorded.profile, "--lines", "outter")


def test_cpp_instances_are_listed_together(each_recorded, out):
    report = profile(out, each_recorded.tree / "templates")
    names = {name for line in report["engine::drive"]["lines"] for name in line["inlined"]}
    assert names == {f"engine::Wheel<{each}>::turn({each}) const" for each in ("int", "long")}
    text = instrument("report", out, "--lines", "Wheel::turn").stdout
    assert listed_shares(text)[place_of("in turn")[1]] > 0.9
    assert text.count("/* in turn */") == 1


def test_few_samples_do_not_look_precise(recorded):
    def keep_few(data):
        for node in data["threads"][0]["tree"]:
            for line in node.get("lines", ()):
                line["samples"] = 2

    result = instrument("report", changed_json(recorded.profile, keep_few), "--lines", "work")
    assert "are rough" in result.stderr
    assert not re.search(r"\.\d%", result.stdout)
    times = re.findall(r"(?m)^ *([\d.]+) ms +\d+% +\d+  ", result.stdout)
    assert {len(each.strip("0.")) for each in times} == {1}


def test_a_function_without_lines_says_why(recorded, out):
    for name in ("idle", "only_calls"):
        assert "No sample fell" in instrument("report", recorded.profile, "--lines", name).stdout

    def as_older_release(data):
        for node in data["threads"][0]["tree"]:
            node.pop("lines", None)

    older = changed_json(recorded.profile, as_older_release)
    assert "Older releases" in instrument("report", older, "--lines", "work").stdout
    assert (
        "found no inlined"
        in instrument("report", profiles.stored(profiles.known()), "--inlined").stderr
    )
    run("objcopy", "--strip-debug", recorded.tree / "shares", "stripped")
    assert "lines" not in profile(out, Path("stripped").absolute(), "brief")["work"]
    assert "no debug information" in instrument("report", out, "--lines", "work").stdout


def test_sources_that_moved_or_changed(recorded):
    text = json.dumps(Report(recorded.profile).data).replace(str(SOURCE), "/gone")
    Path("moved.json").write_text(text)
    result = instrument("report", "moved.json", "--lines", "work")
    assert "cannot read /gone/shares.c" in result.stderr
    assert place_of("half")[1] in listed_shares(result.stdout)

    root = Path(shutil.copytree(SOURCE, "root"))
    result = instrument("report", "moved.json", "--lines", "inner", "--source-root", root)
    assert "/* in inner */" in result.stdout
    assert "burn.h" not in result.stderr

    source = root / "shares.c"
    source.write_text(source.read_text().replace("half", "\x1b[2J\x9b\f"))
    os.utime(source, (time.time() + 1,) * 2)
    result = instrument("report", "moved.json", "--lines", "work", "--source-root", root)
    assert "shares.c is newer than the build" in result.stderr
    assert r"\x1b[2J" in result.stdout
    assert result.stdout.replace("\n", "").isprintable()

    source.write_text("int shorter;\n")
    result = instrument("report", "moved.json", "--lines", "work", "--source-root", root)
    assert "shares.c has changed" in result.stderr
    assert "shorter" not in result.stdout


@pytest.mark.parametrize("option", ["--format=json", "--callers=work", "--metric=blocked"])
def test_what_lines_cannot_go_with(recorded, option):
    assert "--lines" in refusal("report", recorded.profile, "--lines", "work", option)


def test_inlined_functions_become_frames(each_recorded):
    plain, inlined = Report(each_recorded.profile), Report(each_recorded.profile, "--inlined")
    assert {"main/work/outer/inner", "main/work/outer/callee"} <= inlined.paths.keys()
    assert inlined.paths["main/work/only_calls/idle"]["calls"] == 1
    assert (inlined["inner"]["calls"], inlined["inner"]["file"]) == (None, "burn.h")
    assert inlined["inner"]["self"] / plain["work"]["self"] == pytest.approx(0.3, abs=TOLERANCE)
    by_id = {frame["id"]: frame for frame in inlined.frames}
    for frame in plain.frames:
        assert by_id[frame["id"]]["calls"] == frame["calls"]
        assert by_id[frame["id"]]["total"] == pytest.approx(frame["total"])


def test_inlined_frames_in_other_views(recorded):
    def show(*options):
        return instrument("report", recorded.profile, "--inlined", *options).stdout

    assert "inner (inlined)  burn.h" in show("-f", "table")
    assert "main;work;outer;inner " in show("-f", "folded")
    assert "outer (inlined)" in show("--callers", "callee")
    assert {"outer/inner", "outer/callee"} <= Report(
        recorded.profile, "--inlined", "--focus", "outer"
    ).paths.keys()
    blocked = Report(recorded.profile, "--inlined", "--block", "function:outer")
    assert {"main/work/inner", "main/work/callee"} <= blocked.paths.keys()
    assert shares_of(blocked["work"])[place_of("calls outer")] > 0


def test_a_hidden_callees_time_goes_to_the_line_of_its_call(recorded):
    callee = Report(recorded.profile)["callee"]
    work = Report(recorded.profile, "--block", "function:callee")["work"]
    shares = shares_of(work)
    assert place_of("in callee") not in shares
    assert shares[place_of("calls callee")] == pytest.approx(
        callee["self"] / work["self"], abs=0.02
    )


@pytest.mark.parametrize("options", [(), ("--inlined",)])
def test_json_is_read_back_whole(recorded, options):
    instrument("report", recorded.profile, "-o", "stored.json")
    instrument("report", recorded.profile, *options, "-o", "same.json")
    for view in (("-f", "tree"), ("--lines", "work"), ("-f", "callgrind")):
        expected = instrument("report", recorded.profile, *options, *view).stdout
        assert instrument("report", "stored.json", *options, *view).stdout == expected
        assert instrument("report", "same.json", *view).stdout == expected


def test_a_script_may_write_lines_on_frames(recorded):
    def keep_frames(data):
        del data["threads"], data["source_lines"]
        for frame in data["frames"]:
            for line in frame.get("lines", ()):
                del line["inlined_at"], line["path"]

    assert (
        "work/outer/inner" in Report(changed_json(recorded.profile, keep_frames), "--inlined").paths
    )


@pytest.mark.parametrize(
    ("where", "key", "value"),
    [
        ("node", "lines", 3),
        ("node", "lines", ["text"]),
        ("node", "call_sites", [-1]),
        ("line", "source_line", 10**6),
        ("line", "cpu", "much"),
        ("line", "cpu", -1),
        ("line", "samples", None),
        ("table", "line", "7"),
        ("table", "inlined", [1]),
        ("table", "inlined_at", [{}] * 9),
    ],
)
def test_damaged_lines_are_refused(recorded, where, key, value):
    def damage(data):
        node = next(node for node in data["threads"][0]["tree"] if "lines" in node)
        entries = {"node": node, "line": node["lines"][0], "table": data["source_lines"][0]}
        entries[where][key] = value

    assert "is damaged" in refusal("report", changed_json(recorded.profile, damage))


def test_the_overview_names_the_hottest_lines_and_fits(recorded):
    _, _, rows = instrument("report", recorded.profile).stdout.partition("hottest lines")
    assert "{}:{}".format(*place_of("half")) in rows.splitlines()[1]
    deep = api.load(recorded.profile)._profile
    profiles.thread_of(deep, "many", {(f"f{number}",): (1, 0.001) for number in range(50)})
    for height in (22, 40):
        text = VIEWS["overview"](deep, Layout(width=80, height=height))
        assert "hottest lines" in text
        assert len(text.splitlines()) <= height
        assert max(map(len, text.splitlines())) <= 80


def test_only_views_with_lines_look_them_up(recorded, tmp_path):
    spy = tmp_path / "addr2line"
    spy.write_text(
        f'#!/bin/sh\ncase "$*" in *shares*) tee -a {tmp_path}/asked ;; *) cat ;; esac |\n'
        'addr2line "$@"\n'
    )
    spy.chmod(0o755)

    def asked(view):
        instrument("report", recorded.profile, "-f", view, env={"ADDR2LINE": spy})
        addresses = set(Path("asked").read_text().split())
        os.remove("asked")
        return addresses

    assert asked("table") == asked("csv") < asked("overview") < asked("callgrind") == asked("html")


def test_a_wait_has_its_line_and_its_inlined_frame(each_recorded):
    (wait,) = (
        each
        for each in Report(each_recorded.profile).paths["main/work"]["waits"]
        if each["kind"] == "sleep"
    )
    assert (wait["line"]["file"], wait["line"]["line"]) == place_of("sleeps")
    instrument("report", each_recorded.profile, "-o", "stored.json")
    assert Report("stored.json", "--inlined")["nap"]["metrics"]["blocked"]["self"] > 0.01


def line_through(*steps):
    """Each step is a function's name and a line's number."""
    return SourceLine(tuple(Place("a.c", number, None, name) for name, number in steps))


def test_blocked_time_moves_to_the_inlined_function_that_waited():
    whole = Profile()
    thread = profiles.thread_of(whole, "app", {("main",): (1, 1.0), ("main", WAITING): (None, 5.0)})
    (main,) = thread.root.children.values()
    thread.add_value(BLOCKED, main, 5.0)
    main.add_tally(Wait("sleep", line=line_through(("", 3), ("nap", 9))), Tally(1, 2.0))
    rows = {row.frame.name: row for row in summarise(with_inlined_frames(whole)).rows}
    assert (rows["main"].total, rows["main"].amounts(BLOCKED).own) == (6, 3)
    assert (rows["nap"].total, rows["nap"].amounts(BLOCKED).own) == (2, 2)


def test_two_call_sites_have_their_common_functions_and_numbers():
    first = line_through(("", 3), ("outer", 8), ("left", 20))
    second = line_through(("", 4), ("outer", 8), ("right", 20))
    assert common_line([first, second]) == line_through(("", None), ("outer", 8))


BRACES_BELOW = """
int puts(const char *);
int first(int count)
{
    return puts("a") + count;
}
int second(int count,
           int more)
{
    return puts("b") + count + more;
}
int main(void) { return 0; }
"""


@pytest.mark.parametrize("option", ["-gdwarf-4", "-gdwarf-5", "-ffunction-sections", "-gz"])
def test_clangs_prologue_has_the_line_that_it_has_in_a_plain_build(tmp_path, option):
    def starts_in(program, *options):
        run("clang-19", "-O2", "-g", option, *options, "-c", "braces.c")
        run("clang-19", option, "braces.o", "-o", program)
        symbols = run("nm", program).stdout
        return [
            int(re.search(rf"(\w+) T {name}\n", symbols)[1], 16) for name in ("first", "second")
        ]

    (tmp_path / "braces.c").write_text(BRACES_BELOW)
    plain = run("addr2line", "-e", "plain", *map(hex, starts_in("plain"))).stdout
    braces = [int(line) for line in re.findall(r":(\d+)", plain)]
    starts = starts_in("hooked", "-fxray-instrument", "-fxray-instruction-threshold=1")
    after_hooks = [start + 11 for start in starts]

    lines = source_lines(read_binary(tmp_path / "hooked"), set(starts), {*starts, *after_hooks})
    assert [lines.of_starts[start].line for start in starts] == [3, 7]
    for addresses in (starts, after_hooks):
        assert [lines.of_instructions[each][0].line for each in addresses] == braces == [4, 9]


SPLIT_BY_GCC = """#include <stdio.h>
unsigned long sum;
%s void crunch(long count)
{
    if (__builtin_expect(count <= 0, 1)) return;
    for (long i = 0; i < count; i++) sum = sum * 6364136223846793005ul + (sum >> 7);
    printf("%%lu", sum); printf("%%ld", count); fprintf(stderr, "%%ld %%lu", count, sum);
}
void (*volatile pointer)(long) = crunch;
int main(void) { crunch(0); pointer(5); }
"""


@pytest.mark.parametrize(("file", "linkage"), [("a.c", ""), ("a.cpp", ""), ("a.cpp", "static")])
def test_a_part_that_is_inlined_back_into_its_function_has_its_own_lines(tmp_path, file, linkage):
    Path(file).write_text(SPLIT_BY_GCC % linkage)
    run("gcc", "-O2", "-g", "-gdwarf-4", file, "-o", "split")
    code = run("objdump", "-d", "--no-show-raw-insn", "split").stdout
    address = int(re.search(r"(\w+):\s+imul", code)[1], 16)
    assert len(run("addr2line", "-ie", "split", hex(address)).stdout.splitlines()) == 2

    binary = read_binary(tmp_path / "split")
    found = resolve(binary.path, binary.build_id, time.time(), set(), instructions={address})
    assert [place.line for place in found.places[address]] == [6]


def test_a_listing_of_overloads_says_that_it_adds_them_up():
    profile = Profile()
    overloads = [Frame(f"parse({kind})", "function", file="a.cpp") for kind in ("int", "char")]
    profiles.thread_of(profile, "app", {(frame,): (1, 1.0) for frame in overloads})
    stored = profiles.stored(profile, "overloads.json")
    note = "together with 1 other function of that name"
    assert note in instrument("report", stored, "--lines", "parse").stdout
    assert note not in instrument("report", stored, "--lines", "parse(int)").stdout

"""Allow and block lists: their rules, and their effect at configure, run and report time."""

import pytest

from instrument.base.errors import InstrumentError
from instrument.base.selection import Chooser, Selection, parse_patterns
from instrument.profile.names import short_name, spellings
from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    instrument,
    profile,
    refusal,
    run,
    write_project,
)


def lists(allow="", block=""):
    return Selection(parse_patterns(allow), parse_patterns(block))


@pytest.mark.parametrize(
    ("allow", "block", "chosen"),
    [
        ("", "", "aa ab b"),
        ("function:a*", "", "aa ab"),
        ("", "function:a*", "b"),
        ("function:a*", "function:ab", "aa ab"),
        ("function:a*;function:!ab", "", "aa"),
        ("!function:ab, function:a*", "", "aa"),
        ("function:!b", "", "aa ab"),
        ("", "function:a*;function:!ab", "ab b"),
        ("target:x", " Function : b ", "aa ab"),
    ],
)
def test_allow_wins(allow, block, chosen):
    chooser = Chooser(lists(allow, block))
    assert [n for n in ("aa", "ab", "b") if chooser.chooses("function", [n])] == chosen.split()


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        *(
            (glob, True)
            for glob in ("a.c", "*.c", "lib/a.c", "./src/*", "src/", "*lib*", "/test/*", "*/p/*")
        ),
        *((glob, False) for glob in ("s*.c", "*test*", "ib/a.c", "test/")),
    ],
)
def test_file_patterns(glob, matches):
    assert (
        parse_patterns(f"file:{glob}")[0].matches(["src/lib/a.c", "/test/p/src/lib/a.c"]) == matches
    )


def test_later_allow_list_replaces_and_blocks_add_up():
    both = lists("function:a;file:x", "function:b").then(lists("function:c", "function:d"))
    assert both == lists("file:x;function:c", "function:b;function:d")


def test_signatures_stay_whole():
    (pattern,) = parse_patterns("function:f(int, func::Tag)")
    assert pattern.glob == "f(int, func::Tag)"
    assert parse_patterns("function:V::operator[]")[0].matches(["V::operator[]"])


@pytest.mark.parametrize("text", ["main", "ns::parse", "function:", "funktion:x"])
def test_bad_pattern(text):
    with pytest.raises(InstrumentError, match=text):
        parse_patterns(text)


@pytest.mark.parametrize(
    ("name", "shortest", "brief"),
    [
        ("parse_value.part.0", "parse_value", "parse_value.part.0"),
        ("ns::f(char const*) [clone .cold]", "ns::f", "ns::f [clone .cold]"),
        ("unsigned long a::B<int, c<d> >::g<e>(h (*)(int)) const", "a::B::g", "a::B<...>::g<...>"),
        ("(anonymous namespace)::run[abi:cxx11]()", "(anonymous namespace)::run", None),
        ("V::operator()(int) const", "V::operator()", None),
        ("V::operator bool() const", "V::operator bool", None),
        ("operator new(unsigned long)", "operator new", None),
        ("operator<<(S&, V const&)", "operator<<", None),
        ("main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()", None),
        ("step 1)", "step 1)", None),
        ("(idle)", "(idle)", None),
    ],
)
def test_short_spellings(name, shortest, brief):
    assert spellings(name)[-1] == shortest
    assert short_name(name) == (brief or shortest)


def test_blocked_frame_gives_its_time_to_its_parent_and_keeps_its_children(calls, out):
    whole = profile(out, calls, "few")
    report = Report(out, "--block", "function:branch")
    assert report.calls == {"main": 1, "leaf": 8, "in_header": 1}
    assert report.paths["main/leaf"]["calls"] == 8
    assert report["main"]["total"] == pytest.approx(whole["main"]["total"])
    assert report["main"]["self"] == pytest.approx(whole["main"]["self"] + whole["branch"]["self"])


@pytest.mark.parametrize(
    ("options", "shown", "warning"),
    [
        (["--allow", "file:header.h"], {"in_header"}, ""),
        (["--block", "file:*/programs/*.h"], {"main", "branch", "leaf"}, ""),
        (["--allow", "function:*a*", "--block", "file:*.h"], {"main", "branch", "leaf"}, ""),
        (["--allow", "function:leaf", "--block", "function:l*"], {"leaf"}, "overrides"),
        (
            ["--allow", "target:calls", "--block", "function:zz"],
            None,
            "'function:zz' matches nothing",
        ),
    ],
)
def test_lists_in_report(calls, out, options, shown, warning):
    everything = profile(out, calls, "few").calls
    report = Report(out, *options)
    assert set(report.calls) == (shown or set(everything))
    assert warning in report.warnings
    assert bool(warning) == bool(report.warnings)


def test_everything_blocked_is_said(calls, out):
    profile(out, calls, "few")
    assert "leave nothing to show" in refusal("report", out, "--block", "function:*")


def test_lists_given_to_run_reach_the_report(calls, out):
    instrument(
        "run", "-o", out, "--block", "function:leaf", "--block", "file:*.h", "--", calls, "few"
    )
    assert Report(out).calls == {"main": 1, "branch": 2}
    assert Report(out, "--allow", "function:leaf").calls == {"leaf": 8}


def has_hooks(tree, stem):
    (file,) = tree.rglob(f"{stem}.c*.o")
    content = file.read_bytes()
    return b"__fentry__" in content or b"xray_instr_map" in content


@pytest.mark.parametrize(
    ("options", "hooked", "shown"),
    [
        (["BLOCK=target:dynamic;file:four.c;function:two"], "main two three", "main three"),
        (["ALLOW=target:archive"], "three four", "three four"),
        (["ALLOW=target:objects", "BLOCK=target:objects"], "two", "two"),
        (["ALLOW=file:t*.c"], "two three", "two three"),
    ],
    ids=["block", "allow-archive", "allow-wins", "allow-files"],
)
def test_lists_at_configure_time(tree, compiler, options, hooked, shown):
    options = [f"-DINSTRUMENT_{option}" for option in options]
    result = configure(
        PROJECTS / "libraries",
        tree,
        ON,
        *compiler_options(compiler),
        "-DCMAKE_C_FLAGS=-Werror",
        *options,
    )
    assert ("overrides" in result.stderr) == (len(options) == 2)
    build(tree)
    counts = {"main": 1, "two": 2, "three": 3, "four": 4, "five": 5}
    assert [name for name in counts if has_hooks(tree, name)] == hooked.split()
    run(tree / "app" / "app")
    assert Report(tree).calls == {name: counts[name] for name in shown.split()}


def test_configure_warns_of_patterns_that_match_nothing(tree):
    patterns = "-DINSTRUMENT_BLOCK=target:nope;file:nope.c;file:numbers.h"
    warnings = configure(PROJECTS / "libraries", tree, ON, patterns).stderr
    assert "'target:nope' matches nothing" in warnings
    assert "'file:nope.c' matches nothing" in warnings
    assert "numbers.h" not in warnings


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ("target:numbers", {"main", "work"}),
        ("target:app", {"two"}),
        ("file:three.c", {"main", "work", "two"}),
    ],
)
def test_lists_do_not_break_precompiled_headers(tmp_path, tree, compiler, block, shown):
    libraries = PROJECTS / "libraries"
    body = f"""
        add_library(numbers STATIC {libraries}/two.c {libraries}/three.c)
        target_precompile_headers(numbers PRIVATE <stdio.h>)
        target_precompile_headers(app REUSE_FROM numbers)
        target_link_libraries(app numbers)
    """
    source = write_project(tmp_path / "s", body)
    main = source / "main.c"
    main.write_text("void two(void);\n" + main.read_text().replace("return", "two(); return"))
    options = [
        *compiler_options(compiler),
        "-DCMAKE_C_FLAGS=-Werror",
        f"-DINSTRUMENT_BLOCK={block}",
    ]
    configure(source, tree, ON, *options)
    build(tree)
    run(tree / "app")
    assert set(Report(tree).calls) == shown

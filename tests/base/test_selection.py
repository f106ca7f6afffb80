"""The rules of allow and block lists."""

import pytest

from instrument.base.errors import InstrumentError
from instrument.base.selection import Chooser, Selection, parse_patterns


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

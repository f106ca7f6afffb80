"""Reports on a real pseudo-terminal."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest

from instrument.base.formatting import printable
from instrument.cli.commands import COMMANDS
from instrument.profile.model import SAMPLED, Frame, Profile
from instrument.views import TEXT_VIEWS
from instrument.views.text import Layout, path_text
from tests.support import profiles
from tests.support.tools import INSTRUMENT, Report, instrument, refusal, run

NOISY = (
    "void ns::Map<std::vector<int, std::allocator<int> >, std::less<long> >::insert<long>(long&&)"
)
COLOUR = re.compile(r"\x1b\[\d+m")


def on_terminal(*arguments, size=(24, 80), env=None, program=INSTRUMENT):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, size)
    inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
    environment = inherited | {"TERM": "xterm"} | (env or {})
    with subprocess.Popen([*program, *arguments], stdout=writer, stderr=writer, env=environment):
        os.close(writer)
        text = b""
        with suppress(OSError):
            while chunk := os.read(reader, 65536):
                text += chunk
    os.close(reader)
    return text.decode().replace("\r\n", "\n")


def screen(*arguments, **how):
    text = COLOUR.sub("", on_terminal(*arguments, **how))
    return text.rpartition("\r\x1b[K")[2].splitlines()


@pytest.fixture
def large():
    """The answer is 60 calls deep, among a hundred other paths."""
    result = Profile(warnings=["a warning"])
    chain = ("main", *(f"layer{n}" for n in range(60)))
    paths = {("main", f"side{n}"): (1, 0.01) for n in range(100)}
    profiles.thread_of(result, "app", paths | {(*chain, NOISY): (9, 3.0), chain: (1, 0.0)})
    return profiles.stored(result)


@pytest.mark.parametrize("size", [(24, 80), (50, 200), (20, 72)])
def test_the_first_screen_has_the_answer(large, size):
    lines = screen("report", large, size=size)
    rows = sum(1 + (len(line) - 1) // size[1] if line else 1 for line in lines)
    assert size[0] - 4 <= rows < size[0]
    assert max(len(line) for line in lines[:-1]) <= size[1]
    in_tree, in_table = (line for line in lines[:-1] if "insert" in line)
    assert "(59 more)" in in_tree
    assert (NOISY if size[1] == 200 else "ns::Map<...>::insert<...>") in in_table
    assert lines[-2:] == [
        "instrument: warning: a warning.",
        "instrument: next: instrument report profile.json --open, or --callers ns::Map::insert",
    ]
    assert "layer59" in instrument("report", large, "--callers", "ns::Map::insert").stdout
    assert any(NOISY in line for line in screen("report", large, "--full-names", size=size))


def test_colour_only_where_it_is_wanted(large):
    assert COLOUR.search(on_terminal("report", large))
    assert not COLOUR.search(on_terminal("report", large, env={"NO_COLOR": "1"}))
    assert "\x1b" not in instrument("report", large).stdout


def test_names_stay_text():
    source = profiles.stored(profiles.hostile())
    for options in (*(("-f", view) for view in TEXT_VIEWS[:3]), ("--callers", "*", "--top=0")):
        text = "\n".join(screen("report", source, *options, size=(60, 250)))
        assert "\x1b" not in text
        assert all(printable(name) in text for name in profiles.HOSTILE[:5])


def test_sort_focus_and_callers():
    source = profiles.stored(profiles.known())

    def names(*options):
        return [
            line.split()[-1]
            for line in instrument("report", source, *options).stdout.splitlines()[1:]
        ]

    assert names("-f", "table", "--sort", "calls", "--top", 2)[:2] == ["tiny", "fast"]
    assert names("-f", "table", "--thread", "worker") == ["work", "fast"]
    beneath = Report(source, "--focus", "fas*")
    assert {path: node["total"] for path, node in beneath.paths.items()} == pytest.approx(
        {"fast": 0.06, "fast/tiny": 0.03}
    )
    assert beneath.calls == {"fast": 10_007}
    callers = instrument("report", source, "--callers", "fast").stdout.partition("called by\n")[2]
    assert [line.split() for line in callers.splitlines()] == [
        ["60.00", "ms", "20.0%", "10,007", "measured", "fast"],
        ["50.00", "ms", "16.7%", "10,000", "measured", "main"],
        ["10.00", "ms", "3.3%", "7", "measured", "work"],
    ]
    assert "did you mean 'slow'?" in refusal("report", source, "--focus", "sloe")
    for option in ("--callers", "--lines"):
        assert "'slow' ran, but" in refusal("report", source, "--focus", "fast", option, "slow")
    assert "no frame is named" in refusal("report", source, "--focus", "fast", "--callers", "xyz")


def test_few_samples_get_a_warning():
    result = Profile()
    thread = profiles.thread_of(
        result, "app", {(Frame("f", "function", timing=SAMPLED),): (1, 1.0)}
    )
    for samples, is_warned in ((7, True), (700, False)):
        next(iter(thread.root.children.values())).samples = samples
        said = instrument("report", profiles.stored(result)).stderr
        assert ("sampled times rest on under 100 samples" in said) == is_warned


def test_long_work_shows_progress():
    """The work lasts until the thread that shows progress has had its turn."""
    script = """if True:
        import threading
        from instrument.cli.output import working
        with working("x"):
            for thread in set(threading.enumerate()) - {threading.main_thread()}:
                thread.join()
    """
    assert on_terminal("-c", script, program=INSTRUMENT[:1]) == "\r\x1b[Kinstrument: x ...\r\x1b[K"


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("re", "report"),
        ("report --fo", "--format --focus"),
        ("report -f sp", "speedscope"),
        ("x ", " ".join(COMMANDS)),  # An unknown command is no error while completing.
    ],
)
def test_completion_in_bash(words, offered):
    script = f"""
        eval "$(_INSTRUMENT_COMPLETE=bash_source instrument)"
        COMP_WORDS=(instrument {words}) COMP_CWORD={words.count(" ") + 1}
        _instrument_completion instrument
        echo "${{COMPREPLY[@]}}"
    """
    result = run("bash", "-c", script)
    assert result.stderr == ""
    assert result.stdout.strip() == offered


def test_diff_fits_a_narrow_window():
    files = [profiles.stored(profiles.known(slow), f"{slow}.json") for slow in (0.2, 0.3)]
    lines = screen("diff", *files, "--fail-on=self:+5%")
    (row,) = (line for line in lines if line.endswith(" slow"))
    assert "+100 ms / +50.0%" in row
    assert "FAILS" in row
    assert len(row) <= 80


@pytest.mark.parametrize(
    ("room", "expected"),
    [
        (None, "serve_forever > handle_request > parse"),
        (38, "serve_forever > handle_request > parse"),
        (37, "... > handle_request > parse"),
        (5, "... > handle_request > parse"),
    ],
)
def test_a_long_path_loses_its_start(room, expected):
    callers = [Frame(name, "function") for name in ("serve_forever()", "handle_request(int)")]
    assert path_text(callers, "parse", room, Layout()) == expected

"""`instrument top`, in a real pseudo-terminal and in a pipe."""

import re
import signal
import termios

import pytest

from instrument.profile.model import CPU, Frame, Metric, Node, Profile, Span, Thread, Window
from instrument.views.live.browser import Browser
from instrument.views.live.table import LiveTable
from tests.support.live_tools import serving, top_in_terminal
from tests.support.tools import instrument, refusal

DOWN, LEFT = "\x1b[B", "\x1b[D"


def has_some_requests(terminal):
    """Says whether work_a has ten calls a second or more. A starved window may have none."""
    return re.search(r"% +[\d,]{2,} .* work_a ", terminal.text)


def pause_at_some_requests(terminal):
    while True:
        terminal.expect(has_some_requests)
        terminal.press("p")
        terminal.expect("(paused)")
        terminal.press(">")  # Its answer shows that the paused table is drawn in full.
        terminal.expect("v total")
        terminal.press("<")
        terminal.expect("v cpu")
        if has_some_requests(terminal):
            return
        terminal.press("p")
        terminal.expect(lambda shown: "(paused)" not in shown.text)


def test_sorting_and_callers_in_a_terminal(service, out):
    service.ask("serve")
    with top_in_terminal(out, "-d", "500ms", lines=60) as terminal:
        pause_at_some_requests(terminal)
        assert re.search(r"v cpu +total +calls/s +blocked +waits/s +waits on +name", terminal.text)

        terminal.press(">>")
        terminal.expect(lambda shown: "v calls/s" in shown.text and " tiny_b " in shown.chosen)
        # For each call of serve_a, there are 200 of tiny_b, 100 of tiny_a and 3 of shared_step.
        terminal.press(DOWN)
        terminal.expect(lambda shown: " tiny_a " in shown.chosen)
        terminal.press(DOWN)
        terminal.expect(lambda shown: " shared_step " in shown.chosen)

        terminal.press("\r")
        terminal.expect(lambda shown: " serve_b " in shown.chosen and " serve_a " in shown.text)
        terminal.expect("Callers of shared_step")
        terminal.press("\r")
        terminal.expect("Callers of shared_step < serve_b")
        terminal.expect(lambda shown: " keep_serving " in shown.chosen)
        terminal.press(LEFT + LEFT)
        terminal.expect(lambda shown: " shared_step " in shown.chosen)

        terminal.resize(50, 10)
        terminal.expect(lambda shown: shown.screen.display[9].startswith("q: quit"))
        terminal.press("q")
        assert terminal.wait() == 0
        assert termios.tcgetattr(terminal.slave) == terminal.modes_before


def test_it_follows_a_service_through_a_restart(service, program, out):
    with top_in_terminal(out, "-d", "100ms") as terminal:
        terminal.expect(lambda shown: re.search(r"read \(fgets\) +main", shown.text))
        assert "work_a" not in terminal.text
        service.end()
        terminal.expect("no profiled program is running")
        with serving(out, program) as restarted:
            restarted.ask("serve")
            terminal.expect("work_b")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.wait() == 0
        assert termios.tcgetattr(terminal.slave) == terminal.modes_before


def test_a_terminal_without_a_cursor_gets_one_table(service, out):
    with top_in_terminal(out, "-d", "50ms", term="dumb") as terminal:
        terminal.expect("calls/s")
        assert terminal.wait() == 0


def test_a_pipe_gets_plain_tables(service, out):
    result = instrument("top", out, "-d", "50ms")
    assert result.stdout.startswith("service: 1 thread, 1 process, ")
    assert result.stdout.count("v cpu") == 1
    assert "\x1b" not in result.stdout
    assert result.stderr == ""

    text = instrument("top", out, "-d", "50ms", "-n", "3", "--sort", "blocked").stdout
    assert len(re.findall(r"v blocked.*\n.* read \(fgets\) +main ", text)) == 3
    text = instrument("top", out, "-d", "50ms", "--callers", "main").stdout
    assert re.search(r"Callers of main\n.* called by\n.* \[start of the thread\]", text)
    assert "did you mean 'calls'?" in refusal("top", out, "--sort", "call")


ALLOCATIONS = Metric("allocations", "count")
LIVE_BYTES = Metric("live_bytes", "bytes", span=Span.NOW)


@pytest.fixture
def table():
    """Two seconds in which `left` and `right` call `leaf`, which also calls itself."""
    names = ("main", "left", "right", "leaf", "evil\x1b[2J")
    main, left, right, leaf, evil = (Frame(name, "function") for name in names)
    thread = Thread("app", "app", metrics=(CPU,))
    top = thread.root.child(main.id)
    top.child(left.id).child(leaf.id).add(Node(calls=10, self_time=0.2))
    outer = top.child(right.id).child(leaf.id)
    outer.add(Node(calls=30, self_time=0.6))
    outer.child(leaf.id).add(Node(calls=4, self_time=0.4))
    thread.add_value(ALLOCATIONS, outer, 500)
    thread.add_value(LIVE_BYTES, top.child(evil.id), 2048)
    thread.calls = {leaf.id: 44}
    frames = {frame.id: frame for frame in (main, left, right, leaf, evil)}
    return LiveTable(Profile(frames, [thread], window=Window(0, 2)))


def cells(table, sort, *chain):
    ids = {frame.name: key for key, frame in table.profile.frames.items()}
    rows = table.rows(sort, [ids[name] for name in chain])
    return [" ".join(line.split()) for line in table.lines(rows, sort, None)]


def test_sums_are_rates_and_levels_are_not(table):
    heading, first, *_ = cells(table, "cpu")
    assert heading == "v cpu total calls/s blocked waits/s allocations/s live waits on name"
    assert first == "60.0% 60.0% 22 - - 250 - leaf"
    assert cells(table, "live_bytes")[1] == r"0.0% 0.0% - - - - 2.0 KiB evil\x1b[2J"


def test_callers_divide_a_function_s_figures(table):
    assert cells(table, "cpu", "leaf")[1:] == [
        "30.0% 50.0% 15 - - 250 - right",
        "20.0% 0.0% 2.0 - - - - leaf",
        "10.0% 10.0% 5.0 - - - - left",
    ]
    assert cells(table, "cpu", "leaf", "left")[1:] == ["10.0% 10.0% 5.0 - - - - main"]
    assert cells(table, "cpu", "leaf", "left", "main")[1].endswith("[start of the thread]")


def test_counts_by_caller_take_the_place_of_the_tree_s(table):
    ids = {frame.name: key for key, frame in table.profile.frames.items()}
    table.profile.threads[0].callers = {ids["leaf"]: {ids["right"]: 38, ids["main"]: 6}}
    rows = cells(LiveTable(table.profile), "cpu", "leaf")
    assert (rows[1], rows[-1]) == ("30.0% 50.0% 19 - - 250 - right", "0.0% 0.0% 3.0 - - - - main")


@pytest.mark.parametrize(("width", "height"), [(1, 1), (20, 3), (40, 7), (80, 24), (300, 100)])
def test_the_screen_fits_any_terminal(table, width, height):
    browser = Browser("live_bytes")
    browser.show(table)
    for step in (lambda: browser.move(99), browser.open, browser.open, browser.open, browser.close):
        step()
        lines = browser.screen(width, height)
        assert len(lines) == height
        assert all(len(line.text) <= max(width, 4) and line.text.isprintable() for line in lines)

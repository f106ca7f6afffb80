"""Programs that take away something that the runtime holds. They must run on unharmed."""

from pathlib import Path

import pytest

from tests.support.server_tools import EVERY, FRESH_FUNCTIONS, HOT, NATIVE, on_variants

needs_wrgsbase = pytest.mark.skipif(
    "fsgsbase" not in Path("/proc/cpuinfo").read_text(), reason="programs cannot write GS here"
)


@on_variants(*EVERY)
@pytest.mark.parametrize(
    "steps",
    [
        pytest.param("heat empty go-on", id="by the program"),
        pytest.param("heat empty-from-outside go-on", id="from outside"),
        pytest.param(
            "masked-thread await-round empty-from-outside await-round go-on await-round",
            id="beside a thread that blocks all signals",
        ),
        pytest.param(
            "bus-handler heat bus-error empty go-on bus-error", id="with the program's own handler"
        ),
    ],
)
def test_profile_is_emptied(servers, steps):
    servers.out.mkdir()
    servers.record("taken_away", *steps.split()).assert_stopped_for("emptied")


@on_variants(*NATIVE)
@pytest.mark.parametrize(
    "way", ["syscall", "function", pytest.param("instruction", marks=needs_wrgsbase)]
)
def test_program_sets_the_gs_register(servers, way):
    recording = servers.record("taken_away", "heat", f"gs-by-{way}", "go-on", "check-gs")
    recording.assert_stopped_for("GS register")
    assert recording.calls["tiny"] >= HOT


@on_variants(*NATIVE)
def test_program_turns_the_time_stamp_counter_off(servers):
    recording = servers.record("taken_away", "heat", "tsc-off", "go-on")
    recording.assert_stopped_for("time stamp counter")
    assert recording.calls["tiny"] >= HOT


@on_variants(*NATIVE)
def test_program_installs_a_filter_that_kills(servers):
    recording = servers.record("taken_away", "heat", "sandbox", "go-on")
    recording.assert_stopped_for("seccomp filter")
    assert recording.calls["tiny"] >= HOT


@on_variants(*EVERY)
@pytest.mark.parametrize("step", ["reset-signals", "aio"])
def test_samples_go_on_after_the_sampling_signal_gets_another_action(servers, step):
    recording = servers.record("taken_away", "heat", step, "go-on", "afterwards")
    assert recording.tally("fresh_") == {1: FRESH_FUNCTIONS}
    assert (recording.calls["tiny"], recording.complete) == (2 * HOT, True)
    assert recording.samples["afterwards"] > 2

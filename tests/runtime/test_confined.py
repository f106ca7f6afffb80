"""Programs that give up rights or descriptors, or that start with few."""

import os
import resource
import shutil
from pathlib import Path

import pytest

from tests.support.fault_tools import system_calls
from tests.support.server_tools import (
    BOTH_COMPILERS,
    DYNAMIC,
    FRESH_FUNCTIONS,
    HOT,
    NATIVE,
    NATIVE_PATCHED,
    PATCHED,
    Recording,
    needs_root,
    on_variants,
)

WORKERS = 3
# No call is demoted in this mode, so each new path takes room in the profile.
EXACT = {"INSTRUMENT_MODE": "exact"}


@pytest.fixture
def unwritable():
    """An environment in which no profile can be made, so the runtime has something to say."""
    Path("file").touch()
    return {"INSTRUMENT_OUTPUT": Path("file/out").absolute()}


@on_variants(*PATCHED)
def test_data_file_on_descriptor_2_holds_only_the_programs_data(servers):
    steps = ("open-data", "limit-files", "paths", "write-data")
    for tree in (servers.off, servers.on):
        servers.run(tree / "confined", *steps, env=EXACT)
        assert Path("data").read_text() == "ours\n"


@on_variants(*DYNAMIC)
def test_plugin_loaded_later_does_not_write_to_a_reused_descriptor_2(servers, unwritable):
    for tree in (servers.off, servers.on):
        steps = ("open-data", "plugin", tree / "libplugin.so", "write-data")
        servers.run(servers.off / "confined", *steps, env=unwritable)
        assert Path("data").read_text() == "ours\n"


@on_variants(*PATCHED)
def test_standard_error_is_a_pipe_that_nobody_reads(servers, unwritable):
    def break_standard_error():
        reader, writer = os.pipe()
        os.dup2(writer, 2)
        os.close(reader)

    output = servers.run_as_off(
        "confined", "fresh", "print", env=unwritable, preexec_fn=break_standard_error
    )
    assert output == "served\n"


@on_variants(*NATIVE_PATCHED)  # QEMU writes a file of its own to show the maps
def test_standard_error_is_a_log_at_the_file_size_limit(servers):
    full_log = "x" * 1024
    Path("log").write_text(full_log)

    def append_to_full_log():
        os.dup2(os.open("log", os.O_WRONLY | os.O_APPEND), 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(full_log), len(full_log)))

    output = servers.run_as_off("confined", "fresh", "print", preexec_fn=append_to_full_log)
    assert (output, Path("log").read_text()) == ("served\n", full_log)


@on_variants(*PATCHED)
def test_file_size_limit_lowered_in_mid_run_stops_recording(servers):
    recording = servers.record("confined", "heat", "limit-files", "paths", "print", env=EXACT)
    recording.assert_stopped_for("file size limit")
    assert recording.calls["tiny"] == HOT


@on_variants(*NATIVE_PATCHED)
@pytest.mark.parametrize(
    "steps",
    [
        "use-all",
        pytest.param("setuid", marks=needs_root),
        pytest.param("chroot", marks=needs_root),
        pytest.param("close-all chroot setuid", marks=needs_root),
    ],
)
def test_new_functions_are_counted_when_the_profile_cannot_be_opened_again(servers, steps):
    Path("jail").mkdir()
    recording = servers.record("confined", *steps.split(), "fresh")
    assert recording.tally("fresh_") == {1: FRESH_FUNCTIONS}
    assert recording.complete


@needs_root
@on_variants("aarch64")
def test_recording_stops_if_the_profile_cannot_be_opened_again_under_qemu(servers):
    """QEMU cannot duplicate a mapping."""
    servers.record("confined", "setuid", "fresh").assert_stopped_for("permission was denied")


@needs_root
@on_variants(*BOTH_COMPILERS)
def test_profile_goes_on_growing_when_it_cannot_be_opened_again(servers):
    Path("jail").mkdir()
    steps = ("close-all", "chroot", "setuid", "use-all", "paths")
    recording = servers.record("confined", *steps, env=EXACT)
    outer = 50  # each of these is called once more, and calls all the fresh functions
    assert recording.tally("fresh_") == {outer + 1: outer, outer: FRESH_FUNCTIONS - outer}
    assert recording.complete


@needs_root
@on_variants(*NATIVE_PATCHED)
@pytest.mark.parametrize(
    "steps", ["workers setuid", "setuid workers", "close-all chroot setuid workers"]
)
def test_workers_without_privileges_are_counted(servers, steps):
    Path("jail").mkdir()
    recording = servers.record("confined", *steps.split(), "fresh", "heat")
    assert recording.tally("fresh_") == {WORKERS: FRESH_FUNCTIONS}
    assert (recording.calls["tiny"], recording.complete) == (WORKERS * HOT, True)


@needs_root
@on_variants(*BOTH_COMPILERS)
def test_plugin_loaded_after_chroot_is_counted(servers):
    for tree in (servers.off, servers.on):
        # The plugin has the same path inside the jail, so the report can find its names.
        plugin = tree / "libplugin.so"
        inside = Path("jail", plugin.relative_to("/"))
        inside.parent.mkdir(parents=True)
        shutil.copy(plugin, inside)
        assert servers.run(tree / "confined", "chroot", "plugin", plugin).stderr == ""
    recording = Recording(servers.out)
    assert recording.tally("fresh_") == {1: FRESH_FUNCTIONS}
    assert (recording.calls["run_plugin"], recording.complete) == (1, True)


@on_variants(*BOTH_COMPILERS)
def test_inherited_filter_may_kill_for_any_system_call_of_the_runtime(servers):
    calls = system_calls()
    # The runtime needs these two to find out what the filter does.
    calls.pop("clone", None)
    calls.pop("wait4", None)
    assert len(calls) > 20

    harmed = []
    for name, number in calls.items():
        launcher = (servers.off / "confined", "forbid", number, "exec")
        steps = ("fresh", "heat", "spin", "print")
        plain = servers.run(servers.off / "confined", "print", launcher=launcher, status=None)
        if plain.returncode:
            continue  # the dynamic loader or libc makes this call too
        result = servers.run(servers.on / "confined", *steps, launcher=launcher, status=None)
        if result.returncode or result.stdout != plain.stdout or result.stderr.count("\n") > 1:
            harmed.append(name)
    assert harmed == []


@on_variants(*NATIVE)
def test_no_timer_is_made_on_a_kernel_whose_timers_interrupt_sleeps(servers):
    old_kernel = ("setarch", "--uname-2.6")
    output = servers.run_as_off("confined", "heat", "spin", "timers", launcher=old_kernel)
    recording = Recording(servers.out)
    assert (output, recording.calls["tiny"]) == ("0 timers\n", HOT)
    assert "could not be sampled" in recording.warnings

"""A seccomp filter may refuse any system call of the runtime, and the program runs on."""

import errno
import re

import pytest

from tests.support.fault_tools import build_faults, system_calls
from tests.support.tools import (
    ROOT,
    profile,
    run,
)


def test_every_system_call_is_checked_against_filters():
    listed = re.findall(r"\{SYS_(\w+), ", (ROOT / "runtime_modules/core/seccomp.c").read_text())
    only_on_android = {"socket", "connect", "writev"}
    assert system_calls().keys() - only_on_android == set(listed) - {"rt_sigreturn"}


@pytest.mark.parametrize("how", [[errno.EPERM], [errno.EPERM, "again"], [0]], ids=str)
def test_each_system_call_may_be_refused_or_fatal(built, compiler, out, how):
    plain, ours = (build_faults(built, compiler, switch) / "filtered" for switch in ("OFF", "ON"))
    calls = system_calls()
    assert len(calls) > 20
    for name, number in calls.items():
        expected = run(plain, number, *how, status=None)
        if expected.returncode:
            continue
        result = run(ours, number, *how, env={"INSTRUMENT_OUTPUT": out}, status=None)
        assert (name, result.returncode, result.stdout) == (name, 0, expected.stdout)
        assert len(result.stderr.splitlines()) <= 1, (name, result.stderr)


def test_dormant_hooks_make_no_system_call_in_a_sandbox(built, compiler):
    run(build_faults(built, compiler) / "filtered", -1, env={"INSTRUMENT_MODE": "off"}, status=7)


def test_recording_stops_only_for_a_filter_that_could_kill_it(built, compiler):
    program, calls = build_faults(built, compiler) / "filtered", system_calls()
    report = profile("harmless", program, calls["getcwd"], 0)
    assert (report.calls["tiny"], report.complete) == (60_000, True)
    for report in (
        profile("fatal", program, calls["openat"], 0),
        profile("strict", program, -1, status=7),
    ):
        assert ("seccomp filter" in report.warnings, report.complete) == (True, False)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [("renameat", errno.ENOSPC, "full"), ("mkdirat", errno.EROFS, "read-only")],
)
def test_full_or_read_only_disk_costs_one_line(built, out, call, error, words):
    command = (build_faults(built, "gcc") / "filtered", system_calls()[call], error, "again")
    result = run(*command, env={"INSTRUMENT_OUTPUT": out})
    (line,) = result.stderr.splitlines()
    assert (result.stdout, words in line) == ("768\n", True)

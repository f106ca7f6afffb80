"""Allow and block lists that are given to `instrument run` or `instrument report`."""

import pytest

from tests.support.tools import (
    Report,
    instrument,
    profile,
    refusal,
)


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

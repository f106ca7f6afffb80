"""Programs that have their own entry point and no C library, so nothing runs their constructors."""

import pytest

from tests.support.tools import ON, PROJECTS, compiler_options, profile, run

pytestmark = pytest.mark.slow

ARGUMENTS = ("word", "other")


@pytest.fixture(params=["gcc", "clang", "aarch64-gcc"])
def no_libc(request, built):
    options = compiler_options(request.param)
    return built(f"no-libc-{request.param}", PROJECTS / "no_libc", ON, *options)


@pytest.mark.parametrize("program", ["static", "dynamic", "renamed", "by_file"])
def test_counts_exactly(no_libc, out, program):
    report = profile(out, no_libc / program, *ARGUMENTS, status=len(ARGUMENTS))
    assert (report.output, report.complete) == ("word", True)
    assert report.calls == {"run": 1, "step": 200_000}
    assert "run/step" in report.paths
    assert "has no C library" in report.warnings


def test_reads_its_settings_from_the_environment(no_libc, out):
    environment = {"INSTRUMENT_OUTPUT": out, "INSTRUMENT_MODE": "off"}
    result = run(no_libc / "static", *ARGUMENTS, status=len(ARGUMENTS), env=environment)
    assert (result.stdout, result.stderr, out.exists()) == ("word", "", False)


def test_runs_on_if_started_without_a_thread_pointer(no_libc):
    result = run(no_libc / "unseen", *ARGUMENTS, status=len(ARGUMENTS))
    assert result.stdout == "word"
    assert "it has no thread pointer" in result.stderr


def test_runs_with_a_linker_script_of_its_own(no_libc):
    result = run(no_libc / "scripted", *ARGUMENTS, status=len(ARGUMENTS))
    assert (result.stdout, result.stderr) == ("word", "")


def test_waits_for_a_libc_that_was_linked_by_hand(no_libc, out):
    report = profile(out, no_libc / "by_hand")
    assert (report.output, report.calls) == ("with libc\n", {"main": 1})
    assert "C library" not in report.warnings

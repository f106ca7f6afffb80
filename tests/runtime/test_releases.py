"""A program and a library that were built by different releases meet in one process.

The two runtimes cannot share their state, so only the first to start records. The program must be
unharmed, the recorded counts exact, and the report must say that the other side's are missing.
"""

import re
import shutil

import pytest

from tests.support.releases import unpack_earlier_release
from tests.support.tools import ON, PROJECTS, ROOT, Report, build, compiler_options, once, run

HOT = 20000
PROGRAM_CALLS = {"main": 1, "call_program": 3, "call_both": 3, "in_program": 6 * HOT}
LIBRARY_CALLS = {"call_back": 1, "in_library": 3 * HOT}
COMPILERS = ["gcc", pytest.param("aarch64-gcc", marks=pytest.mark.slow)]


def make_later_release(folder):
    """Copies this release, and raises the version of its state."""
    for name in ("cmake", "instrument", "runtime_modules"):
        shutil.copytree(ROOT / name, folder / name)
    header = folder / "runtime_modules" / "core" / "process.h"
    text, count = re.subn(
        r"#define STATE_VERSION \d+", "#define STATE_VERSION 999", header.read_text()
    )
    assert count == 1
    header.write_text(text)


@pytest.fixture
def build_with(shared):
    """Builds projects/releases with the "earlier", the "present" or a "later" release."""

    def build_once(release, compiler, *options):
        package = ROOT
        if release == "earlier":
            package = once(shared / "earlier-release", unpack_earlier_release)
        elif release == "later":
            package = once(shared / "later-release", make_later_release)

        def make(tree):
            entry = f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={package}/cmake/instrument.cmake"
            folders = ("-S", PROJECTS / "releases", "-B", tree)
            run("cmake", *folders, "-GNinja", entry, ON, *compiler_options(compiler), *options)
            build(tree)

        return once(shared / "built" / "-".join(["releases", release, compiler, *options]), make)

    return build_once


def run_mixed(program, library_tree, out, **environment):
    """Runs a program with another tree's library. Returns its report and its standard error."""
    result = run(
        program, env={"INSTRUMENT_OUTPUT": out, "LD_LIBRARY_PATH": library_tree, **environment}
    )
    assert result.stdout == "done\n"
    return Report(out), result.stderr


def assert_says_that_calls_are_missing(report):
    assert not report.complete
    assert "another release" in report.warnings


@pytest.mark.parametrize("program", ["linked", "loading"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_one_release_records_both_sides(build_with, compiler, program, out):
    tree = build_with("present", compiler)
    report, errors = run_mixed(tree / program, tree, out)
    assert report.calls == PROGRAM_CALLS | LIBRARY_CALLS
    assert (report.complete, report.warnings, errors) == (True, "", "")


@pytest.mark.parametrize("program", ["linked", "loading"])
@pytest.mark.parametrize("compiler", COMPILERS)
def test_present_program_with_earlier_library(build_with, compiler, program, out):
    library_tree = build_with("earlier", compiler)
    report, _ = run_mixed(build_with("present", compiler) / program, library_tree, out)
    assert report.calls == PROGRAM_CALLS
    assert_says_that_calls_are_missing(report)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_earlier_program_linked_with_present_library(build_with, compiler, out):
    """That release's programs start to record only after their libraries have."""
    library_tree = build_with("present", compiler)
    report, _ = run_mixed(build_with("earlier", compiler) / "linked", library_tree, out)
    assert report.calls == LIBRARY_CALLS
    assert_says_that_calls_are_missing(report)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_earlier_program_that_loads_present_library(build_with, compiler, out):
    library_tree = build_with("present", compiler)
    report, errors = run_mixed(build_with("earlier", compiler) / "loading", library_tree, out)
    assert report.calls == PROGRAM_CALLS
    assert_says_that_calls_are_missing(report)
    (line,) = errors.splitlines()
    assert "another release" in line


@pytest.mark.slow
@pytest.mark.parametrize("program", ["linked", "loading"])
@pytest.mark.parametrize("releases", [("present", "later"), ("later", "present")], ids="-".join)
def test_later_release(build_with, releases, program, out):
    program_tree, library_tree = (build_with(release, "gcc") for release in releases)
    report, errors = run_mixed(program_tree / program, library_tree, out)
    assert report.calls == PROGRAM_CALLS
    assert_says_that_calls_are_missing(report)
    (line,) = errors.splitlines()
    assert "another release" in line


@pytest.mark.slow
def test_dormant_library_of_an_earlier_release_is_missed_only_if_woken(build_with, tmp_path):
    library_tree = build_with("earlier", "gcc", "-DINSTRUMENT_DEFAULT_MODE=off")
    program = build_with("present", "gcc") / "linked"
    report, errors = run_mixed(program, library_tree, tmp_path / "dormant")
    assert (report.calls, report.complete, errors) == (PROGRAM_CALLS, True, "")

    report, _ = run_mixed(program, library_tree, tmp_path / "woken", INSTRUMENT_MODE="adaptive")
    assert report.calls == PROGRAM_CALLS
    assert_says_that_calls_are_missing(report)

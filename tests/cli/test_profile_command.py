"""`instrument profile` configures, builds, runs and reports in one step."""

import json

import pytest

from tests.support.tools import (
    Report,
    instrument,
    write_project,
)

WORK = {"main": 1, "work": 3}


@pytest.fixture
def source(tmp_path):
    return write_project(tmp_path / "source")


def test_instrument_profile(source):
    before = sorted(source.rglob("*"))
    result = instrument("profile", source, "--format", "json")
    assert {
        f["name"]: f["calls"] for f in json.loads(result.stdout)["frames"] if f["calls"]
    } == WORK
    assert sorted(source.rglob("*")) == before
    assert Report(cwd=source).calls == WORK


@pytest.mark.slow
def test_instrument_profile_passes_on_arguments_and_status(source, tree):
    (source / "main.c").write_text("int main(int argc, char **argv) { return argc + EXTRA; }")
    arguments = (source, "-B", tree, "-DCMAKE_C_FLAGS=-DEXTRA=4", "--", "app", "-B", "x")
    assert "main.c:1" in instrument("profile", *arguments, status=7).stdout


@pytest.mark.slow
def test_instrument_profile_runs_the_tests_of_a_project_with_several_programs(source, tree):
    write_project(source, "add_executable(other main.c)")
    assert "app, other" in instrument("profile", source, "-B", tree, status=2).stderr
    tests = "enable_testing()\nadd_test(a app)\nadd_test(b other)"
    write_project(source, f"add_executable(other main.c)\n{tests}")
    assert "2 processes" in instrument("profile", source, "-B", tree).stdout

"""Builds that the plugin does not reach by itself are profiled, or the report says why not."""

import json
from pathlib import Path

import pytest

from tests.support.tools import (
    CMAKES,
    ON,
    Report,
    configure,
    instrument,
    refusal,
    run,
    write_project,
)

WORK = {"main": 1, "work": 3}
TESTS_AND_PACKAGE = """
    enable_testing()
    add_test(NAME app COMMAND app)
    install(TARGETS app)
    include(CPack)
"""
STEPS = ("configure", "build", "test", "package")
DEBIANS_CMAKE = "/usr/bin/cmake"  # 3.25, the first with workflows


def presets(name, variables):
    """Returns a presets file with the workflow `all NAME`, which has a step of each type."""
    later = {"name": name, "configurePreset": name}
    first = {"name": name, "generator": "Ninja", "binaryDir": f"build/{name}"}
    steps = [{"type": step, "name": name} for step in STEPS]
    return {
        "version": 6,
        "configurePresets": [{**first, "cacheVariables": variables}],
        "buildPresets": [later],
        "testPresets": [later],
        "packagePresets": [{**later, "generators": ["TGZ"]}],
        "workflowPresets": [{"name": f"all {name}", "steps": steps}],
    }


@pytest.fixture
def source(tmp_path, monkeypatch):
    """The current folder: a project with the presets `on` and `off`, in files of their own."""
    folder = write_project(tmp_path / "source", TESTS_AND_PACKAGE)
    (folder / "presets").mkdir()
    (folder / "presets/on.json").write_text(json.dumps(presets("on", {"ENABLE_PROFILING": "ON"})))
    (folder / "presets/off.json").write_text(json.dumps(presets("off", {})))
    top = {"version": 6, "include": ["presets/on.json", "presets/off.json"]}
    (folder / "CMakePresets.json").write_text(json.dumps(top), "utf-8-sig")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize("cmake", [DEBIANS_CMAKE, CMAKES["4"]], ids=["3.25", "4"])
def test_workflow_is_profiled(source, cmake, monkeypatch):
    monkeypatch.setenv("INSTRUMENT_CMAKE", str(cmake))
    output = instrument("cmake", "--workflow", "--preset", "all on").stdout
    assert output.count("profiling is ON") == 1
    assert 'Executing workflow step 4 of 4: package preset "on"' in output
    assert Report().calls == WORK  # from the test step
    instrument("verify", *source.glob("build/on/*.tar.gz"), "--expect", "instrumented")


@pytest.mark.slow
def test_workflow_options_and_a_failing_step(source):
    top = {"version": 9, "include": ["${sourceDir}/$penv{FOLDER}/on.json"]}
    Path("CMakePresets.json").unlink()
    Path("other.json").write_text(json.dumps(top))
    Path("build/on").mkdir(parents=True)
    Path("build/on/CMakeCache.txt").write_text("STALE:BOOL=ON\n")
    Path("main.c").write_text(Path("main.c").read_text().replace("return 0", "return 1"))
    options = ("all on", "--fresh", "--presets-file", "other.json")
    result = instrument("cmake", "--workflow", *options, env={"FOLDER": "presets"}, status=8)
    assert "step 3 of 4" in result.stdout
    assert "step 4 of 4" not in result.stdout
    assert "STALE" not in Path("build/on/CMakeCache.txt").read_text()
    assert Report().calls == WORK


def test_other_workflows_are_left_to_cmake(source):
    result = instrument("cmake", "--workflow", "--preset=all off")
    assert (result.stderr, Path("build/off/instrument").exists()) == ("", False)
    instrument("verify", "build/off/app", "--expect", "clean")
    for options in (["--list-presets"], ["--preset", "all"], ["all on", "--bad"], ["--preset"]):
        ours = instrument("cmake", "--workflow", *options, status=None)
        plain = run("cmake", "--workflow", *options, status=ours.returncode)
        assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)


def test_report_tells_that_plain_cmake_loaded_no_plugin(source):
    run("cmake", "--preset", "off")
    assert "found no profile near this folder" in refusal("report")
    run("cmake", "--preset", "on")
    for paths in ([], ["build/on"]):
        message = refusal("report", *paths)
        assert "build/on has ENABLE_PROFILING on, but is not profiled" in message
        assert "`instrument cmake ...`" in message


def test_an_older_run_does_not_hide_that_the_plugin_was_not_loaded(source):
    instrument("cmake", "--workflow", "--preset", "all on")
    assert "not profiled" not in instrument("report").stderr
    run("cmake", "--preset", "on", "--fresh")
    for paths in ([], ["build/on"]):
        assert "latest run is from an earlier build" in instrument("report", *paths).stderr


def test_a_projects_own_switch_is_not_blamed_on_plain_cmake(source):
    entry = f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={instrument('path').stdout.strip()}"
    run("cmake", "--preset", "on", entry, "-DINSTRUMENT_ENABLE=OFF")
    assert "configured with profiling off" in refusal("report", "build/on")


SUPERBUILD = """
cmake_minimum_required(VERSION 3.22)
project(super NONE)
include(ExternalProject)
set(common SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner INSTALL_COMMAND true)
ExternalProject_Add(inner ${common})
ExternalProject_Add(tool ${common} CMAKE_ARGS -DCMAKE_TOOLCHAIN_FILE=)
ExternalProject_Add(blocked ${common})
"""


def test_report_names_the_external_projects_that_were_skipped(tmp_path, tree):
    source = write_project(tmp_path / "source" / "inner").parent
    (source / "CMakeLists.txt").write_text(SUPERBUILD)
    configure(source, tree, ON, "-DINSTRUMENT_BLOCK=target:blocked")
    for paths in ([], [tree]):
        message = refusal("report", *paths)
        assert "tool (it is a tool for the build machine)" in message
        assert "blocked (the block list names it)" in message
        assert "inner (" not in message

"""The five ways of switching on, and that OFF is as if the plugin were not there."""

import json
import os
import shlex
import shutil

import pytest

from tests.support.tools import (
    CMAKES,
    INSTRUMENT,
    ON,
    PROJECTS,
    ROOT,
    Report,
    build,
    configure,
    instrument,
    refusal,
    run,
    write_project,
)

WORK = {"main": 1, "work": 3}


@pytest.fixture
def source(tmp_path):
    return write_project(tmp_path / "source")


@pytest.fixture
def entry():
    return instrument("path").stdout.strip()


def is_profiled(tree):
    build(tree)
    shutil.rmtree(tree / "instrument" / "profiles", ignore_errors=True)
    run(tree / "app")
    has_profile = (tree / "instrument" / "profiles").exists()
    assert not has_profile or Report(tree).calls == WORK
    return has_profile


def in_shell(script):
    return run("sh", "-ec", f'eval "$({shlex.join(INSTRUMENT)} env)"\n{script}')


@pytest.mark.parametrize("version", CMAKES)
def test_instrument_cmake_prints_one_short_summary(source, tree, version):
    result = configure(source, tree, ON, env={"INSTRUMENT_CMAKE": CMAKES[version]})
    ours = [line for line in result.stdout.splitlines() if line.startswith("-- instrument: ")]
    assert len(ours) == 2
    assert "in 1 of 1 targets" in ours[0]
    assert result.stderr == ""
    assert is_profiled(tree)


def test_instrument_env_then_plain_cmake(source, tree):
    in_shell("cmake -S source -B build -D ENABLE_PROFILING:BOOL=yes; cmake --build build -j")
    assert is_profiled(tree)


@pytest.mark.parametrize(
    ("version", "variable"),
    [("4", "CMAKE_PROJECT_TOP_LEVEL_INCLUDES"), ("3.22", "CMAKE_PROJECT_INCLUDE_BEFORE")],
)
def test_entry_file(source, tree, entry, version, variable):
    run(CMAKES[version], "-S", source, "-B", tree, f"-D{variable}={entry}", ON)
    assert is_profiled(tree)


@pytest.mark.slow
def test_find_package(source, tree):
    write_project(source, "find_package(Instrument REQUIRED)")
    run("cmake", "-S", source, "-B", tree)
    assert not is_profiled(tree)
    assert run("cmake", tree, ON).stderr == ""
    assert is_profiled(tree)
    assert instrument("cmake", tree, ON).stderr == ""
    assert is_profiled(tree)


@pytest.mark.slow
@pytest.mark.parametrize("version", CMAKES)
def test_presets(source, version):
    presets = [
        {"name": name, "generator": "Ninja", "binaryDir": f"../{name}", "cacheVariables": variables}
        for name, variables in (("on", {"ENABLE_PROFILING": "ON"}), ("off", {}))
    ]
    (source / "CMakePresets.json").write_text(
        json.dumps({"version": 3, "configurePresets": presets})
    )
    how = {"cwd": source, "env": {"INSTRUMENT_CMAKE": CMAKES[version]}}
    instrument("cmake", "--preset", "on", **how)
    assert "preload" not in instrument("cmake", "--preset=off", **how).stdout
    assert is_profiled(source.parent / "on")
    assert not is_profiled(source.parent / "off")


@pytest.mark.slow
def test_cache_script_and_configuring_in_place(source, tree, tmp_path):
    (tmp_path / "on.cmake").write_text('set(ENABLE_PROFILING ON CACHE BOOL "mine")')
    tree.mkdir()
    assert instrument("cmake", "-C", "../on.cmake", "../source", cwd=tree).stderr == ""
    assert is_profiled(tree)


def test_shim_passes_other_modes_through():
    assert instrument("cmake", "-E", "echo", ON, "--", "--help").stdout == f"{ON} -- --help\n"
    assert instrument("cmake", "--version").stdout == run("cmake", "--version").stdout


def outputs(tree):
    build(tree)
    files = [p for p in tree.rglob("*") if p.suffix in (".o", ".a", ".so") or p.name == "app"]
    return {p: p.read_bytes() for p in [*files, tree / "build.ninja"] if p.is_file()}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["shim", "entry"])
@pytest.mark.parametrize("switch", [[], ["-DENABLE_PROFILING=OFF"]], ids=["unset", "off"])
def test_off_builds_the_same_bytes_with_no_python(tree, tmp_path, entry, way, switch):
    command = [
        "-S",
        PROJECTS / "libraries",
        "-B",
        tree,
        "-GNinja",
        "-DCMAKE_BUILD_TYPE=Debug",
        *switch,
    ]
    run("cmake", *command)
    expected = outputs(tree)
    shutil.rmtree(tree)

    spy = tmp_path / "python3"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/python-ran\nexit 1\n")
    spy.chmod(0o755)
    if way == "entry":
        command = ["cmake", *command, f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={entry}"]
    else:
        command = [ROOT / "cmake" / "bin" / "cmake", *command]
    result = run(*command, env={"INSTRUMENT_PYTHON": spy})
    assert "instrument" not in (result.stdout + result.stderr).replace(str(tmp_path), "")
    found = outputs(tree)
    if way == "entry":  # which lists the entry file among those that cause a new configure
        del expected[tree / "build.ninja"], found[tree / "build.ninja"]
    assert found == expected
    assert not (tmp_path / "python-ran").exists()
    run(*command, ON, env={"INSTRUMENT_PYTHON": spy}, status=1)
    assert (tmp_path / "python-ran").exists()


@pytest.mark.slow
def test_off_on_off_with_ccache_ends_as_it_began(source, tree, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    configure(source, tree, "-DCMAKE_C_COMPILER_LAUNCHER=ccache", "-DFOO=1")
    assert not is_profiled(tree)
    first = (tree / "app").read_bytes()
    configure(source, tree, ON)
    assert is_profiled(tree)
    configure(source, tree, "-DENABLE_PROFILING=OFF")
    assert not is_profiled(tree)
    assert (tree / "app").read_bytes() == first
    assert "FOO:UNINITIALIZED=1" in (tree / "CMakeCache.txt").read_text()
    assert "profiling off" in refusal("explain", tree)


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_second_configure_rebuilds_nothing(tree, generator):
    configure(PROJECTS / "libraries", tree, ON, generator=generator)
    assert "Building" in build(tree).stdout
    configure(PROJECTS / "libraries", tree, ON, generator=generator)
    run("cmake", tree)
    output = build(tree).stdout
    assert "Building" not in output
    assert "Linking" not in output


@pytest.mark.slow
def test_changing_the_compiler_keeps_the_switch(source, tree):
    how = {"env": {"INSTRUMENT_CMAKE": CMAKES["3.22"]}}
    for name in ("gcc", "clang-19"):
        configure(source, tree, ON, f"-DCMAKE_C_COMPILER={name}", **how)
        assert is_profiled(tree)
    assert "-fxray-instrument" in instrument("explain", tree).stdout
    run(CMAKES["3.22"], tree, "-DCMAKE_C_COMPILER=gcc")
    assert "profiling off" in refusal("explain", tree)


@pytest.mark.slow
def test_users_own_includes_still_run(source, tree, tmp_path):
    for name in ("before", "top"):
        (tmp_path / f"{name}.cmake").write_text(f'message(STATUS "ran {name}")')
    write_project(source, before=f"set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES {tmp_path}/top.cmake)")
    for options in ([f"-DCMAKE_PROJECT_INCLUDE_BEFORE={tmp_path}/before.cmake", ON], [ON]):
        output = configure(source, tree, *options).stdout
        assert output.count("ran before") == output.count("ran top") == 1
    assert is_profiled(tree)


def test_shim_fails_when_the_project_keeps_the_plugin_out(source, tree):
    write_project(source, before='set(CMAKE_PROJECT_INCLUDE_BEFORE "")')
    assert "replaced CMAKE_PROJECT_INCLUDE_BEFORE" in configure(source, tree, ON, status=1).stderr


def test_shim_fails_when_nothing_is_left_to_inject(source, tree):
    result = configure(source, tree, ON, "-DINSTRUMENT_BLOCK=target:*", status=1)
    assert "leave out every target" in result.stderr
    (source / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.22)\nproject(none C)")
    assert "no program or library" in configure(source, tree, ON, status=1).stderr


OWN_OPTION = 'option(ENABLE_PROFILING "Use gprof" {})\n'
USES_IT = "if(ENABLE_PROFILING)\ntarget_compile_options(app PRIVATE -pg)\nendif()"


@pytest.mark.slow
def test_projects_own_option_is_named_and_the_profile_is_good(source, tree, compiler):
    write_project(source, OWN_OPTION.format("OFF") + USES_IT)
    environment = {"CC": {"gcc": "gcc", "clang": "clang-19"}[compiler]}
    assert "INSTRUMENT_ENABLE" in configure(source, tree, ON, env=environment).stderr
    assert is_profiled(tree)
    result = configure(source, tree, "-DINSTRUMENT_ENABLE=ON", "-DENABLE_PROFILING=OFF")
    assert result.stderr == ""
    assert is_profiled(tree)


@pytest.mark.slow
@pytest.mark.parametrize("place", ["body", "before"])
def test_projects_default_never_turns_us_on(source, tree, entry, place):
    write_project(source, **{place: OWN_OPTION.format("ON")})
    for _ in range(2):
        run("cmake", "-S", source, "-B", tree, f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={entry}")
        assert not is_profiled(tree)


@pytest.mark.slow
@pytest.mark.parametrize("place", ["body", "before"])
def test_project_cannot_force_us_off(source, tree, place):
    write_project(source, **{place: 'set(ENABLE_PROFILING OFF CACHE BOOL "No" FORCE)'})
    configure(source, tree, ON)
    run("cmake", tree)
    assert is_profiled(tree)


@pytest.mark.slow
def test_build_tree_outlives_the_package(source, tree, tmp_path):
    copy = tmp_path / "package é"
    for part in ("cmake", "instrument", "runtime_modules"):
        shutil.copytree(ROOT / part, copy / part)
    environment = {"INSTRUMENT_PYTHON": INSTRUMENT[0]}
    run(copy / "cmake/bin/cmake", "-S", source, "-B", tree, "-GNinja", ON, env=environment)
    assert is_profiled(tree)
    shutil.rmtree(copy)
    assert "is gone" in run("cmake", tree).stderr
    assert not is_profiled(tree)


def test_only_the_build_tree_is_written(source, tree):
    before = {path: os.stat(path).st_mtime_ns for path in [source, *source.rglob("*")]}
    configure(source, tree, ON)
    assert is_profiled(tree)
    assert {path: os.stat(path).st_mtime_ns for path in [source, *source.rglob("*")]} == before

"""The project and its tools see the policies, variables, options and commands of OFF."""

import json
import re

import pytest

from tests.support.tools import (
    CMAKES,
    ON,
    build,
    compiler_options,
    configure,
    instrument,
    profile,
    run,
    write_project,
)

WORK = {"main": 1, "work": 3}

# Writes every policy and variable, apart from ours, as the project sees them.
OLD_PROJECT = r"""
cmake_minimum_required(VERSION 2.6)
project(old C)
if(FINDS_US)
  find_package(Instrument REQUIRED)
endif()
add_executable(app main.c)
enable_testing()
add_test(runs app)
get_cmake_property(names VARIABLES)
foreach(name ${names})
  if(NOT name MATCHES "nstrument|INSTRUMENT|PROFILING|PROJECT_INCLUDE|FINDS_US")
    file(APPEND "${CMAKE_BINARY_DIR}/seen" "${name}=${${name}}\n")
  endif()
endforeach()
foreach(number RANGE 1000 1128)
  string(REGEX REPLACE "^1(...)$" "CMP0\\1" policy ${number})
  cmake_policy(GET ${policy} value)
  file(APPEND "${CMAKE_BINARY_DIR}/seen" "${policy}=${value}\n")
endforeach()
"""


@pytest.mark.parametrize("way", ["entry file", "shim", "find_package"])
def test_an_old_project_keeps_its_policies_and_variables(tmp_path, way):
    source = write_project(tmp_path / "source")
    (source / "CMakeLists.txt").write_text(OLD_PROJECT)
    options = {
        "entry file": ["-DCMAKE_PROJECT_INCLUDE_BEFORE=" + instrument("path").stdout.strip()],
        "shim": [],
        "find_package": [
            "-DFINDS_US=ON",
            "-DInstrument_DIR=" + instrument("path", "--folder").stdout.strip(),
        ],
    }[way]

    def seen(name, *options):
        tree = tmp_path / name
        if way == "shim":
            environment = {"INSTRUMENT_CMAKE": CMAKES["3.22"]}
            result = configure(source, tree, *options, env=environment)
        else:
            result = run(CMAKES["3.22"], "-S", source, "-B", tree, "-GNinja", *options)
        assert "CMP0011" not in result.stderr
        assert "-rdynamic" in (tree / "build.ninja").read_text()
        return (tree / "seen").read_text().replace(str(tree), "TREE").splitlines()

    plain = seen("plain")
    assert "CMP0065=" in plain
    assert seen("off", *options, "-DENABLE_PROFILING=OFF") == plain
    assert seen("on", *options, ON) == plain
    build(tmp_path / "on")
    assert "Warning" not in run("ctest", cwd=tmp_path / "on").stderr
    assert profile(tmp_path / "out", tmp_path / "on" / "app").calls == WORK


def test_the_project_can_write_out_a_targets_options(tmp_path, tree, out):
    body = """
        target_compile_options(app PRIVATE -Wall)
        target_link_options(app PRIVATE -Wl,-O1)
        file(GENERATE OUTPUT options CONTENT
            "$<TARGET_PROPERTY:app,COMPILE_OPTIONS> $<TARGET_PROPERTY:app,LINK_OPTIONS>")
    """
    configure(write_project(tmp_path / "source", body, languages="C ASM"), tree, ON)
    assert (tree / "options").read_text() == "-Wall -Wl,-O1"
    build(tree)
    assert profile(out, tree / "app").calls == WORK


def commands_in(tree):
    entries = json.loads((tree / "compile_commands.json").read_text())
    return [entry["command"].split() for entry in entries]


def test_compile_commands_are_those_of_off(tmp_path, compiler):
    source = write_project(tmp_path / "source")
    options = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", *compiler_options(compiler))
    configure(source, tmp_path / "off", *options)
    configure(source, tmp_path / "on", *options, ON)
    assert commands_in(tmp_path / "on") == commands_in(tmp_path / "off")


TIDY_CHECKS = "-*,readability-else-after-return"
UNTIDY = "int sign(int n) { if (n < 0) { return -1; } else { return 1; } }\n"
WITH_HEADER = "target_precompile_headers(app PRIVATE <stddef.h>)"


def findings(text):
    return re.findall(r"(?:warning|error): .*|\] \[\w+\] Line .*|completed, \d+ errors", text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "generator", "body"),
    [("gcc", "Ninja", ""), ("gcc", "Unix Makefiles", ""), ("clang", "Ninja", WITH_HEADER)],
)
def test_clangd_and_clang_tidy_say_the_same_as_when_off(tmp_path, compiler, generator, body):
    source = write_project(tmp_path / "source", body)
    with (source / "main.c").open("a") as main:
        main.write(UNTIDY)
    options = [*compiler_options(compiler), "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    options.append(f"-DCMAKE_C_CLANG_TIDY=clang-tidy-19;--checks={TIDY_CHECKS}")

    def said(switch):
        tree = tmp_path / switch
        configure(source, tree, *options, f"-DENABLE_PROFILING={switch}", generator=generator)
        built = build(tree)
        tidy = run("clang-tidy-19", "-p", tree, f"--checks={TIDY_CHECKS}", source / "main.c")
        clangd = run("clangd-19", f"--compile-commands-dir={tree}", f"--check={source}/main.c")
        return [findings(each.stdout + each.stderr) for each in (built, tidy, clangd)]

    when_off = said("OFF")
    assert [len(each) for each in when_off] == [1, 1, 1]
    assert said("ON") == when_off
    assert profile(tmp_path / "out", tmp_path / "ON" / "app").calls == WORK

"""Tools that the environment names, as conda's does, are used."""

import shutil
from pathlib import Path

import pytest

from instrument.base.tools import require_tool
from tests.support.tools import ON, Report, build, configure, instrument, once, run, write_project


@pytest.fixture
def recorded(shared):
    """The profile of a C++ program, whose function `work` is on line 1."""

    def record(folder):
        source = write_project(folder / "source", languages="CXX")
        (source / "main.c").rename(source / "main.cpp")
        lists = source / "CMakeLists.txt"
        lists.write_text(lists.read_text().replace("main.c", "main.cpp"))
        configure(source, folder / "build", ON)
        build(folder / "build")
        run(folder / "build" / "app", env={"INSTRUMENT_OUTPUT": folder / "out"})

    return once(shared / "named-tools", record) / "out"


def spy_on(tool, name="tool-1.0"):
    """Returns a program that runs `tool`, and leaves a file whose name ends in .ran."""
    program = Path(name).absolute()
    program.write_text(f'#!/bin/sh\n: >{program}.ran\nexec {shutil.which(tool)} "$@"\n')
    program.chmod(0o755)
    return program


def work_in(folder, **variables):
    frame = Report(folder, env=variables)["work"]
    return frame["name"], frame["file"], frame["line"]


WORK = ("work()", "main.cpp", 1)


def test_tools_that_are_not_on_the_path(recorded, tmp_path):
    tools = {"CXXFILT": spy_on("c++filt", "one"), "ADDR2LINE": spy_on("addr2line", "other")}
    assert Report(recorded, env={"PATH": tmp_path})["_Z4workv"]["line"] is None
    assert work_in(recorded, PATH=tmp_path, **tools) == WORK
    assert work_in(recorded, PATH=tmp_path, CXXFILT="one", ADDR2LINE="other") == WORK


@pytest.mark.parametrize(
    ("variable", "tool"),
    [
        ("CXXFILT", "c++filt"),
        ("ADDR2LINE", "addr2line"),
        ("ADDR2LINE", "llvm-addr2line"),
        ("LLVM_SYMBOLIZER_PATH", "llvm-symbolizer"),
    ],
)
def test_named_tool_comes_before_those_on_the_path(recorded, variable, tool):
    assert work_in(recorded, **{variable: spy_on(tool)}) == WORK
    assert Path("tool-1.0.ran").exists()


@pytest.mark.parametrize("value", ["", "/nowhere/tool", "/bin/false"])
def test_named_tool_that_does_not_work_costs_nothing(recorded, value):
    assert work_in(recorded, CXXFILT=value, ADDR2LINE=value) == WORK


def test_doctor_shows_which_tool_is_used():
    variables = {"CXXFILT": spy_on("c++filt"), "ADDR2LINE": "/nowhere/tool"}
    rows = [line.split() for line in instrument("doctor", env=variables).stdout.splitlines()]
    assert ["ok", "demangling", str(variables["CXXFILT"])] in rows
    assert ["missing", "ADDR2LINE", "/nowhere/tool"] in [row[:3] for row in rows]


@pytest.mark.parametrize("tool", ["ar", "ld", "nm", "objcopy"])
def test_build_steps_take_a_named_tool_only_if_the_path_has_none(tool, tmp_path, monkeypatch):
    named = str(spy_on(tool))
    monkeypatch.setenv(tool.upper(), named)
    assert require_tool(tool) == shutil.which(tool)  # The named one may be a cross tool.
    monkeypatch.setenv("PATH", str(tmp_path))
    assert require_tool(tool) == named

"""Addresses become names and source lines, wherever the binary and its debug file are."""

import os
import shutil

import pytest

from instrument.readers.load import load
from instrument.symbols import tools as symbol_tools
from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    flag_options,
    profile,
    refusal,
    run,
    write_project,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "tool"),
    [
        ("gcc", "-O2", "addr2line"),
        ("gcc", "-O0", "llvm-symbolizer"),
        ("gcc", "-O2 -gdwarf-5", "llvm-symbolizer"),
        ("clang", "-O0 -gdwarf-4", "addr2line"),
        ("clang", "-O0 -gdwarf-5", "llvm-symbolizer"),
    ],
)
def test_lines_with_either_tool(tmp_path, tree, out, monkeypatch, name, flags, tool):
    source = write_project(
        tmp_path / "s", f"target_include_directories(app PRIVATE {PROJECTS}/programs)"
    )
    shutil.copy(PROJECTS / "programs" / "calls.c", source / "main.c")
    configure(source, tree, ON, *compiler_options(name), *flag_options(flags))
    build(tree)
    run(tree / "app", "few", env={"INSTRUMENT_OUTPUT": out})
    reader = symbol_tools.LineReader(shutil.which(tool), is_addr2line=tool == "addr2line")
    monkeypatch.setattr(symbol_tools, "find_line_readers", lambda: [reader])
    places = {frame.name: (frame.file, frame.line) for frame in load([out]).frames.values()}
    assert places["leaf"] == ("main.c", 6)
    assert places["in_header"] == (f"{PROJECTS}/programs/header.h", 4)


def test_stripped_binary_is_named_through_its_debug_file(calls, tmp_path, out):
    run("objcopy", "--only-keep-debug", "--compress-debug-sections=zstd", calls, "names.dbg")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=names.dbg", calls, "stripped")
    assert profile(out, tmp_path / "stripped", "few")["leaf"]["line"] == 6

    build_id = run("readelf", "-n", calls).stdout.partition("Build ID: ")[2].split()[0]
    moved = tmp_path / "symbols" / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    moved.parent.mkdir(parents=True)
    os.rename("names.dbg", moved)
    nameless = Report(out)
    assert "no readable symbols" in nameless.warnings
    assert sorted(nameless.calls.values()) == [1, 1, 2, 8]
    assert all(name.startswith("stripped+0x") for name in nameless.calls)
    assert Report(out, "--symbols", "symbols")["leaf"]["calls"] == 8


def test_moved_binary_is_found_by_build_id(calls, tmp_path, out):
    profile(out, shutil.copy(calls, tmp_path), "few")
    os.renames("calls", "elsewhere/bin/calls")
    assert "is gone since the run" in refusal("report", out)
    assert Report(out, "--symbols", "elsewhere")["leaf"]["calls"] == 8


def test_debug_information_that_dwz_has_shared(calls, tmp_path, out):
    expected = profile(out, shutil.copy(calls, tmp_path), "few")
    shutil.copy(calls, "twin")
    run("dwz", "--multifile", tmp_path / "common.debug", "calls", "twin")
    report = Report(out, env={"ADDR2LINE": "addr2line"})
    assert report.warnings == ""
    for name in expected.calls:
        assert (report[name]["file"], report[name]["line"]) == (
            expected[name]["file"],
            expected[name]["line"],
        )
    assert "??" not in str(report.frames)
    only_binutils = {"PATH": tmp_path, "ADDR2LINE": shutil.which("addr2line")}
    assert "install llvm-symbolizer" in Report(out, env=only_binutils).warnings

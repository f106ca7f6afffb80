"""The oldest and the newest of each tool. CI has one case of each; `-m ""` runs them all."""

import json
import shutil
import sys
from itertools import product
from pathlib import Path

import pytest

from tests.support.tools import (
    CMAKES,
    COMPILERS,
    ON,
    PROJECTS,
    ROOT,
    build,
    compiler_options,
    configure,
    flag_options,
    profile,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

NUMBERS = {"main": 1, "two": 2, "three": 3, "four": 4, "five": 5}
LINKERS = ("bfd", "gold", "lld", "mold")
FLAGS = ("-O0", "-O2", "-O2 -flto")
IN_CI = {
    ("gcc-11", "gold", "3.22", "-O2"),
    ("newest-gcc", "mold", "4", "-O2 -flto"),
    ("clang-14", "lld", "3.22", "-O2"),
    ("newest-clang", "bfd", "4", "-O2"),
}


def can_link(compiler, linker, flags):
    """Says whether a plain build works with these tools."""
    if (compiler, linker) == ("newest-gcc", "gold"):
        return False  # conda-forge's GCC passes an option that gold does not know
    if "-flto" not in flags:
        return True
    # The linker must be able to read the compiler's intermediate code.
    if "gcc" in compiler:
        return linker != "lld"
    return compiler != "newest-clang"  # conda-forge's has no plugin, and Debian's lld is older


def combinations():
    for case in product(COMPILERS, LINKERS, CMAKES, FLAGS):
        compiler, linker, _, flags = case
        if can_link(compiler, linker, flags):
            yield pytest.param(*case, marks=[] if case in IN_CI else [pytest.mark.extended])


@pytest.mark.parametrize(("compiler", "linker", "cmake", "flags"), list(combinations()))
def test_programs_and_libraries_count_exactly(tree, out, compiler, linker, cmake, flags):
    environment = {"INSTRUMENT_CMAKE": CMAKES[cmake], "LDFLAGS": f"-fuse-ld={linker}"}
    options = (*compiler_options(compiler), *flag_options(flags))
    result = configure(PROJECTS / "libraries", tree, ON, *options, env=environment)
    assert "instrument:" not in result.stderr
    build(tree)
    report = profile(out, tree / "app" / "app")
    assert (report.calls, report.complete) == (NUMBERS, True)
    assert report["three"]["file"] == "three.c"


def test_the_newest_python(tmp_path):
    """tests/integrations/test_installed.py has the oldest."""
    ignored = shutil.ignore_patterns(".git", ".venv", "build", "node_modules", ".*_cache")
    checkout = shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)
    programs = tmp_path / "venv" / "bin"
    run(Path(sys.prefix, "newest-python/bin/python"), "-m", "venv", programs.parent)
    run(programs / "python", "-m", "pip", "install", checkout)

    source = write_project(tmp_path / "source")
    command = (programs / "instrument", "profile", source, "-B", "tree", "-o", "report.json")
    run(*command, env={"PYTHONWARNINGS": "error"})
    frames = json.loads(Path("report.json").read_text())["frames"]
    assert {frame["name"]: frame["calls"] for frame in frames}["work"] == 3
    assert str(programs) in Path("tree/CMakeCache.txt").read_text()  # the Python that planned it

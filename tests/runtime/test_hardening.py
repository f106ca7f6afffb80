"""A binary keeps its control-flow protection, and the runtime keeps the rules of that."""

import re
import sys

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    build,
    compiler_options,
    configure,
    profile,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

# Debian's QEMU is too old to emulate a guarded control stack.
QEMU = (f"{sys.prefix}/newest-qemu/bin/qemu-execve-aarch64", "-cpu", "max,pauth-impdef=on")

# Debian's start files have no notes, and a binary has only the features that all its parts have.
WITHOUT_START_FILES = """
add_library(library SHARED main.c)
add_executable(static_app main.c)
target_link_options(library PRIVATE -nostdlib)
target_link_options(app PRIVATE -nostdlib LINKER:--entry=main)
target_link_options(static_app PRIVATE -nostdlib LINKER:--entry=main -static)
"""


def features(binary):
    return re.findall(
        r"(?:x86|AArch64) feature: (.*)", run("llvm-readelf-19", "-n", binary).stdout, re.I
    )


@pytest.mark.parametrize(
    ("name", "flag", "expected"),
    [
        ("gcc", "-fcf-protection", "IBT, SHSTK"),
        ("clang", "-fcf-protection", "IBT, SHSTK"),
        ("aarch64-gcc", "-mbranch-protection=standard", "BTI, PAC"),
        ("aarch64-clang", "-mbranch-protection=standard", "BTI, PAC, GCS"),
    ],
)
def test_notes_are_those_that_the_compiler_writes(tmp_path, tree, name, flag, expected):
    source = write_project(tmp_path / "s", WITHOUT_START_FILES)
    configure(source, tree, ON, f"-DCMAKE_C_FLAGS={flag}", *compiler_options(name))
    build(tree)
    assert features(tree / "CMakeFiles/app.dir/main.c.o") == [expected]
    for binary in ("liblibrary.so", "app", "static_app"):
        assert features(tree / binary) == [expected], binary


# Unless the link has connected its sleds, Clang's code calls no hook while nothing is recorded.
@pytest.mark.parametrize(("name", "patching"), [("aarch64-gcc", "ON"), ("aarch64-clang", "OFF")])
def test_program_with_a_guarded_control_stack_runs_on(tree, out, name, patching):
    options = [f"-DINSTRUMENT_PATCHING={patching}", *compiler_options(name)]
    configure(PROJECTS / "guarded_stack", tree, ON, *options)
    build(tree)
    report = profile(out, *QEMU, tree / "app")
    assert (report.output, report.complete) == ("20000\n", False)
    assert "because it has a guarded control stack" in report.warnings

    (hooked,) = tree.glob("CMakeFiles/objects.dir/*.o")
    run("aarch64-linux-gnu-gcc", "-static", "-Wl,--entry=guard_and_start", hooked, "-o", "alone")
    assert run(*QEMU, "alone").stdout == "20000\n"

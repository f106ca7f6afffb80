"""The sites on aarch64 that need no patching: those with guards, and those of dormant builds."""

import re
import shutil
from pathlib import Path

import pytest

from instrument.modules.functions import sleds
from tests.support.tools import ON, build, compiler_options, configure, profile, run, write_project

pytestmark = pytest.mark.slow

HOT = 20000
# QEMU lists each block of code as it first runs it.
LOG_BLOCKS = {"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": "blocks"}

GUARDED_PROGRAM = """
char ballast[%d]; /* Clang's guards come after this. */
__attribute__((noinline)) int leaf(int value) { return value + ballast[value %% 2]; }
__attribute__((noinline)) int tail(int value) { return leaf(value + 1); }
int main(void) {
    int value = 0;
    for (int i = 0; i < %d; i++) value = tail(value);
    return value != %d;
}
"""


def log_of_hook_calls(program):
    """Returns the variables that make QEMU write a line to `hook_calls` for each of those."""
    hooks = re.findall(
        r"(\w+) \w __instrument_(?:entry|exit|tail)\n", run("llvm-nm", program).stdout
    )
    ranges = ",".join(f"0x{address}+4" for address in hooks)
    return {"QEMU_LOG": "exec,nochain", "QEMU_DFILTER": ranges, "QEMU_LOG_FILENAME": "hook_calls"}


@pytest.mark.parametrize(
    ("name", "ballast"), [("aarch64-gcc", 2), ("aarch64-clang", 2), ("aarch64-clang", 2**21)]
)
def test_guards_keep_demoted_and_dormant_functions_from_the_hooks(
    tmp_path, tree, out, name, ballast
):
    options = "target_compile_options(app PRIVATE -O2)\ntarget_link_options(app PRIVATE -no-pie)"
    source = write_project(tmp_path / "source", options)
    (source / "main.c").write_text(GUARDED_PROGRAM % (ballast, HOT, HOT))
    configure(source, tree, ON, "-DINSTRUMENT_PATCHING=OFF", *compiler_options(name))
    build(tree)
    log = log_of_hook_calls(tree / "app")

    report = profile(out, tree / "app", env=log)
    assert report.calls == {"main": 1, "tail": HOT, "leaf": HOT}
    assert 0 < Path("hook_calls").read_text().count("\n") < HOT / 2

    run(tree / "app", env={"INSTRUMENT_MODE": "off", **log})
    assert 0 < Path("hook_calls").read_text().count("\n") < HOT / 10


def test_guards_in_gcc_code_keep_its_registers(build_programs, out):
    expected = run(build_programs("aarch64-gcc", "OFF") / "registers").stdout
    report = profile(out, build_programs("aarch64-gcc-unpatched") / "registers")
    assert (report.output, report["tail"]["calls"]) == (expected, HOT)


@pytest.mark.parametrize("strip", ["aarch64-linux-gnu-strip", "llvm-strip"])
def test_strip_keeps_the_memory_of_clangs_guards(build_programs, strip):
    def size_of_last_segment(program):
        headers = run("readelf", "--wide", "--segments", program).stdout
        return re.findall(r"LOAD( +\w+){5}", headers)[-1]

    program = build_programs("aarch64-unpatched") / "calls"
    run(strip, program, "-o", "stripped")
    assert size_of_last_segment("stripped") == size_of_last_segment(program)


def test_dormant_exits_leave_at_once_and_can_still_be_connected(build_programs, tmp_path, out):
    def jumps_over_sleds():
        return program.read_bytes().count(b"\x08\0\0\x14" + b"\x1f\x20\x03\xd5" * 7)

    program = Path(shutil.copy(build_programs("aarch64-clang") / "registers", tmp_path))
    expected = profile("before", program, mode="exact")
    jumps_before = jumps_over_sleds()
    sleds.disable(program)
    assert jumps_over_sleds() <= jumps_before / 2  # only the entries' are left
    assert run(program, env={"INSTRUMENT_MODE": "off"}).stdout == expected.output

    report = profile(out, program, mode="exact", env=LOG_BLOCKS)
    assert (report.output, report.calls) == (expected.output, expected.calls)
    hooks = re.findall(r"IN: __instrument_(?:real_)?(exit|tail)\n", Path("blocks").read_text())
    assert set(hooks) == {"exit", "tail"}

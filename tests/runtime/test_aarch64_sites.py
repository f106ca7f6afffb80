"""The sites on aarch64 that need no patching: those with guards, and those of dormant builds."""

import re
import shutil
from pathlib import Path

import pytest

from instrument.modules.functions import sleds
from tests.support.tools import profile, run

pytestmark = pytest.mark.slow

HOT = 20000
# QEMU lists each block of code as it first runs it.
LOG_BLOCKS = {"QEMU_LOG": "in_asm", "QEMU_LOG_FILENAME": "blocks"}


@pytest.mark.parametrize(
    ("name", "past_guard"), [("aarch64-gcc-unpatched", 16), ("aarch64-unpatched", 28)]
)
def test_demoted_function_is_counted_by_way_of_its_guard(build_programs, out, name, past_guard):
    """`past_guard` is where in a function the code starts that only a set guard leads to."""
    report = profile(out, build_programs(name) / "calls", "many", HOT, env=LOG_BLOCKS)
    assert report.calls == {"main": 1, "branch": HOT, "leaf": 10 * HOT}
    found = re.findall(r"IN: leaf\n(0x\w+):", Path("blocks").read_text())
    blocks = [int(address, 16) for address in found]
    assert min(blocks) + past_guard in blocks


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

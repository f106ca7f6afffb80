"""A debugger, and a program that inspects itself, see the same as in a plain build."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.server_tools import BOTH_COMPILERS, NATIVE_DYNAMIC, SOURCE, on_variants
from tests.support.tools import emulation


def stops_in_gdb(servers, program, *commands):
    """Returns the arguments that GDB shows at each of its stops in scale()."""
    options = ["-nx", "-batch", "-iex", "set debuginfod enabled off"]
    for command in commands:
        options += ["-ex", command]
    output = servers.run("gdb-multiarch", *options, program).stdout
    return re.findall(r"Breakpoint 1, .*scale \((.*)\)", output)


@on_variants(*NATIVE_DYNAMIC)
def test_breakpoint_on_a_function_shows_its_arguments(servers):
    for tree in (servers.off, servers.on):
        stops = stops_in_gdb(servers, tree / "debugged", "break scale", "run", "continue")
        assert stops == ["index=1, factor=1001", "index=2, factor=1002"]


@on_variants(*BOTH_COMPILERS)
def test_step_into_a_function_shows_its_arguments(servers):
    line = (SOURCE / "debugged.c").read_text().partition("scale(index, 1000")[0].count("\n") + 1
    commands = ("-ex", f"break debugged.c:{line}", "-ex", "run", "-ex", "step", "-ex", "backtrace")
    output = servers.run(
        "gdb-multiarch", "-nx", "-batch", *commands, servers.on / "debugged"
    ).stdout
    assert re.search(r"#0  scale \(index=1, factor=1001\).*\n#1 .* main ", output), output


@on_variants("aarch64")
def test_breakpoint_on_a_function_shows_its_arguments_under_qemu(servers):
    program = servers.on / "debugged"
    emulated = emulation(program)
    environment = {**os.environ, **emulated, "INSTRUMENT_OUTPUT": str(servers.out)}
    environment["INSTRUMENT_SAMPLING"] = "0"  # no program can tell that QEMU's stub is in use
    qemu = subprocess.Popen([emulated["EMULATOR"], "-g", "socket", program], env=environment)
    try:
        while qemu.poll() is None and not Path("socket").exists():
            time.sleep(0.01)
        attach = (f"set sysroot {emulated['QEMU_LD_PREFIX']}", "target remote socket")
        # QEMU's GDB server does not know that libc keeps this signal for itself.
        quiet = "handle SIG33 nostop noprint pass"
        stops = stops_in_gdb(
            servers, program, *attach, quiet, "break scale", "continue", "continue", "kill"
        )
    finally:
        qemu.kill()
        qemu.wait()
    assert stops == ["index=1, factor=1001", "index=2, factor=1002"]


@on_variants(*BOTH_COMPILERS)
def test_ignore_count_stops_at_the_right_call(servers):
    """GDB counts a hit twice if a signal arrives while it steps over the breakpoint."""
    commands = ("break scale", "ignore 1 2999", "run")
    assert stops_in_gdb(servers, servers.on / "debugged", *commands) == ["index=3000, factor=4000"]


@pytest.mark.slow
def test_valgrind_finds_no_error_in_a_programs_handler(servers):
    memcheck = ("valgrind", "-q", "--error-exitcode=9")
    servers.run_as_off("handlers", "in-fibre", launcher=memcheck)


@on_variants(*BOTH_COMPILERS, "aarch64")
def test_dladdr_finds_the_functions_of_libc_in_libc(servers):
    assert "nowhere" not in servers.run_as_off("debugged", "addresses")


@on_variants("gcc-unpatched")
def test_dladdr_names_the_functions_whose_bindings_were_edited(servers):
    for line in servers.run(servers.on / "debugged", "addresses").stdout.splitlines():
        name = line.partition(":")[0]
        assert len(re.findall(rf"libc\.so\.6\+\w+ \(\w*{name}\)", line)) == 2, line

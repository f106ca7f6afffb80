"""Builds firmware, and runs it under QEMU, whose clock counts instructions."""

import re
import subprocess
from collections import Counter
from contextlib import contextmanager

from tests.support.tools import PROJECTS, Report, instrument, run

SOURCE = PROJECTS / "cortex_m"
TOOLCHAIN = f"-DCMAKE_TOOLCHAIN_FILE={SOURCE / 'toolchain.cmake'}"
HARD = "-mfloat-abi=hard"
# QEMU's machine, and the options that build for it.
BOARDS = {
    "m0": ("microbit", "-DFLAGS=-mcpu=cortex-m0 -Os"),
    "m3": ("mps2-an385", "-DFLAGS=-mcpu=cortex-m3 -O2"),
    "m4f": ("mps2-an386", f"-DFLAGS=-mcpu=cortex-m4 {HARD} -O2 -pipe"),
    "m33-O0": (
        *("mps2-an505", f"-DFLAGS=-mcpu=cortex-m33 {HARD} -O0"),
        *("-DFLASH=0x10000000", "-DRAM=0x38000000"),
    ),
    "m55-lto": ("mps3-an547", f"-DFLAGS=-mcpu=cortex-m55 {HARD} -O2 -flto"),
    "m4f-clang": (
        *("mps2-an386", f"-DFLAGS=-mcpu=cortex-m4 {HARD} -O2 -ffreestanding"),
        *("-DCMAKE_C_COMPILER=clang-19", "-DCMAKE_EXE_LINKER_FLAGS=-nostdlib"),
        "-DINSTRUMENT_CORTEX_M_LOG=semihosting",
    ),
}
# The MPS2's 25 MHz, at one instruction in 32 ns.
TICKS_PER_INSTRUCTION = 0.8


def options(board, *programs):
    return [TOOLCHAIN, *BOARDS[board][1:], f"-DPROGRAMS={';'.join(programs)}"]


def qemu(board, image):
    return [
        *("qemu-system-arm", "-M", BOARDS[board][0], "-kernel", str(image), "-display", "none"),
        *("-icount", "shift=5,sleep=off", "-semihosting-config", "enable=on,userspace=on"),
    ]


def emulate(board, image, *more, status=0):
    """What it printed by semihosting."""
    return run("timeout", 60, *qemu(board, image), *more, status=status).stderr


@contextmanager
def running(board, image):
    """The lines of firmware that does not end."""
    command = ["timeout", "60", *qemu(board, image)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr
        finally:
            process.terminate()


def until_snapshots(lines, count):
    log = ""
    while len(re.findall(r"IHX1:\w+:\w+:s:", log)) < count:
        log += next(lines)
    return log


def report_on(log, folder, *arguments):
    (folder / "serial.log").write_text(log)
    return Report(folder / "serial.log", *arguments)


def traced_calls(board, image, trace, status):
    """How often QEMU itself saw each function's first instruction run, and what was printed."""
    command = [word for word in qemu(board, image) if "icount" not in word and "shift=" not in word]
    more = ("-singlestep", "-d", "exec,nochain", "-D", trace)
    output = run("timeout", 60, *command, *more, status=status).stderr
    symbols = re.findall(r"(\w+) [Tt] (\w+)", run("arm-none-eabi-nm", image).stdout)
    visits = Counter(re.findall(r"\[\w+/(\w{8})/", trace.read_text()))
    return {name: visits[address] for address, name in symbols if visits[address]}, output


def debug(board, image, *commands):
    script = instrument("path", "--gdb").stdout.strip()
    remote = f"target remote | timeout 60 {' '.join(qemu(board, image))} -S -gdb stdio"
    steps = (word for command in (remote, *commands, "kill") for word in ("-ex", command))
    return run("gdb-multiarch", "-nx", "-batch", "-x", script, image, *steps, status=None).stdout

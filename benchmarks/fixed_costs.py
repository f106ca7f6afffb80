"""The cost of one timed call, of starting and ending, and of a configure."""

import os
import tempfile
import time
from collections.abc import Iterator
from statistics import mean, median

from benchmarks import builds

CALL_HEADING = ("compiler", "exact call", "two clock reads", "ratio", "uftrace call", "ratio")
START_HEADING = ("compiler", "plain", "added", "added when dormant")
_STARTS = 500
CONFIGURE_HEADING = ("compiler", "OFF", "ON", "added")


def call_rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """A call's cost is what it takes beyond the same call in the plain build."""
    tools = (builds.PLAIN, builds.EXACT, builds.UFTRACE)
    for compiler in compilers:
        programs = [builds.build("call_cost", compiler, tool.flavour) for tool in tools]
        samples = []
        for _ in range(rounds):
            figures = []
            for tool, program in zip(tools, programs, strict=True):
                with builds.Job(tool, program) as outcome:
                    figures.append([float(word) for word in outcome.output.split()])
            (plain, _), (exact, clock), (traced, _) = figures
            samples.append((exact - plain, clock, traced - plain))
        ours, reads, uftrace = (median(column) for column in zip(*samples, strict=True))
        yield [
            compiler,
            f"{ours:.1f} ns",
            f"{reads:.1f} ns",
            f"{median(cost / clock for cost, clock, _ in samples):.2f}",
            f"{uftrace:.0f} ns",
            f"{median(cost / traced for cost, _, traced in samples):.2f}",
        ]


def start_rows(compilers: list[str]) -> Iterator[list[str]]:
    """A program that does nothing, in wall time, writing to its build tree as by default."""
    for compiler in compilers:
        tools = (builds.PLAIN, builds.Tool("ours"), builds.DORMANT)
        programs = [builds.build("nothing", compiler, tool.flavour) for tool in tools]
        seconds: list[list[float]] = [[] for _ in tools]
        for _ in range(_STARTS):
            for tool, program, column in zip(tools, programs, seconds, strict=True):
                start = time.perf_counter()
                os.waitpid(os.posix_spawn(program, [str(program)], tool.environment), 0)
                column.append(time.perf_counter() - start)
        plain, *others = (1000 * mean(column) for column in seconds)
        yield [compiler, f"{plain:.2f} ms", *(f"{each - plain:.2f} ms" for each in others)]


def _configure_seconds(compiler: str, flavour: str) -> float:
    command = (*builds.INSTRUMENT, "cmake") if flavour == "ours" else ("cmake",)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        builds.call(*command, "-B", folder, *builds.configure_options("threads", compiler, flavour))
        return time.perf_counter() - start


def configure_rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Plain cmake against `instrument cmake` with the switch on, each in a new folder."""
    for compiler in compilers:
        pairs = [
            (_configure_seconds(compiler, "plain"), _configure_seconds(compiler, "ours"))
            for _ in range(rounds)
        ]
        columns = (*zip(*pairs, strict=True), [on - off for off, on in pairs])
        yield [compiler, *(f"{median(column):.2f} s" for column in columns)]

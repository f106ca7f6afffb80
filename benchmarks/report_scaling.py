"""How the time and the memory of reports grow, on profiles with lines, heap, waits and latency."""

import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import builds

HEADING = (
    "command",
    "usual size",
    "10x the functions",
    "time",
    "memory",
    "10x the threads",
    "time",
    "memory",
)
_MOST_ROUNDS = 3  # each takes two minutes
_FAN_OUT = 8
_IN_A_FILE = 1_000  # functions
_RECORDER = builds.Tool("ours", environment={**builds.EXACT.environment, "INSTRUMENT_HEAP": "1"})
# FIRST and SECOND stand for two runs of one program.
_COMMANDS = {
    "table": "report FIRST -f table",
    "overview": "report FIRST",
    "`--lines`": "report FIRST --lines stage_1",
    "JSON": "report FIRST -o out.json",
    "page": "report FIRST -o out.html",
    "pprof": "report FIRST -o out.pb.gz",
    "`diff`": "diff FIRST SECOND",
}
# The peak that wait4() gives would be the symbolizer's, wherever that is higher.
_KEEPING_STATUS = """
import atexit, pathlib, sys
from instrument.cli import main
sys.stderr = open("messages", "w")
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: pathlib.Path("status").write_text(status.read_text()))
main()
"""

_PRELUDE = """
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static inline __attribute__((always_inline)) void compute(void) {
    for (volatile int step = 0; step < 20000; step++) {}
}
"""
# Each function computes in inlined code, and allocates. One in eight leaks, and sleeps with a lock.
_BODY = "compute();\nvoid *volatile block = malloc(64);\nfree(block);\n"
_RARER_BODY = """static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
block = malloc(32);
pthread_mutex_lock(&lock);
usleep(100);
pthread_mutex_unlock(&lock);
"""
_MAIN = """
void stage_0(void);
static pthread_barrier_t all_started;
static void *work(void *unused) {
    pthread_barrier_wait(&all_started);
    stage_0();
    return unused;
}
int main(int argc, char **argv) {
    int count = atoi(argv[argc - 1]);
    pthread_t threads[count];
    pthread_barrier_init(&all_started, NULL, count);
    for (int n = 0; n < count; n++) pthread_create(&threads[n], NULL, work, NULL);
    for (int n = 0; n < count; n++) pthread_join(threads[n], NULL);
}
"""


class _Size(NamedTuple):
    functions: int
    threads: int  # each of which calls every function once


_SMALLEST = _Size(10, 4)
_USUAL = _Size(2_000, 4)
_LARGER = (_Size(20_000, 4), _Size(2_000, 40))


class _Cost(NamedTuple):
    cpu_seconds: float  # with those of the programs that it starts
    peak_bytes: int  # of its own process

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.2f} s, {self.peak_bytes / 1e6:.0f} MB"


def _function(number: int, functions: int) -> str:
    body = _BODY
    if number % _FAN_OUT == 1:
        body += _RARER_BODY
    for called in range(_FAN_OUT * number + 1, min(_FAN_OUT * (number + 1) + 1, functions)):
        body += f"void stage_{called}(void);\nstage_{called}();\n"
    return f"void stage_{number}(void) {{\n{body}}}\n"


def _build(functions: int) -> Path:
    files = {"main.c": _PRELUDE + _MAIN}
    for start in range(0, functions, _IN_A_FILE):
        numbers = range(start, min(start + _IN_A_FILE, functions))
        files[f"part{start}.c"] = _PRELUDE + "".join(_function(n, functions) for n in numbers)
    files["CMakeLists.txt"] = (
        "cmake_minimum_required(VERSION 3.22)\nproject(scaling C)\n"
        f"add_executable(workload {' '.join(files)})\ntarget_link_libraries(workload pthread)\n"
    )
    return builds.build_generated(f"scaling-{functions}", files)


def _record(size: _Size) -> dict[str, str]:
    """Returns the folders of two runs."""
    program = _build(size.functions)
    runs = {}
    for name in ("FIRST", "SECOND"):
        folder = program.parent.with_name(f"{name.lower()}-{size.threads}")
        shutil.rmtree(folder, ignore_errors=True)
        with builds.Job(_RECORDER, program, [str(size.threads)]) as outcome:
            runs[name] = str(shutil.copytree(outcome.folder / builds.PROFILES, folder))
    return runs


def _cost(arguments: Sequence[str]) -> _Cost:
    python = Path(sys.executable)
    with builds.Job(builds.PLAIN, python, ["-c", _KEEPING_STATUS, *arguments]) as outcome:
        (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", (outcome.folder / "status").read_text())
        return _Cost(outcome.cpu_seconds, 1024 * int(kilobytes))


def _growth(smallest: _Cost, usual: _Cost, larger: _Cost) -> list[str]:
    """What every report costs is left out, because it would hide growth."""
    figures = zip(smallest, usual, larger, strict=True)
    return [f"{(large - fixed) / (small - fixed):.1f}x" for fixed, small, large in figures]


def rows(rounds: int) -> Iterator[list[str]]:
    """Yields each command's least cost at each size. The sizes take turns."""
    runs = {size: _record(size) for size in (_SMALLEST, _USUAL, *_LARGER)}
    for name, command in _COMMANDS.items():
        costs: dict[_Size, list[_Cost]] = {size: [] for size in runs}
        for _ in range(min(rounds, _MOST_ROUNDS)):
            for size, folders in runs.items():
                costs[size].append(_cost([folders.get(word, word) for word in command.split()]))
        smallest, usual = min(costs[_SMALLEST]), min(costs[_USUAL])
        row = [name, str(usual)]
        for size in _LARGER:
            larger = min(costs[size])
            row += [str(larger), *_growth(smallest, usual, larger)]
        yield row

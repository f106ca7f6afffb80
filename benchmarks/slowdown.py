"""CPU time against the plain build, from interleaved runs."""

import os
import random
from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from benchmarks import builds

# Some peers are tens of times slower, and their ratios need no second decimal.
PEER_ROUNDS = 3
SLICED_ROUNDS = 9
PEERS = {
    "exact": builds.EXACT,
    "gprof": builds.GPROF,
    "uftrace": builds.UFTRACE,
    "XRay": builds.XRAY,
    "perf record": builds.PERF,
}
HEADING = (
    "workload",
    "compiler",
    "plain",
    "instrument",
    "quartiles",
    "sliced",
    "off, sliced",
    *PEERS,
)


def _ratios(
    workload: str, compiler: str, rounds: int, peers: bool
) -> tuple[float, dict[str, list[float]]]:
    tools = {"plain": builds.PLAIN, "instrument": builds.OURS, **(PEERS if peers else {})}
    if compiler != "clang":
        tools.pop("XRay", None)
    programs = {
        name: builds.build(workload, compiler, tool.flavour) for name, tool in tools.items()
    }
    ratios: dict[str, list[float]] = {name: [] for name in tools}
    plain_times = []
    order = random.Random(0)
    for number in range(rounds):
        pair = order.sample(["plain", "instrument"], 2)
        times, outputs = {}, set()
        for name in pair + [name for name in tools if name in PEERS and number < PEER_ROUNDS]:
            with builds.Job(tools[name], programs[name]) as outcome:
                times[name] = outcome.cpu_seconds
                outputs.add(outcome.output)
        if len(outputs) != 1:
            raise SystemExit(f"the builds of {workload} disagree: {outputs}")
        plain_times.append(times["plain"])
        for name, time in times.items():
            ratios[name].append(time / times["plain"])
    return median(plain_times), ratios


def _sliced_ratios(workload: str, compiler: str) -> list[float]:
    """The builds run at once on the same processors, so the scheduler interleaves them finely and
    a change in the machine's speed hits all alike."""
    processors = sorted(os.sched_getaffinity(0))[: 2 if workload == "threads" else 1]
    pinned = ("taskset", "-c", ",".join(map(str, processors)))
    tools = [replace(tool, launcher=pinned) for tool in (builds.PLAIN, builds.OURS, builds.OFF)]
    programs = [builds.build(workload, compiler, tool.flavour) for tool in tools]
    rounds = []
    for _ in range(SLICED_ROUNDS):
        times = []
        for job in list(map(builds.Job, tools, programs)):
            with job as outcome:
                times.append(outcome.cpu_seconds)
        rounds.append([time / times[0] for time in times[1:]])
    return [median(column) for column in zip(*rounds, strict=True)]


def rows(
    workloads: list[str], compilers: list[str], rounds: int, peers: bool
) -> Iterator[list[str]]:
    for workload in workloads:
        for compiler in compilers:
            plain, ratios = _ratios(workload, compiler, rounds, peers)
            ours = sorted(ratios["instrument"])
            spread = f"{ours[len(ours) // 4]:.2f}-{ours[-1 - len(ours) // 4]:.2f}"
            others = [f"{median(ratios[name]):.2f}x" if name in ratios else "-" for name in PEERS]
            sliced = [f"{ratio:.2f}x" for ratio in _sliced_ratios(workload, compiler)]
            yield [
                workload,
                compiler,
                f"{plain:.2f} s",
                f"{median(ours):.2f}x",
                spread,
                *sliced,
                *others,
            ]

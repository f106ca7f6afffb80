"""CPU time against the plain build, from interleaved runs."""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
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
    "dormant, sliced",
    *PEERS,
)


def interleaved(
    entries: Mapping[str, builds.Entry], rounds: int
) -> tuple[float, dict[str, list[float]]]:
    """The median time of the entry "plain", and each entry's ratio to it in each round."""
    ratios: dict[str, list[float]] = {name: [] for name in entries}
    plain_times = []
    order = random.Random(0)
    close = [name for name in entries if name not in PEERS]
    for number in range(rounds):
        peers = [name for name in entries if name in PEERS and number < PEER_ROUNDS]
        times, outputs = {}, set()
        for name in order.sample(close, len(close)) + peers:
            with builds.Job(*entries[name], is_timed=True) as outcome:
                times[name] = outcome.cpu_seconds
                outputs.add(outcome.output.replace(str(outcome.folder), "."))
        if len(outputs) != 1:
            raise SystemExit(f"the builds of {entries['plain'][1]} disagree: {outputs}")
        plain_times.append(times["plain"])
        for name, time in times.items():
            ratios[name].append(time / times["plain"])
    return median(plain_times), ratios


def with_quartiles(ratios: list[float]) -> tuple[str, str]:
    ordered, quarter = sorted(ratios), len(ratios) // 4
    return f"{median(ordered):.2f}x", f"{ordered[quarter]:.2f}-{ordered[-1 - quarter]:.2f}"


def on_one_processor() -> tuple[str, ...]:
    """Returns a launcher that keeps its command on the first processor."""
    return ("taskset", "-c", str(min(os.sched_getaffinity(0))))


def start_on_one_processor(entries: Sequence[builds.Entry]) -> list[builds.Job]:
    """Starts all the entries at once, so that they compete for the same processor."""
    pinned = on_one_processor()
    jobs = []
    for tool, program, arguments in entries:
        pinned_tool = replace(tool, launcher=pinned + tool.launcher)
        jobs.append(builds.Job(pinned_tool, program, arguments, is_timed=True))
    return jobs


def sliced_ratios(entries: Sequence[builds.Entry], count: int = SLICED_ROUNDS) -> list[float]:
    """Ratios to the first. All run at once on one processor, so the scheduler interleaves them
    finely and a change in the machine's speed hits all alike."""
    rounds = []
    for _ in range(count):
        times = []
        for job in start_on_one_processor(entries):
            with job as outcome:
                times.append(outcome.cpu_seconds)
        rounds.append([time / times[0] for time in times[1:]])
    return [median(column) for column in zip(*rounds, strict=True)]


def sliced(entries: Sequence[builds.Entry], count: int = SLICED_ROUNDS) -> list[str]:
    """Returns sliced_ratios() as the cells of a table."""
    return [f"{ratio:.2f}x" for ratio in sliced_ratios(entries, count)]


def rows(
    workloads: list[str], compilers: list[str], rounds: int, peers: bool
) -> Iterator[list[str]]:
    for workload, compiler in product(workloads, compilers):
        tools = {"plain": builds.PLAIN, "instrument": builds.OURS, **(PEERS if peers else {})}
        if compiler != "clang":
            tools.pop("XRay", None)
        entries = {
            name: (tool, builds.build(workload, compiler, tool.flavour), ())
            for name, tool in tools.items()
        }
        plain, ratios = interleaved(entries, rounds)
        # On one processor, two threads would not contend.
        fine = ["-", "-"]
        if workload != "threads":
            dormant = (builds.DORMANT, builds.build(workload, compiler, "dormant"), ())
            fine = sliced([entries["plain"], entries["instrument"], dormant])
        others = [f"{median(ratios[name]):.2f}x" if name in ratios else "-" for name in PEERS]
        ours = with_quartiles(ratios["instrument"])
        yield [workload, compiler, f"{plain:.2f} s", *ours, *fine, *others]

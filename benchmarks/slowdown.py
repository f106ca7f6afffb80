"""CPU time against the plain build, from interleaved runs."""

import random
from collections.abc import Iterator
from statistics import median

from benchmarks import builds

# Some peers are tens of times slower, and their ratios need no second decimal.
PEER_ROUNDS = 3
PEERS = {
    "exact": builds.EXACT,
    "gprof": builds.GPROF,
    "uftrace": builds.UFTRACE,
    "XRay": builds.XRAY,
    "perf record": builds.PERF,
}
HEADING = ("workload", "compiler", "plain", "instrument", "quartiles", *PEERS)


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
            with builds.run(tools[name], programs[name]) as outcome:
                times[name] = outcome.cpu_seconds
                outputs.add(outcome.output)
        if len(outputs) != 1:
            raise SystemExit(f"the builds of {workload} disagree: {outputs}")
        plain_times.append(times["plain"])
        for name, time in times.items():
            ratios[name].append(time / times["plain"])
    return median(plain_times), ratios


def rows(
    workloads: list[str], compilers: list[str], rounds: int, peers: bool
) -> Iterator[list[str]]:
    for workload in workloads:
        for compiler in compilers:
            plain, ratios = _ratios(workload, compiler, rounds, peers)
            ours = sorted(ratios["instrument"])
            spread = f"{ours[len(ours) // 4]:.2f}-{ours[-1 - len(ours) // 4]:.2f}"
            others = [f"{median(ratios[name]):.2f}x" if name in ratios else "-" for name in PEERS]
            yield [workload, compiler, f"{plain:.2f} s", f"{median(ours):.2f}x", spread, *others]

"""The cost of a call in programs with very many functions, none of which is hot."""

from collections.abc import Iterator
from itertools import product
from statistics import median

from benchmarks import builds, counts, slowdown

HEADING = ("functions", "order", "compiler", "plain call", "added", "ratio", "quartiles")
# These three are as in workloads/lukewarm.
_SIZES = (5_000, 50_000)
_ORDERS = ("in-turn", "in-a-row")
_CALLS_OF_EACH = 200


def rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Yields the whole process's CPU time, start-up and exit included, divided by its calls."""
    for compiler in compilers:
        plain_tree = builds.build("lukewarm", compiler, "plain").parent
        our_tree = builds.build("lukewarm", compiler, "ours").parent
        for size, order in product(_SIZES, _ORDERS):
            entries = {
                "plain": (builds.PLAIN, plain_tree / f"workload-{size}", [order]),
                "instrument": (builds.OURS, our_tree / f"workload-{size}", [order]),
            }
            expected = {f"step_{number}": _CALLS_OF_EACH for number in range(size)}
            with builds.Job(*entries["instrument"]) as outcome:
                counts.require_exact(outcome, expected)

            plain_seconds, ratios = slowdown.interleaved(entries, rounds)
            plain_ns = 1e9 * plain_seconds / (size * _CALLS_OF_EACH)
            added_ns = plain_ns * (median(ratios["instrument"]) - 1)
            yield [
                f"{size:,}",
                order.replace("-", " "),
                compiler,
                f"{plain_ns:.1f} ns",
                f"{added_ns:.1f} ns",
                *slowdown.with_quartiles(ratios["instrument"]),
            ]

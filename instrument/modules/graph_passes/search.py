"""Finds a smallest set of culprits, by halving."""

from bisect import bisect_left
from collections.abc import Callable, Sequence


def smallest_failing(suspects: Sequence[str], fails: Callable[[list[str]], bool]) -> list[str]:
    """A set that fails, and from which none can be dropped. All fail together, and none passes.

    For each culprit it takes one trial more than the suspects' number has bits.
    """
    found: list[str] = []
    while suspects and not (found and fails(found)):
        starts = [[*found, *suspects[:size]] for size in range(1, len(suspects))]
        last = bisect_left(starts, True, key=fails)
        found.insert(0, suspects[last])
        suspects = suspects[:last]
    return found

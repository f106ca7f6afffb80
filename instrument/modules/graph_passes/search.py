"""The search behind `instrument bisect`: which operators make a script fail when delegated."""

from collections.abc import Callable, Sequence

Trial = Callable[[list[str]], bool]  # says whether the script fails with these delegated


def _first_needed(found: list[str], suspects: Sequence[str], fails: Trial) -> int:
    """Returns the lowest index at which `found` fails together with the suspects up to there.

    It is a binary search. `found` is known to fail with all the suspects, and to pass with none.
    """
    low = 0
    high = len(suspects) - 1
    while low < high:
        middle = (low + high) // 2
        if fails([*found, *suspects[: middle + 1]]):
            high = middle
        else:
            low = middle + 1
    return low


def smallest_failing(suspects: Sequence[str], fails: Trial) -> list[str]:
    """Returns a set of suspects that fails, and from which none can be dropped.

    All the suspects together must fail, and the empty set must pass. Among N suspects, each one
    that is returned takes about log2(N) + 1 trials.
    """
    found: list[str] = []
    while suspects:
        index = _first_needed(found, suspects, fails)
        found.insert(0, suspects[index])
        suspects = suspects[:index]  # it failed without the later ones
        if suspects and fails(found):
            break
    return found

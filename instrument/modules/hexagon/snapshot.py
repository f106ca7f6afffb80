"""A pipeline's figures as the DSP sent them: see runtime_modules/hexagon/snapshots.c."""

from typing import NamedTuple

from instrument.formats.device_log import numbers_in

CYCLES, TIMER, PACKETS = 1, 2, 3


class Context(NamedTuple):
    lane: int
    link: int
    words: dict[int, int]


class Snapshot(NamedTuple):
    is_final: bool
    clock: int
    tasks_lost: int
    contexts: list[Context]


def parse_snapshot(data: bytes) -> Snapshot:
    """Raises ValueError if it is damaged."""
    numbers = numbers_in(data)
    try:
        snapshot = Snapshot(bool(next(numbers)), next(numbers), next(numbers), [])
        for lane in numbers:
            context, place = Context(lane, next(numbers), {}), -1
            while step := next(numbers):
                place += step
                context.words[place] = next(numbers)
            snapshot.contexts.append(context)
    except StopIteration:
        raise ValueError("a snapshot ends early") from None
    if snapshot.clock not in (CYCLES, TIMER, PACKETS):
        raise ValueError("its clock is unknown")
    snapshot.contexts.sort(key=lambda context: context.lane)
    return snapshot

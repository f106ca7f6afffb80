"""Finds how much of a frame's growth only moved there, because the compiler inlined differently."""

from collections import defaultdict
from typing import NamedTuple

from instrument.comparison.inlining import former_hosts
from instrument.comparison.model import Change, Comparison, PairedJob, Quantity, Status
from instrument.profile.model import Job
from instrument.profile.names import inline_mark

FrameKey = tuple[Job, str]  # with the frame's id


class Moved(NamedTuple):
    """A part of a frame's self figure that other frames had before."""

    amount: float = 0
    margin: float = 0  # how far off the amount may be, by noise


def _into_hosts(changes: list[Change], quantity: Quantity) -> dict[str, Moved]:
    """A frame takes over the earlier figures of the functions that are now inlined in it."""
    by_mark: dict[str, float] = defaultdict(float)
    for change in changes:
        if change.is_inlining and change.status is Status.VANISHED:
            mark = inline_mark(change.frame.name, change.frame.file)
            by_mark[mark] += change.before.figures[quantity].median
    moved = {}
    for change in changes if by_mark else ():
        moved[change.frame.id] = Moved(sum(by_mark.get(mark, 0) for mark in change.frame.inlined))
    return moved


def _out_of_hosts(job: PairedJob, changes: list[Change], quantity: Quantity) -> dict[str, Moved]:
    """The functions that are no longer inlined take over what their former hosts have lost.

    Nothing says which of them had which part of that, so they share it by their growth.
    """
    growths = {}
    for change in changes:
        if change.is_inlining and change.estimate(quantity).change > 0:
            growths[change.frame.id] = change.estimate(quantity).change
    if not growths:
        return {}
    hosts = former_hosts(growths.keys(), job.before, job.after)
    lost = margin = 0.0
    for change in changes:
        if change.frame.id in hosts or change.frame.id in growths:
            estimate = change.estimate(quantity)
            lost += max(-estimate.change, 0)
            if change.unit_of(quantity) == "s":
                margin += estimate.margin
    part = min(lost / sum(growths.values()), 1)
    return {frame_id: Moved(part * growth, margin) for frame_id, growth in growths.items()}


def moved_by_inlining(comparison: Comparison, quantity: Quantity) -> dict[FrameKey, Moved]:
    """Returns what each frame has taken over of a self figure. Other figures do not move."""
    by_job: dict[Job, list[Change]] = defaultdict(list)
    for change in comparison.all_changes:
        if quantity.part == "self" and change.has(quantity):
            by_job[change.job].append(change)
    moved: dict[FrameKey, Moved] = {}
    for job, changes in by_job.items():
        of_job = _into_hosts(changes, quantity)
        for frame_id, out in _out_of_hosts(comparison.jobs[job], changes, quantity).items():
            of_job[frame_id] = Moved(of_job.get(frame_id, Moved()).amount + out.amount, out.margin)
        moved |= {(job, frame_id): each for frame_id, each in of_job.items()}
    return moved

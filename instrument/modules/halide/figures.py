"""Turns the words that a pipeline counted into frames, calls and a record for `details`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from instrument.modules.halide.description import Description, Func, Site, Sum, Words, evaluate
from instrument.profile.model import MEASURED, MERGED, SAMPLED, WAITING, Frame, Node, Thread


@dataclass
class Share:
    """What one thread did of one pipeline, under one call path."""

    words: Words
    thread: Thread
    nodes: dict[int, Node]  # by site


def site_frame(description: Description, site: Site, unit: str = "s") -> Frame:
    within = [("pipeline", description.name)] + ([("func", site.func)] if site.func else [])
    return Frame(
        *(site.name, site.kind, description.name),
        unit=unit,
        within=tuple(within),
        is_parallel=site.is_parallel,
    )


def with_timing(frame: Frame, site: Site, shares: Sequence[Words], can_sample: bool) -> Frame:
    timing = SAMPLED if site.is_marked and can_sample else MERGED
    timing = MEASURED if all(map(site.was_always_timed, shares)) else timing
    return replace(frame, timing=timing, clock="cpu" if timing == SAMPLED else frame.clock)


def count_entries(description: Description, frames: Sequence[Frame], share: Share) -> None:
    """`share.nodes` starts with the pipeline's node, and gets one for each site that ran."""

    def node_of(number: int) -> Node:
        if number not in share.nodes:
            parent = node_of(description.sites[number].parent)
            share.nodes[number] = parent.child(frames[number].id)
        return share.nodes[number]

    for number, site in enumerate(description.sites):
        if entries := evaluate(site.entries, share.words):
            node, frame = node_of(number), frames[number].id
            node.calls = (node.calls or 0) + entries
            share.thread.calls[frame] = share.thread.calls.get(frame, 0) + entries
        elif description.has_run(number, share.words):
            node_of(number)


def _busy_time(node: Node) -> float:
    below = (other for _, other in node.descendants() if other.frame != WAITING.id)
    return node.self_time + sum(other.self_time for other in below)


def _own_times(description: Description, shares: Sequence[Share]) -> dict[str, float]:
    """By Func: with its updates, its loops and the C that they call, but without waiting."""
    times: dict[str, float] = {}
    for share in shares:
        sites = set(share.nodes.values())
        for number, node in share.nodes.items():
            called = (c for c in node.children.values() if c not in sites and c.frame != WAITING.id)
            func = description.sites[number].func
            times[func] = times.get(func, 0) + node.self_time + sum(map(_busy_time, called))
    return times


def _total(terms: Sum | None, shares: Sequence[Share]) -> int | None:
    return None if terms is None else sum(evaluate(terms, share.words) for share in shares)


def _memory(description: Description, slot: int, shares: Sequence[Share]) -> dict[str, int]:
    each = [description.memory(slot, share.words) for share in shares if slot >= 0]
    return {
        "allocations": sum(memory.allocations for memory in each),
        "allocated_bytes": sum(memory.allocated_bytes for memory in each),
        "peak_bytes": max((memory.peak_bytes for memory in each), default=0),
    }


def _func_memory(description: Description, func: Func, shares: Sequence[Share]) -> dict[str, int]:
    memory = _memory(description, func.memory_slot, shares)
    if memory["allocations"]:
        return memory | {"stack_bytes": func.stack_bytes}
    return memory | {"peak_bytes": 0, "stack_bytes": max(func.stack_bytes, memory["peak_bytes"])}


def _site_row(number: int, site: Site, frame: Frame, shares: Sequence[Share]) -> dict[str, Any]:
    row: dict[str, Any] = {"name": site.name, "kind": site.kind, "func": site.func}
    row |= {"frame": frame.id, "entries": _total(site.entries, shares)}
    if site.kind == "stage":
        row["points"] = _total(site.repeats, shares)
    if site.kind == "loop":
        row |= {"iterations": _total(site.repeats, shares), "parallel": site.is_parallel}
    if site.is_parallel:
        row["threads"] = [
            {
                "pid": share.thread.pid,
                "tid": share.thread.tid,
                "iterations": iterations,
                "time": _busy_time(share.nodes[number]),
            }
            for share in shares
            if (iterations := evaluate(site.repeats, share.words))
        ]
    return row


def pipeline_record(
    description: Description,
    frames: Sequence[Frame],
    shares: Sequence[Share],
    is_on_dsp: bool = False,
) -> dict[str, Any]:
    """Rows may repeat: summary.py adds them up. docs/halide.md lists the keys."""
    sets = [pair for share in shares for pair in description.argument_sets(share.words)]
    sites = [
        _site_row(number, site, frames[number], shares)
        for number, site in enumerate(description.sites)
        if number and site.is_on_dsp == is_on_dsp and any(number in s.nodes for s in shares)
    ]
    # With offloading, each side sees only its own counts, and only the host those of needs.
    times = _own_times(description, shares)
    place = "d" if is_on_dsp else "h"
    knows_needs = description.sites[0].is_on_dsp == is_on_dsp
    return {
        "pipeline": description.name,
        "target": description.target,
        "unit": frames[0].unit,
        "signature": description.signature,
        "loop_nest": description.loop_nest,
        "runs": _total(description.sites[0].entries, shares),
        "finished": _total(description.finished, shares),
        **_memory(description, description.func_count, shares),
        "arguments": [{"values": values, "runs": runs} for values, runs in sets],
        "funcs": [
            {
                "name": func.name,
                "time": times.get(func.name, 0.0),
                "inlined": func.memory_slot < 0,
                "computed": _total(func.computed, shares) if func.places == place else None,
                "needed": _total(func.needed, shares) if knows_needs else None,
                **_func_memory(description, func, shares),
            }
            for func in description.funcs
        ],
        "sites": sites,
    }

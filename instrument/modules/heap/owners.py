"""Moves the heap's figures from the runtime's markers to the functions that asked for the memory.

The owner of an allocation is the innermost frame that is no allocator and is in no system library.
So `new`, `strdup` and a std::string's growth all count in the function that uses them.
"""

from collections.abc import Mapping
from pathlib import Path

from instrument.modules.heap.libraries import is_kept_by_library, is_plumbing
from instrument.modules.heap.own_allocator import review_own_allocator
from instrument.profile.heap import (
    ALLOCATIONS,
    HEAP_METRICS,
    LIBRARY_BYTES,
    LIVE_BLOCKS,
    LIVE_BYTES,
    AllocationSite,
)
from instrument.profile.line_totals import call_sites_of
from instrument.profile.lines import CallSite
from instrument.profile.metrics import NO_FRAME, move_root_values
from instrument.profile.model import Node, Profile, Tally, Thread

_MARKER_KIND = "heap"


def _is_empty(node: Node) -> bool:
    if node.children or node.calls or node.self_time or node.samples or node.metrics:
        return False
    return all(isinstance(key, CallSite) for key in node.tallies)


def _move_figures(profile: Profile, root: Node, marker: Node, callers: list[Node]) -> None:
    """Gives a marker's figures to their owner. `callers` are innermost first."""
    frames = [profile.frames[node.frame] for node in callers]
    values = dict(marker.metrics)
    if (LIVE_BYTES.name in values or LIVE_BLOCKS.name in values) and is_kept_by_library(frames):
        values.pop(LIVE_BLOCKS.name, None)
        values[LIBRARY_BYTES.name] = values.pop(LIVE_BYTES.name, 0)
    called = marker
    for node, frame in zip(callers, frames, strict=True):
        if not is_plumbing(frame):
            node.add_metrics(values)
            for line in call_sites_of(called) if values else ():
                node.add_tally(AllocationSite(line=line), Tally())
            return
        called = node
    root.add_metrics(values)


def _finish_thread(profile: Profile, thread: Thread, markers: set[str]) -> None:
    parents = {node: parent for parent, node in thread.root.descendants()}
    standing = {position.path[-1] for position in thread.positions if position.path}
    for marker in [node for node in parents if node.frame in markers]:
        callers = []
        node = parents[marker]
        while node is not thread.root:
            callers.append(node)
            node = parents[node]
        _move_figures(profile, thread.root, marker, callers)
        parents[marker].children.pop(marker.frame, None)
        for node in callers:  # Some were there only to lead to the marker.
            if _is_empty(node) and node.frame not in standing:
                parents[node].children.pop(node.frame, None)  # A damaged file may nest markers.
    move_root_values(thread)


def give_to_owners(profile: Profile, debug_files: Mapping[str, Path]) -> None:
    """Finishes the heap's figures in the profile of one file."""
    recorded = [metric for metric in HEAP_METRICS if metric.name in profile.metrics()]
    markers = {key for key, frame in profile.frames.items() if frame.kind == _MARKER_KIND}
    profile.add_frame(NO_FRAME)
    for thread in profile.threads:
        if ALLOCATIONS in thread.metrics:
            _finish_thread(profile, thread, markers)
        else:  # A forked process that has allocated nothing has no records.
            thread.metrics += tuple(recorded)
    review_own_allocator(profile, {profile.frames[key].name for key in markers}, debug_files)
    profile.frames = profile.frames_used_by(profile.threads)

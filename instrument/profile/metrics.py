"""Adds up named metrics over a call tree, and lets one of them take the place of time.

A metric is absent from a node or a frame that has no value of it, neither its own nor beneath it.
Unlike time, a metric has one unit everywhere, so its totals pass through frames of any unit.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from instrument.base.errors import Code, InstrumentError, unknown
from instrument.profile.flat_tree import NO_PARENT, FlatTree, flattened
from instrument.profile.model import CPU, MEASURED, WAITING, Frame, Metric, Node, Profile, Thread

# Holds the values that were recorded while a thread was in no frame, such as before main().
NO_FRAME = Frame("[no frame]", "marker")


@dataclass(slots=True)
class Amounts:
    """One metric's figures for a node or a frame."""

    own: float = 0  # "self" in reports
    total: float = 0  # with all that is beneath


AmountsByMetric = dict[str, Amounts]


def _amounts_in(by_metric: AmountsByMetric, name: str) -> Amounts:
    if name not in by_metric:
        by_metric[name] = Amounts()
    return by_metric[name]


def paths_to_extras(root: Node, frame: str = "") -> list[tuple[Node, Node]]:
    """Returns (parent, node), depth first, for the nodes that have metrics and those above them.

    The nodes of `frame` count as having some. Few nodes do, so this is quick even on a large tree.
    """
    found: list[tuple[Node, Node]] = []
    path = [root]
    listed = 0  # how many nodes of the path, after the root, are in `found`
    pending = [iter(root.children.values())]
    while pending:
        for node in pending[-1]:
            if (node.extras and node.extras.metrics) or node.frame == frame:
                found += pairwise([*path[listed:], node])
                listed = len(path) if node.children else len(path) - 1
            if node.children:
                path.append(node)
                pending.append(iter(node.children.values()))
                break
        else:
            pending.pop()
            path.pop()
            listed = min(listed, len(path) - 1)
    return found


def walk_with_recursion(
    root: Node, steps: Iterable[tuple[Node, Node]] | None = None
) -> Iterator[tuple[Node, Node, bool]]:
    """Yields (parent, node, is_recursive) depth first.

    A node is recursive if its frame is also above it. Its total is then a part of that outer
    node's, and must not be added to the frame's total a second time. `steps` may give a part of
    the tree to walk, in the form of Node.descendants().
    """
    path = [root]
    frames_on_path: Counter[str] = Counter()
    for parent, node in root.descendants() if steps is None else steps:
        while path[-1] is not parent:
            frames_on_path[path.pop().frame] -= 1
        yield parent, node, frames_on_path[node.frame] > 0
        frames_on_path[node.frame] += 1
        path.append(node)


def runs_on_cpu(frame: Frame) -> bool:
    """Says whether a frame's self time is CPU time, in a thread that has the metric CPU."""
    return frame.unit == "s" and frame.clock != "device" and frame.kind != WAITING.kind


def cpu_frames(profile: Profile, tree: FlatTree) -> set[str]:
    """Returns the ids of a tree's frames whose self time counts as the metric CPU."""
    if CPU not in profile.metrics().values():
        return set()
    used = {node.frame for node in tree.nodes}
    return {key for key in used if runs_on_cpu(profile.frames[key])}


def cpu_totals(tree: FlatTree, frames: set[str]) -> list[float | None]:
    """Returns each node's total of CPU, or None if it has none. `frames` is from cpu_frames().

    Nearly every node has this metric, so it is kept in a list and not in Amounts.
    """
    totals: list[float | None] = [None] * len(tree.nodes)
    for index in reversed(range(len(totals))):  # so children come first
        node = tree.nodes[index]
        total = totals[index]
        if node.self_time and node.frame in frames:
            total = totals[index] = (total or 0) + node.self_time
        parent = tree.parents[index]
        if total is not None and parent != NO_PARENT:
            totals[parent] = (totals[parent] or 0) + total
    return totals


def _steps_to_stored_values(profile: Profile, root: Node) -> list[tuple[Node, Node]]:
    return paths_to_extras(root) if profile.metrics() else []


def _metrics_along(root: Node, steps: list[tuple[Node, Node]]) -> dict[Node, AmountsByMetric]:
    result: dict[Node, AmountsByMetric] = {}
    for parent, node in reversed(steps):  # so children come first
        for name, value in node.metrics.items():
            amounts = _amounts_in(result.setdefault(node, {}), name)
            amounts.own = value
            amounts.total += value
        if node in result and parent is not root:
            for name, amounts in result[node].items():
                _amounts_in(result.setdefault(parent, {}), name).total += amounts.total
    return result


def stored_metrics_by_node(profile: Profile, root: Node) -> dict[Node, AmountsByMetric]:
    """Does as metrics_by_node(), for the metrics that nodes store: all but CPU."""
    return _metrics_along(root, _steps_to_stored_values(profile, root))


def metrics_by_node(profile: Profile, root: Node) -> dict[Node, AmountsByMetric]:
    """Returns the figures of each node under `root` that has any."""
    result = stored_metrics_by_node(profile, root)
    if CPU not in profile.metrics().values():
        return result
    tree = flattened(root)
    frames = cpu_frames(profile, tree)
    for node, total in zip(tree.nodes, cpu_totals(tree, frames), strict=True):
        if total is not None:
            own = node.self_time if node.self_time and node.frame in frames else 0
            result.setdefault(node, {})[CPU.name] = Amounts(own, total)
    return result


def _cpu_by_frame(profile: Profile, root: Node) -> dict[str, Amounts]:
    tree = flattened(root)
    frames = cpu_frames(profile, tree)
    result: dict[str, Amounts] = defaultdict(Amounts)
    outermost: dict[str, int] = {}  # for each frame on the current path, its first node there
    path = [NO_PARENT]
    for index, total in enumerate(cpu_totals(tree, frames)):
        if total is None:  # and so is that of every node beneath it
            continue
        while path[-1] != tree.parents[index]:
            finished = path.pop()
            frame = tree.nodes[finished].frame
            if outermost[frame] == finished:
                del outermost[frame]
        node = tree.nodes[index]
        amounts = result[node.frame]
        if node.self_time and node.frame in frames:
            amounts.own += node.self_time
        if node.frame not in outermost:
            amounts.total += total
        if node.children:
            path.append(index)
            outermost.setdefault(node.frame, index)
    return result


def metrics_by_frame(profile: Profile, root: Node) -> dict[str, AmountsByMetric]:
    """Returns the figures of each frame that has any, by id. Recursion is counted once."""
    result: dict[str, AmountsByMetric] = {}
    if CPU in profile.metrics().values():
        for frame, amounts in _cpu_by_frame(profile, root).items():
            result[frame] = {CPU.name: amounts}
    steps = _steps_to_stored_values(profile, root)
    by_node = _metrics_along(root, steps)
    for _, node, is_recursive in walk_with_recursion(root, steps):
        for name, of_node in by_node.get(node, {}).items():
            of_frame = _amounts_in(result.setdefault(node.frame, {}), name)
            of_frame.own += of_node.own
            if not is_recursive:
                of_frame.total += of_node.total
    return result


def move_root_values(thread: Thread) -> None:
    """Gives the values on a thread's root, which no view shows, to the frame NO_FRAME."""
    root = thread.root
    if root.extras and root.metrics:
        node = root.child(NO_FRAME.id)
        node.calls = None
        node.add_metrics(root.metrics)
        root.extras.metrics = {}


def recorded_metric(profile: Profile, name: str, declared: Iterable[Metric] = ()) -> Metric:
    """Returns the metric that a user named. `declared` are those that modules could record."""
    recorded = profile.metrics()
    if name in recorded:
        return recorded[name]
    if recorded:
        fix = f"use one of: {', '.join(recorded)}"
    else:
        fix = "this profile has no metrics, so drop --metric"
    if any(metric.name == name for metric in declared):
        raise InstrumentError(f"the metric '{name}' was not recorded", fix, Code.NO_DATA)
    if recorded:
        raise unknown("metric", name, recorded)
    raise InstrumentError(f"unknown metric '{name}'", fix, Code.UNKNOWN_NAME)


def warnings_about_metric(profile: Profile, metric: Metric) -> list[str]:
    """Warns if only some of the processes in a profile recorded a metric."""
    processes = set()
    with_metric = set()
    for thread in profile.threads:
        process = (thread.pid, thread.repeats)
        processes.add(process)
        if metric in thread.metrics:
            with_metric.add(process)
    if processes == with_metric:
        return []
    return [f"only {len(with_metric):,} of {len(processes):,} processes recorded {metric.name}"]


def _frame_in_unit(frame: Frame, unit: str) -> Frame:
    result = copy.copy(frame)  # which keeps the id, where replace() would make a new one
    result.unit = unit
    if unit != "s":
        result.timing = MEASURED  # how its time was found says nothing about a count
    return result


def _thread_measured_by(profile: Profile, thread: Thread, metric: Metric) -> Thread:
    only_this = replace(profile, threads=[replace(thread, metrics=(metric,))])
    by_node = metrics_by_node(only_this, thread.root)
    copies = {thread.root: Node()}
    for parent, node in thread.root.descendants():
        amounts = by_node.get(node, {}).get(metric.name)
        if amounts:
            copies[node] = Node(node.frame, node.calls, amounts.own, node.samples)
            copies[parent].children[node.frame] = copies[node]
    return replace(thread, root=copies[thread.root], calls={}, callers={}, metrics=())


def measured_by(profile: Profile, metric: Metric | None) -> Profile:
    """Returns a copy in which a metric's values stand where the self times were.

    So a view that ranks and draws time does the same for the metric. Call paths without the metric
    are left out, and frames keep their ids. With no metric, it returns the profile itself.
    """
    if metric is None:
        return profile
    threads = [_thread_measured_by(profile, thread, metric) for thread in profile.threads]
    frames = {}
    for key, frame in profile.frames_used_by(threads).items():
        frames[key] = _frame_in_unit(frame, metric.unit)
    for original, thread in zip(profile.threads, threads, strict=True):
        thread.calls = {key: calls for key, calls in original.calls.items() if key in frames}
    return replace(profile, frames=frames, threads=threads, details={})


def _thread_on_cpu(thread: Thread) -> Thread:
    """Copies only the nodes above a WAITING one, and shares the others."""
    if CPU not in thread.metrics:
        return thread
    copies = {thread.root: replace(thread.root, children=dict(thread.root.children))}
    for parent, node in paths_to_extras(thread.root, WAITING.id):
        if node.frame == WAITING.id:
            del copies[parent].children[node.frame]
        else:
            copies[node] = replace(node, children=dict(node.children))
            copies[parent].children[node.frame] = copies[node]
    metrics = tuple(metric for metric in thread.metrics if metric != CPU)
    return replace(thread, root=copies[thread.root], metrics=metrics)


def on_cpu(profile: Profile) -> Profile:
    """Returns the profile with totals that leave out waiting, which is how views show it.

    Blocked and runnable time remain as metrics. A thread from a release that did not tell those
    apart stays as it is.
    """
    threads = [_thread_on_cpu(thread) for thread in profile.threads]
    frames = profile.frames
    unsplit = [thread for thread in profile.threads if CPU not in thread.metrics]
    if WAITING.id in frames and not any(WAITING.id in thread.frame_ids() for thread in unsplit):
        frames = dict(frames)
        del frames[WAITING.id]
    return replace(profile, frames=frames, threads=threads)

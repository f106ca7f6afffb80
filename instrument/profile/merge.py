"""Adds profiles, and trees, together."""

from collections.abc import Callable, Iterable

from instrument.profile.model import Node, Profile


def add_tree(into: Node, tree: Node, keeps: Callable[[str], bool] = lambda frame: True) -> None:
    """A frame that is not kept gives its time to its parent, and its children stay."""
    into.add(tree)
    place = {tree: into}
    for parent, node in tree.descendants():
        if keeps(node.frame):
            place[node] = place[parent].child(node.frame)
            place[node].add(node)
        else:
            place[node] = place[parent]
            place[node].self_time += node.self_time
            place[node].samples += node.samples


def merged_tree(profile: Profile) -> Node:
    """One tree over all threads and processes."""
    root = Node()
    for thread in profile.threads:
        add_tree(root, thread.root)
    return root


def merge(profiles: Iterable[Profile]) -> Profile:
    """Threads stay apart. The parts' pending selections must be applied first, or be alike."""
    result = Profile()
    for profile in profiles:
        for frame in profile.frames.values():
            result.add_frame(frame)
        for warning in profile.warnings:
            result.warn(warning)
        for module, records in profile.details.items():
            result.details.setdefault(module, []).extend(records)
        result.threads += profile.threads
        result.complete &= profile.complete
        result.labels += [label for label in profile.labels if label not in result.labels]
        result.selection = profile.selection
    return result

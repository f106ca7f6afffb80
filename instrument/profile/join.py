"""Hangs the trees of another processor's threads under the calls that started them."""

from instrument.profile.model import Node, Profile, Thread


def _places_by_link(profile: Profile) -> dict[str, tuple[Thread, list[str]]]:
    places = {}
    for thread in profile.threads:
        path = [thread.root]
        for parent, node in thread.root.descendants():
            del path[path.index(parent) + 1 :]
            path.append(node)
            for link in node.links:
                places[link] = thread, [step.frame for step in path[1:]]
    return places


def join_linked(profiles: list[Profile]) -> None:
    """A thread whose link no node has stays as it is, for a later report that has both."""
    waiting = [(profile, t) for profile in profiles for t in profile.threads if t.link]
    for host in profiles if waiting else ():
        places = _places_by_link(host)
        for profile, thread in waiting:
            if thread.link in places:
                caller, path = places[thread.link]
                node, children = Node(), thread.root.children
                thread.root = node
                for frame in path:
                    node = node.child(profile.add_frame(host.frames[frame]))
                node.children, thread.link = children, ""
                thread.job, thread.repeats = caller.job, caller.repeats
                profile.selection = host.selection

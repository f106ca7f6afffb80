"""Puts the call trees of another processor, such as a DSP, under the calls that started them.

The two sides are recorded in different files. A link is a name that both know for one call: the
host has it in the `links` of the calling node, and the other processor in its thread's `link`.
"""

from dataclasses import dataclass

from instrument.profile.model import Node, Profile, Thread


@dataclass(frozen=True)
class _Caller:
    """Where the host made a call to another processor."""

    thread: Thread
    path: list[str]  # frame ids, outermost first


def _callers_by_link(host: Profile) -> dict[str, _Caller]:
    callers = {}
    for thread in host.threads:
        path = [thread.root]
        for parent, node in thread.root.descendants():
            while path[-1] is not parent:
                path.pop()
            path.append(node)
            for link in node.links:
                callers[link] = _Caller(thread, [step.frame for step in path[1:]])
    return callers


def _join(profile: Profile, thread: Thread, host: Profile, caller: _Caller) -> None:
    """Puts the caller's path above the thread's tree, so that merging brings the two together."""
    children = thread.root.children
    node = thread.root = Node()
    for frame in caller.path:
        node = node.child(profile.add_frame(host.frames[frame]))
    node.children = children
    thread.link = ""
    thread.job = caller.thread.job
    thread.repeats = caller.thread.repeats
    profile.selection = host.selection


def join_linked(profiles: list[Profile]) -> None:
    """Joins each linked thread to its caller, in place.

    A thread whose caller is in none of the profiles keeps its link, for a later report.
    """
    linked = []
    for profile in profiles:
        linked += [(profile, thread) for thread in profile.threads if thread.link]
    if not linked:
        return
    for host in profiles:
        callers = _callers_by_link(host)
        for profile, thread in linked:
            if thread.link in callers:
                _join(profile, thread, host, callers[thread.link])

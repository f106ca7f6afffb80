"""The model. Trees can be deep, so nothing that walks one recurses."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from instrument.base.folders import short_hash
from instrument.base.selection import Selection

MEASURED, MERGED, SAMPLED = "measured", "merged", "sampled"


@dataclass(slots=True, unsafe_hash=True)
class Frame:
    """A function, or whatever else a module times. Never change one; freezing is too slow."""

    name: str
    kind: str
    module: str = ""
    file: str | None = None  # relative to the project's source folder, if it is inside
    line: int | None = None
    linkage_name: str = ""
    unit: str = "s"
    clock: str = "wall"
    timing: str = MEASURED
    path: str | None = None  # `file` in full
    targets: tuple[str, ...] = ()  # those it may have been compiled for
    # What it is a part of, as a kind of pattern and a name: patterns for those select it too.
    within: tuple[tuple[str, str], ...] = ()
    is_parallel: bool = False  # a loop whose iterations may run on other threads
    inlined: tuple[str, ...] = ()  # functions whose code it holds: see names.inline_mark
    # Holds across rebuilds: no address or line goes into it.
    id: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        parts = self.kind, self.module, self.file, self.linkage_name or self.name, self.unit
        self.id = short_hash(*parts)


WAITING = Frame("[waiting]", "waiting")


@dataclass(eq=False, slots=True)
class Node:
    """A call path. Its total is not stored: it is the sum of the self times beneath."""

    frame: str = ""  # an id; empty for a root
    calls: int | None = 0  # None where calls are not known by caller
    self_time: float = 0.0
    samples: int = 0
    children: dict[str, Node] = field(default_factory=dict, repr=False)
    links: tuple[str, ...] = ()  # name the calls from here to another processor

    def child(self, frame: str) -> Node:
        node = self.children.get(frame)
        if node is None:
            node = self.children[frame] = Node(frame)
        return node

    def add(self, other: Node) -> None:
        """Adds the other's own figures, without its children."""
        self.calls = None if self.calls is None or other.calls is None else self.calls + other.calls
        self.self_time += other.self_time
        self.samples += other.samples
        self.links += other.links

    def descendants(self) -> Iterator[tuple[Node, Node]]:
        """Each (parent, node) beneath this one, depth first."""
        pending = [(self, iter(self.children.values()))]
        while pending:
            parent, rest = pending[-1]
            for node in rest:
                yield parent, node
                if node.children:
                    pending.append((node, iter(node.children.values())))
                    break
            else:
                pending.pop()


class Job(NamedTuple):
    """What `diff` pairs."""

    label: str = ""
    test: str = ""

    def __str__(self) -> str:
        return (
            ", test ".join(filter(None, self)) if self.label else self.test and f"test {self.test}"
        )


@dataclass
class Thread:
    name: str
    program: str = ""
    pid: int = 0
    tid: int = 0
    members: int = 1  # more if it stands for several threads that ran in turn
    root: Node = field(default_factory=Node)
    calls: dict[str, int] = field(default_factory=dict)  # exact, by frame id
    link: str = ""  # of the node that it belongs under, in a profile that was not read with it
    run: str = ""  # where one input holds many runs
    job: Job = field(default_factory=Job)
    repeats: frozenset[str] = frozenset()  # name the runs of the job that it was part of
    earlier_processes: int = 0  # forked ones that it stands for, besides the one that `pid` names

    def frame_ids(self) -> set[str]:
        found, pending = set(self.calls), [self.root]
        while pending:
            children = pending.pop().children
            found.update(children)
            pending += [node for node in children.values() if node.children]
        return found


@dataclass
class Profile:
    frames: dict[str, Frame] = field(default_factory=dict)
    threads: list[Thread] = field(default_factory=list)
    complete: bool = True
    warnings: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    details: dict[str, list[Any]] = field(default_factory=dict)  # by module
    # Lists that were given when it was built or run, and are not applied yet.
    selection: Selection = field(default_factory=Selection)

    def add_frame(self, frame: Frame) -> str:
        """A frame counts as measured only if it was measured everywhere."""
        known = self.frames.get(frame.id)
        if known is None or _PRECEDENCE[frame.timing] > _PRECEDENCE[known.timing]:
            self.frames[frame.id] = frame
        return frame.id

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


_PRECEDENCE = {MEASURED: 0, MERGED: 1, SAMPLED: 2}

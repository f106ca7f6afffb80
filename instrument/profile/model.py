"""The data model of a profile.

A Profile has threads. Each Thread has a call tree, in which each Node is one call path. A node
refers to its Frame, which is the function or other thing that ran there, by the frame's id.
Besides calls and self time, a node may hold values of named metrics, such as allocated bytes,
and tallies, which say what its figures are made of: its source lines, or its waits.

Trees can be very deep, so no code that walks one may recurse.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, NamedTuple

from instrument.base.folders import short_hash
from instrument.base.selection import Selection
from instrument.profile.latency import Latency
from instrument.profile.timeline import Timeline
from instrument.profile.waits import Position

# How a frame's time was found.
MEASURED = "measured"  # each call was timed
MERGED = "merged"  # it could not be told apart, and is in the parent's time
SAMPLED = "sampled"  # it is an estimate from samples
_UNCERTAINTY = {MEASURED: 0, MERGED: 1, SAMPLED: 2}

_METRIC_NAME = re.compile(r"[a-z][a-z0-9_]*")
# These already have a meaning after --fail-on or --sort.
_RESERVED_NAMES = ("calls", "self", "total", "time", "packets", "cycles", "name")
_NO_VALUES: Mapping[Any, Any] = MappingProxyType({})


class Span(Enum):
    """The time that a metric's value is about. A window of time has only sums."""

    SUM = auto()  # it grows as the program runs, as a count does
    NOW = auto()  # it is a level at the moment of reading
    RUN = auto()  # it is about the whole run, as a peak is


@dataclass(frozen=True)
class Metric:
    """A named quantity that a module records for each call path, such as allocated bytes.

    Its values must be such that they can be added up over call paths, threads and processes.
    """

    name: str  # lower-case letters, digits and underscores
    unit: str  # "s", "count" or "bytes". Any other word is shown after the number
    help: str = field(default="", compare=False)  # one line that says what it measures
    span: Span = field(default=Span.SUM, compare=False)

    def __post_init__(self) -> None:
        if not _METRIC_NAME.fullmatch(self.name) or self.name in _RESERVED_NAMES:
            raise ValueError(f"{self.name!r:.40} cannot name a metric")


# These three divide a thread's time. A node stores no CPU value, because that is its self time:
# see metrics.py. The other two are on the node that waited. Their sum is also the self time of its
# child WAITING, and so is a part of its total.
CPU = Metric("cpu", "s", "Time on a processor")
BLOCKED = Metric("blocked", "s", "Time asleep: on a lock, a condition or input, or in a sleep")
RUNNABLE = Metric("runnable", "s", "Time ready to run, while others had the processor")
THREAD_STATES = (CPU, BLOCKED, RUNNABLE)


@dataclass(slots=True, unsafe_hash=True)
class Frame:
    """A function, or anything else that a module times.

    Never change a frame that is in use. It is not frozen only because that is slow to create.
    """

    name: str
    kind: str
    module: str = ""  # the binary, or whatever else holds its code
    file: str | None = None  # relative to the project's source folder, if it is inside
    line: int | None = None
    linkage_name: str = ""
    unit: str = "s"  # of its time
    clock: str = "wall"
    timing: str = MEASURED
    path: str | None = None  # `file` in full
    targets: tuple[str, ...] = ()  # the CMake targets that it may have been compiled for
    # What it is a part of, as pairs of a pattern kind and a name. Patterns for those select it too.
    within: tuple[tuple[str, str], ...] = ()
    is_parallel: bool = False  # a loop whose iterations may run on other threads
    inlined: tuple[str, ...] = ()  # the functions that are inlined in it: see names.inline_mark
    is_inlined: bool = False  # it stands for the inlined copies of a function: see --inlined
    # When its binary was linked, in seconds since 1970. A newer source file may have other lines.
    built_at: float | None = field(default=None, compare=False)
    # The id stays the same across rebuilds, because no address or line goes into it.
    id: str = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        parts = self.kind, self.module, self.file, self.linkage_name or self.name, self.unit
        self.id = short_hash(*parts, "inlined") if self.is_inlined else short_hash(*parts)


# Time that a thread spent off the processor.
WAITING = Frame("[waiting]", "waiting")


class Tally(NamedTuple):
    """How often something happened at a node, and for how many seconds in all."""

    times: int = 0
    seconds: float = 0.0

    def plus(self, other: Tally) -> Tally:
        """Returns the sum of two tallies."""
        return Tally(self.times + other.times, self.seconds + other.seconds)


@dataclass(slots=True)
class NodeExtras:
    """The fields that most nodes lack. They are kept apart so that large trees stay small."""

    links: tuple[str, ...] = ()
    metrics: dict[str, float] = field(default_factory=dict)
    tallies: dict[Hashable, Tally] = field(default_factory=dict)
    # It has only call sites, and many nodes refer to it. A node copies it before any change.
    is_shared: bool = False


@dataclass(eq=False, slots=True)
class Node:
    """One call path. It stores only its own figures, and totals.py adds up those beneath it."""

    frame: str = ""  # a frame's id, or empty for a root
    calls: int | None = 0  # None where calls are not known by caller
    self_time: float = 0.0
    samples: int = 0
    children: dict[str, Node] = field(default_factory=dict, repr=False)
    extras: NodeExtras | None = None

    def _own_extras(self) -> NodeExtras:
        if self.extras is None:
            self.extras = NodeExtras()
        elif self.extras.is_shared:
            shared = self.extras
            self.extras = NodeExtras(shared.links, dict(shared.metrics), dict(shared.tallies))
        return self.extras

    @property
    def links(self) -> tuple[str, ...]:
        """The names of the calls that were made from here to another processor: see join.py."""
        return self.extras.links if self.extras else ()

    @links.setter
    def links(self, links: tuple[str, ...]) -> None:
        self._own_extras().links = links

    @property
    def metrics(self) -> Mapping[str, float]:
        """The node's own values, by the metric's name. Thread.add_value() adds to them."""
        return self.extras.metrics if self.extras else _NO_VALUES

    @property
    def tallies(self) -> Mapping[Hashable, Tally]:
        """The node's own tallies. A key's type says what is tallied: see waits.py, lines.py."""
        return self.extras.tallies if self.extras else _NO_VALUES

    def add_tally(self, key: Hashable, tally: Tally) -> None:
        """Adds to one of the node's tallies."""
        own = self._own_extras().tallies
        known = own.get(key)
        if known is None:
            own[key] = tally
        elif any(tally):
            own[key] = known.plus(tally)

    def pop_tally(self, key: Hashable) -> Tally:
        """Takes one of the node's tallies away, and returns it."""
        return self._own_extras().tallies.pop(key)

    def add_values_of(self, other: Node) -> None:
        """Adds another node's own metrics and tallies to this one's."""
        if other.extras is None:
            return
        self.add_metrics(other.extras.metrics)
        if not other.extras.tallies:
            return
        own = self._own_extras().tallies
        if not own:
            own.update(other.extras.tallies)  # which need not hash the keys again. That is slow
            return
        for key, tally in other.extras.tallies.items():
            self.add_tally(key, tally)

    def child(self, frame: str) -> Node:
        """Returns the child for a frame's id, which is created if need be."""
        node = self.children.get(frame)
        if node is None:
            node = self.children[frame] = Node(frame)
        return node

    def add(self, other: Node) -> None:
        """Adds another node's own figures to this one, without its children."""
        if self.calls is None or other.calls is None:
            self.calls = None
        else:
            self.calls += other.calls
        self.self_time += other.self_time
        self.samples += other.samples
        if other.extras is None:
            return
        if other.extras.is_shared and (self.extras is None or self.extras is other.extras):
            self.extras = other.extras
        else:
            self._own_extras().links += other.extras.links
            self.add_values_of(other)

    def add_metrics(self, values: Mapping[str, float]) -> None:
        """Adds values, by name, of metrics that the node's thread already lists."""
        if not values:
            return
        own = self._own_extras().metrics
        for name, value in values.items():
            own[name] = own.get(name, 0) + value

    def pop_metric(self, name: str) -> float:
        """Takes the node's own value of a metric away, and returns it."""
        return self._own_extras().metrics.pop(name)

    def descendants(self) -> Iterator[tuple[Node, Node]]:
        """Yields (parent, node) for each node beneath this one, depth first."""
        pending = [(self, iter(self.children.values()))]
        while pending:
            parent, remaining = pending[-1]
            for node in remaining:
                yield parent, node
                if node.children:
                    pending.append((node, iter(node.children.values())))
                    break
            else:
                pending.pop()


class Job(NamedTuple):
    """The work that a run did. `diff` compares runs that have the same job."""

    label: str = ""
    test: str = ""  # the name of a CTest test

    def __str__(self) -> str:
        if self.label and self.test:
            return f"{self.label}, test {self.test}"
        if self.test:
            return f"test {self.test}"
        return self.label


# Calls by the id of the frame called, and then by its caller's, which is empty for a thread's root.
CallsByCaller = dict[str, dict[str, int]]


@dataclass
class Thread:
    """The call tree and the call counts of one thread, or of several that were added together."""

    name: str
    program: str = ""
    pid: int = 0
    tid: int = 0
    members: int = 1  # how many threads it stands for
    root: Node = field(default_factory=Node)
    calls: dict[str, int] = field(default_factory=dict)  # exact, by frame id
    link: str = ""  # names the node that it belongs under, until join.py has put it there
    run: str = ""  # names its run, where one input holds many runs
    job: Job = field(default_factory=Job)
    repeats: frozenset[str] = frozenset()  # the names of the job's runs that it was part of
    earlier_processes: int = 0  # forked processes that it stands for, besides the one of `pid`
    metrics: tuple[Metric, ...] = ()  # those that were recorded for it
    # Where the threads that it stands for were, if their process was killed or is still running.
    positions: tuple[Position, ...] = ()
    started: float = 0  # when its process did, in seconds since 1970; or 0 if that is unknown
    # The profiled binaries of its process, as pairs of a path and a build id. Empty if unknown.
    binaries: frozenset[tuple[str, str]] = frozenset()
    modes: frozenset[str] = frozenset()  # the INSTRUMENT_MODE of each of its processes, if known
    speed_loop: Tally = field(default_factory=Tally)  # timings of a fixed loop: see core/speed.c
    # By frame id. These two may name frames that the profile has dropped: see latency_totals.py.
    latencies: dict[str, Latency] = field(default_factory=dict)
    timelines: tuple[Timeline, ...] = ()
    watches: tuple[str, ...] = ()  # the names that its run gave to --watch
    # Only the `callers` mode counts these. Unlike the tree's, they are known for demoted functions.
    callers: CallsByCaller = field(default_factory=dict)

    def add_metric(self, metric: Metric) -> None:
        """Notes that a metric was recorded for this thread, even if no node gets a value.

        That is how a gate tells a run without leaks from a run that did not look for them.
        """
        if metric not in self.metrics:
            self.metrics += (metric,)

    def add_value(self, metric: Metric, node: Node, value: float) -> None:
        """Adds to a metric at one of this thread's nodes. `value` leaves out the node's callees."""
        self.add_metric(metric)
        node.add_metrics({metric.name: value})

    def frame_ids(self) -> set[str]:
        """Returns the ids of the frames that are in its tree or in its counts."""
        found = set(self.calls).union(self.callers, *self.callers.values())
        found.discard("")
        pending = [self.root]
        while pending:
            children = pending.pop().children
            found.update(children)
            pending += [node for node in children.values() if node.children]
        return found


class Window(NamedTuple):
    """A stretch of time in the life of running programs."""

    started: float  # seconds since 1970
    seconds: float


@dataclass
class Profile:
    """All that is known about one or more runs."""

    frames: dict[str, Frame] = field(default_factory=dict)  # by id
    threads: list[Thread] = field(default_factory=list)
    complete: bool = True
    warnings: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    details: dict[str, list[Any]] = field(default_factory=dict)  # modules' own records, by module
    focus: frozenset[str] = frozenset()  # the ids of the frames that --focus has narrowed it to
    # The allow and block lists that were given when it was built or run, and are not applied yet.
    selection: Selection = field(default_factory=Selection)
    window: Window | None = None  # if the figures are only those of that time

    def metrics(self) -> dict[str, Metric]:
        """Returns the metrics that any of its threads recorded, by name."""
        found: dict[str, Metric] = {}
        for thread in self.threads:
            for metric in thread.metrics:
                found.setdefault(metric.name, metric)
        return found

    def add_frame(self, frame: Frame) -> str:
        """Adds a frame and returns its id. It stays `measured` only if it was so everywhere."""
        known = self.frames.get(frame.id)
        if known is None or _UNCERTAINTY[frame.timing] > _UNCERTAINTY[known.timing]:
            self.frames[frame.id] = frame
        return frame.id

    def frames_used_by(self, threads: list[Thread]) -> dict[str, Frame]:
        """Returns the frames that some threads refer to, by id, in the profile's order."""
        used: set[str] = set()
        for thread in threads:
            used |= thread.frame_ids()
        return {key: frame for key, frame in self.frames.items() if key in used}

    def warn(self, warning: str) -> None:
        """Adds a warning, unless the profile has it already."""
        if warning not in self.warnings:
            self.warnings.append(warning)

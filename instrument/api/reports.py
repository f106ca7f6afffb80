"""What instrument.load() returns. The objects are made from the JSON view's own entries."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from instrument.modules.api import Advice
from instrument.profile.merge import merged_tree
from instrument.profile.model import Metric, Profile, Window
from instrument.profile.totals import summarise
from instrument.views.advice import advice_of
from instrument.views.as_json import frame_entries
from instrument.views.tree_entries import tree_entries


@dataclass(frozen=True, slots=True)
class MetricValues:
    """One metric's figures for a frame or a call path, in the metric's unit."""

    self: float
    total: float  # with all that it calls. Recursion is counted once


@dataclass(frozen=True, slots=True)
class LineRow:
    """A source line on which some of a frame's own time fell."""

    file: str | None  # as a frame's. In inlined code, it is the innermost function's
    line: int | None  # None for code that the compiler gave no line
    path: str | None
    cpu: float  # seconds
    samples: int
    inlined: tuple[str, ...]  # the functions that are inlined there, outermost first
    # The call of each of those: its `file`, `line` and `path`, and the callee's `linkage_name`.
    inlined_at: Sequence[Mapping[str, Any]] = field(hash=False)


@dataclass(frozen=True, slots=True)
class FrameRow:
    """A function, or anything else that was timed, summed over all threads and call paths."""

    id: str  # stays the same across rebuilds
    name: str
    kind: str  # "function", "waiting", "marker", or a module's own
    module: str  # the binary, or whatever else holds its code
    file: str | None  # relative to the project's source folder, if it is inside
    line: int | None
    calls: int | None  # exact, or None for code that was only sampled
    self: float  # its own time, in `unit`
    total: float  # with all that it calls. Recursion is counted once
    unit: str
    clock: str
    timing: str  # "measured", "sampled" or "merged"
    samples: int
    linkage_name: str
    path: str | None  # `file` in full
    targets: tuple[str, ...]  # the CMake targets that it may have been compiled for
    # The JSON leaves out the keys below where they are empty.
    within: Mapping[str, str] = field(default_factory=dict, hash=False)  # what it is a part of
    parallel: bool = False  # whether it is a parallel loop
    uncertain: bool = False  # whether it is a part of a pipeline that had too few samples
    inlined: tuple[str, ...] = ()  # the functions that are inlined in it, as name@file
    metrics: Mapping[str, MetricValues] = field(default_factory=dict, hash=False)  # by name
    is_inlined: bool = False  # whether it stands for a function's inlined copies
    lines: tuple[LineRow, ...] = ()  # they divide `self`. The hottest is first
    built_at: float | None = None  # with `lines`: when its binary was linked, in seconds since 1970
    latency: Mapping[str, float] = field(default_factory=dict, hash=False)  # p50, p90, p99 and max
    slowest_calls: Sequence[Mapping[str, Any]] = field(default=(), hash=False)  # as in the JSON
    callers: Mapping[str, int] = field(default_factory=dict, hash=False)  # calls, by caller's id


@dataclass(frozen=True, slots=True)
class TreeNode:
    """One call path, summed over all threads."""

    frame: str  # the id of a FrameRow
    parent: int | None  # an index into the tree, or None at the top
    calls: int | None  # None where calls are not known by caller
    self: float
    total: float
    samples: int
    links: tuple[str, ...] = ()  # the names of its calls to another processor
    metrics: Mapping[str, MetricValues] = field(default_factory=dict, hash=False)  # by name
    # These three have the JSON's entries.
    waits: Sequence[Mapping[str, Any]] = field(default=(), hash=False)
    contention: Sequence[Mapping[str, Any]] = field(default=(), hash=False)
    holds: Sequence[Mapping[str, Any]] = field(default=(), hash=False)


def _with_metric_objects(entry: dict[str, Any]) -> dict[str, Any]:
    metrics = {name: MetricValues(**values) for name, values in entry.get("metrics", {}).items()}
    return {**entry, "metrics": metrics}


def _frame_row(entry: dict[str, Any]) -> FrameRow:
    lines = []
    for line in entry.get("lines", ()):
        lines.append(LineRow(**{**line, "inlined": tuple(line["inlined"])}))
    return FrameRow(**{**_with_metric_objects(entry), "lines": tuple(lines)})


def _tree_node(entry: dict[str, Any]) -> TreeNode:
    return TreeNode(**{**_with_metric_objects(entry), "links": tuple(entry.get("links", ()))})


@dataclass(frozen=True, eq=False)
class Report:
    """One or more runs, merged."""

    frames: tuple[FrameRow, ...] = field(repr=False)  # largest self time first
    complete: bool  # false if a process was killed, is still running, or may have lost calls
    warnings: tuple[str, ...]
    labels: tuple[str, ...]
    metrics: Mapping[str, Metric]  # the unit and the help of those that were recorded, by name
    window: Window | None  # its `started` and `seconds`, if the report is of a window
    advice: tuple[Advice, ...]  # what to change. Each module's most promising piece comes first
    _profile: Profile = field(repr=False)

    @cached_property
    def tree(self) -> tuple[TreeNode, ...]:
        """The call tree over all threads, as a flat list with parents first."""
        entries = tree_entries(self._profile, merged_tree(self._profile))
        return tuple(_tree_node(json.loads(entry)) for entry in entries)


def report_of(profile: Profile) -> Report:
    """Returns the public form of a profile."""
    summary = summarise(profile)
    return Report(
        frames=tuple(map(_frame_row, frame_entries(summary, summary.rows))),
        complete=profile.complete,
        warnings=tuple(profile.warnings),
        labels=tuple(profile.labels),
        metrics=profile.metrics(),
        window=profile.window,
        advice=tuple(advice_of(summary)),
        _profile=profile,
    )

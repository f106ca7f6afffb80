"""Finds the lines of the functions that a user names, whether those are frames or are inlined."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cache

from instrument.profile.focus import best_matches, no_such_frame
from instrument.profile.inlined_frames import inlined_frame
from instrument.profile.line_totals import Lines, call_sites_of, lines_by_frame, total_of
from instrument.profile.lines import SourceLine
from instrument.profile.model import Frame, Tally
from instrument.profile.names import spellings, without_clone
from instrument.profile.totals import Summary


@dataclass
class FunctionLines:
    """One function's source: its clones, its instances and its inlined copies together."""

    frames: dict[str, Frame] = field(default_factory=dict)  # by id. The real ones are first
    lines: Lines = field(default_factory=dict)  # the first place of each is in this function
    hosts: dict[str, Frame] = field(default_factory=dict)  # the frames that it is inlined in

    @property
    def frame(self) -> Frame:
        """The frame that stands for them all."""
        return next(iter(self.frames.values()))

    @property
    def total(self) -> Tally:
        """The samples and the time of all its lines."""
        return total_of(self.lines.values())


def _sampled_lines(summary: Summary) -> list[tuple[Frame, SourceLine, Tally]]:
    frames = summary.profile.frames
    found = []
    for frame_id, lines in lines_by_frame(summary).items():
        found += [(frames[frame_id], line, tally) for line, tally in lines.items()]
    return found


def _all_lines(summary: Summary) -> list[tuple[Frame, SourceLine, Tally]]:
    """With call sites too, because an inlined function may do nothing but call others."""
    frames = summary.profile.frames
    found = _sampled_lines(summary)
    sites: dict[tuple[str, SourceLine], None] = {}
    seen = set()  # Most nodes share their call sites with others.
    for parent, node in summary.root.descendants():
        if parent.frame and node.extras and (parent.frame, id(node.extras)) not in seen:
            seen.add((parent.frame, id(node.extras)))
            sites |= {(parent.frame, line): None for line in call_sites_of(node)}
    return found + [(frames[frame_id], line, Tally()) for frame_id, line in sites]


def _named(name: str, frames: list[Frame]) -> set[str]:
    """As frames_named(). An inlined function with internal linkage may lack its scope's name."""
    found = best_matches(name, frames)
    if found:
        return found
    unqualified = name.rpartition("::")[2]
    unscoped = [frame for frame in frames if frame.is_inlined and frame.name == frame.linkage_name]
    found = {frame.id for frame in unscoped if frame.name == unqualified}
    if not found:
        raise no_such_frame(name, frames, "see them all with --inlined --format table")
    return found


def _functions(
    summary: Summary,
    lines: Iterable[tuple[Frame, SourceLine, Tally]],
    choose: Callable[[list[Frame]], set[str]],
    key_of: Callable[[Frame], Hashable],
) -> list[FunctionLines]:
    """`choose` gives the ids of the frames to look at. Those with one key are one function."""
    frame_at = cache(inlined_frame)
    candidates = {row.frame.id: row.frame for row in summary.rows}
    chains = []
    for host, line, tally in lines:
        chain = [host, *(frame_at(host, place) for place in line.inlined)]
        chains.append((chain, line, tally))
        for frame in chain:
            candidates.setdefault(frame.id, frame)
    named = choose(list(candidates.values()))

    functions: dict[Hashable, FunctionLines] = {}
    function_of: dict[str, FunctionLines] = {}
    for frame in candidates.values():
        if frame.id in named:
            function_of[frame.id] = functions.setdefault(key_of(frame), FunctionLines())
            function_of[frame.id].frames[frame.id] = frame

    for chain, line, tally in chains:
        counted: list[FunctionLines] = []  # a function may be inlined in itself
        for depth, frame in enumerate(chain):
            function = function_of.get(frame.id)
            if function is None or any(function is other for other in counted):
                continue
            counted.append(function)
            if depth:
                function.hosts[chain[0].id] = chain[0]
            if tally.times:
                own = line.seen_from(depth)
                function.lines[own] = function.lines.get(own, Tally()).plus(tally)
    return sorted(functions.values(), key=lambda function: -function.total.seconds)


def functions_named(summary: Summary, name: str) -> list[FunctionLines]:
    """Returns the functions that match a pattern, of which there must be some, hottest first."""
    return _functions(
        summary,
        _all_lines(summary),
        lambda frames: _named(name, frames),
        lambda frame: (spellings(frame.name)[-1], frame.file),
    )


def _whole_name_and_file(frame: Frame) -> tuple[str, str | None]:
    return without_clone(frame.name)[0], frame.file


def all_functions(summary: Summary) -> list[FunctionLines]:
    """Returns each function that has lines, as functions_named() does for its whole name."""
    lines = _sampled_lines(summary)
    sampled = {host.id for host, _, _ in lines}

    def that_may_have_lines(frames: list[Frame]) -> set[str]:
        keys = set()
        for frame in frames:
            if frame.is_inlined or frame.id in sampled:
                keys.add(_whole_name_and_file(frame))
        return {frame.id for frame in frames if _whole_name_and_file(frame) in keys}

    functions = _functions(summary, lines, that_may_have_lines, _whole_name_and_file)
    return [function for function in functions if function.lines]

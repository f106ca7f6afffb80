"""Keeps an allocator of the program's own from showing false leaks.

The runtime sees only calls, and where the compiler has inlined `free` there is none. A compiler can
do that only in the allocator's own compile unit, or with link-time optimisation. So leaks are shown
only if the debug information rules both out.
"""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from instrument.profile.heap import ALLOCATIONS, FREED_METRICS, LIVE_BYTES
from instrument.profile.model import Frame, Metric, Profile
from instrument.profile.window import drop_metrics
from instrument.symbols.inlining import separate_sources

# The names of markers, if malloc is not a shared libc's, and if a profiled operator new has memory
# of its own.
_OTHER_ALLOCATOR = "[other allocator]"
_OWN_NEW = "[own operator new]"

# These have the bodies of free and delete. A function that the compiler has split has a suffix.
_MALLOC_OR_FREE = re.compile(r"(malloc|free)(\.| \[clone|$)")
_NEW_OR_DELETE = re.compile(r"operator (new|delete)\b(?!.*, void\*\))")  # not the placement forms
_NEW = re.compile(r"operator new\(unsigned long\)")
# The runtime sees the calls of these, so what is inlined into them does no harm.
_WATCHED = re.compile(
    r"operator (new|delete)\b|(p?valloc|[cm]alloc|realloc(array)?|(posix_)?memalign|aligned_alloc"
    r"|free(_sized|_aligned_sized)?)$"
)
# A function that only asks about a block, or sets an option, frees none.
_FREES_NOTHING = re.compile(r"malloc_(usable_size|stats|info|trim)$|mall(opt|info2?)$")


def _called(profile: Profile, names: re.Pattern[str]) -> list[Frame]:
    """Returns the functions of these names that have hooks, and have run."""
    frames = []
    for frame in profile.frames.values():
        if names.match(frame.name) and any(each.calls.get(frame.id) for each in profile.threads):
            frames.append(frame)
    return frames


def _run_outside_allocator(profile: Profile) -> list[Frame]:
    """Returns the functions that have run without a watched function above them.

    Demoted functions were timed at first, so each that has run is in some tree.
    """
    found: dict[str, Frame] = {}
    pending = [thread.root for thread in profile.threads]
    while pending:
        for key, child in pending.pop().children.items():
            frame = profile.frames[key]
            if not _WATCHED.match(frame.name) and not _FREES_NOTHING.match(frame.name):
                found[key] = frame
                pending.append(child)
    return list(found.values())


def _why_free_may_be_inlined(
    profile: Profile, allocator: Collection[Frame], debug_files: Mapping[str, Path]
) -> str:
    """Returns an empty string if every free is sure to be a call."""
    others = _run_outside_allocator(profile)
    for function in allocator:
        if not function.file or function.module not in debug_files:
            return f"{function.module} has no debug information that could rule that out"
        if os.path.basename(function.file) not in separate_sources(debug_files[function.module]):
            return (
                f"{function.file} was not compiled by itself, or not without link-time optimisation"
            )
        for other in others:
            if (other.module, other.file) == (function.module, function.file):
                return f"{other.name} is in {function.file} too"
    return ""


def _total(profile: Profile, metric: Metric) -> float:
    total = 0.0
    for thread in profile.threads:
        total += sum(node.metrics.get(metric.name, 0) for _, node in thread.root.descendants())
    return total


def _has_unseen_new(profile: Profile) -> bool:
    """One that is not exported cannot be watched. That matters only if it does not call malloc."""
    for frame in _called(profile, _NEW):
        calls = sum(thread.calls.get(frame.id, 0) for thread in profile.threads)
        if calls > _total(profile, ALLOCATIONS):
            return True
    return False


def review_own_allocator(
    profile: Profile, markers: Collection[str], debug_files: Mapping[str, Path]
) -> None:
    """Warns of what may be unseen, and takes out the figures that could then be false.

    `markers` are the names of the file's markers. A malloc of the program's own shows by its
    counted calls. It is watched if it is exported.
    """
    allocator = _called(profile, _MALLOC_OR_FREE)
    if _OTHER_ALLOCATOR not in markers:
        if any(frame.name == "malloc" for frame in allocator):
            profile.warn(
                "the heap's figures leave out calls of a malloc of the program's own, which cannot "
                "be watched; give it default visibility, or link it as a shared library"
            )
        allocator = []
    if _OWN_NEW in markers:
        allocator += _called(profile, _NEW_OR_DELETE)
    elif _has_unseen_new(profile):
        profile.warn(
            "the heap's figures leave out what the program's own operator new does not get from "
            "malloc; export it, for example with ENABLE_EXPORTS, so that it can be watched"
        )
    if not allocator or not _total(profile, LIVE_BYTES):
        return
    reason = _why_free_may_be_inlined(profile, allocator, debug_files)
    if reason:
        drop_metrics(profile, FREED_METRICS)
        profile.warn(
            "leaks and the heap's peak are not shown, because the compiler may have inlined the "
            f"program's own allocator ({reason}), and then allocations are missing too; give it "
            "a source file of its own, without link-time optimisation"
        )

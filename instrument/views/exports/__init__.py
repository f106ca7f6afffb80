"""Other tools' formats. They hold whole numbers, so times go as nanoseconds."""

from instrument.base.formatting import printable
from instrument.profile.model import Frame, Profile, Thread


def units_of(profile: Profile) -> list[str]:
    """Time comes first."""
    return sorted(
        {frame.unit for frame in profile.frames.values()}, key=lambda u: (u != "s", u)
    ) or ["s"]


def unit_name(unit: str) -> str:
    return "nanoseconds" if unit == "s" else printable(unit)


def whole_number(value: float, frame: Frame) -> int:
    return max(round(value * 1e9 if frame.unit == "s" else value), 0)


def calls_outside_tree(thread: Thread) -> dict[str, int]:
    """Those of demoted functions, which are counted without their callers."""
    left = dict(thread.calls)
    for _, node in thread.root.descendants():
        if node.calls and node.frame in left:
            left[node.frame] -= node.calls
    return {frame: calls for frame, calls in left.items() if calls > 0}


def thread_title(thread: Thread) -> str:
    job = f" [{thread.job}]" if any(thread.job) else ""
    more = f" and {thread.members - 1:,} more" if thread.members > 1 else ""
    return printable(
        f"{thread.name or thread.program or 'thread'} {thread.tid or ''}".strip() + more + job
    )

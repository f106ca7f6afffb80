"""Shows where threads blocked and on what, who held the locks, and where threads stand now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from instrument.base.formatting import align, amount, count, plural, printable, share
from instrument.profile.contention import (
    HolderRow,
    LockRow,
    Path,
    Standing,
    Waits,
    deadlocks,
    is_mostly_blocked,
    standings,
    waits_in,
)
from instrument.profile.lines import SourceLine
from instrument.profile.model import BLOCKED, Frame, Profile
from instrument.profile.totals import Summary, summarise, whole_of_metric
from instrument.profile.waits import Position, Wait
from instrument.views.heading import heading
from instrument.views.text import COLUMN_GAP, Layout, describe, path_text, room_for_path

_DEFAULT_ROWS = 15
_DEFAULT_LOCKS = 5
_BRIEF_ROWS = 4  # in the overview
_NOTABLE_CONTENTION = 0.1  # of the CPU time
_NOTABLE_SECONDS = 0.05  # of waiting. A shorter run is mostly its start
_NOTABLE_UNSEEN_HOLDERS = 0.01  # of the waiting for a lock
_SMALLEST_SHARE = 0.001  # of the blocked time, for a row to be shown by default
_MORE = "in --format waits"
MOSTLY_BLOCKED = "This run was mostly blocked, and not on a CPU"


class Where(NamedTuple):
    """A call path, and the line in its last function."""

    path: Path
    line: SourceLine | None


def _where(position: Position) -> Where:
    return Where(position.path, position.wait.line if position.wait else None)


def at_line(frame: Frame, line: SourceLine | None) -> Frame:
    """Of inlined code it takes the innermost line in the project, not that of a lock's header."""
    places = [place for place in line.places if place.file and place.line] if line else []
    if not places:
        return frame
    own = [place for place in places if not str(place.file).startswith(("/", "."))]
    place = own[-1] if own else places[0]
    return replace(frame, file=place.file, line=place.line)


def _path_text(profile: Profile, where: Where, room: int | None, layout: Layout) -> str:
    if not where.path:
        return "[no frame]"
    *callers, last = (profile.frames[frame_id] for frame_id in where.path)
    described = describe(at_line(last, where.line), room_for_path(room))
    return path_text(callers, described, room, layout)


def path_table(
    profile: Profile, cells: list[list[str]], left: int, paths: Sequence[Where], layout: Layout
) -> list[str]:
    """Lines up rows that each end in a path. The last `left` columns before that are text.

    The first row of `cells` has the headings, and one more cell, for the paths.
    """
    *headings, path_heading = cells[0]
    text_columns = range(len(headings) - left, len(headings))
    first, *rows = align([headings, *cells[1:]], left=text_columns)
    room = layout.room_after(len(first) + COLUMN_GAP)
    lines = [layout.bold(f"{first}  {path_heading}")]
    for row, path in zip(rows, paths, strict=True):
        lines.append(f"{row}  {_path_text(profile, path, room, layout)}")
    return lines


def _wait_text(wait: Wait, descriptor: int | None = None) -> str:
    """Says what a wait is on, such as "mutex queue_lock" or "read (fgets)"."""
    text = str(wait)
    if descriptor is not None:
        text = text.replace(wait.kind, f"{wait.kind} fd {descriptor}", 1)
    return printable(text)


def thread_text(standing: Standing) -> str:
    """Names a thread by its id and its name."""
    return printable(f"{standing.position.tid} {standing.thread.name}".rstrip())


def duration_text(position: Position) -> str:
    """Says how long a thread has stood where it is."""
    text = amount(position.seconds, "s")
    return f"at least {text}" if position.was_killed else text


def _lock_text(waiter: Position) -> str:
    assert waiter.wait
    return printable(str(waiter.wait.lock))


def deadlock_title(cycle: list[Standing]) -> str:
    """Says what kind of deadlock a cycle of threads is."""
    if len(cycle) == 1:
        return "Deadlock: a thread waits for a lock that it holds itself"
    return f"Deadlock: each of these {len(cycle)} threads waits for a lock that the next holds"


def _deadlock_lines(profile: Profile, cycle: list[Standing], layout: Layout) -> list[str]:
    lines = ["", layout.bold(deadlock_title(cycle))]
    for earlier, standing in zip([cycle[-1], *cycle], cycle, strict=False):
        position = standing.position
        held, wanted = _lock_text(earlier.position), _lock_text(position)
        lines.append(
            f"  thread {thread_text(standing)} holds {held}, "
            f"and has waited {duration_text(position)} for {wanted}"
        )
        room = layout.room_after(len("    in "))
        lines.append(f"    in {_path_text(profile, _where(position), room, layout)}")
    return lines


def doing_text(position: Position) -> str:
    """Says what a thread waits on, who holds that, and what it holds itself."""
    text = _wait_text(position.wait, position.descriptor) if position.wait else position.state
    if position.waits_for:
        text += f", held by {', '.join(map(str, position.waits_for))}"
    if position.holds:
        text += printable(f"; holds {', '.join(map(str, position.holds))}")
    return text


def _position_lines(profile: Profile, layout: Layout, more: str) -> list[str]:
    """Threads that do the same in the same place share a row, with the longest of their times."""
    groups: dict[tuple[str, Where], list[Standing]] = {}
    for standing in sorted(standings(profile), key=lambda each: -each.position.seconds):
        groups.setdefault((doing_text(standing.position), _where(standing.position)), []).append(
            standing
        )
    if not groups:
        return []
    shown = list(groups.items())[: layout.top or None]
    cells = [["for", "thread", "waits on", "where it stands"]]
    for (doing, _), (longest, *others) in shown:
        thread = thread_text(longest) + (f" and {len(others):,} more" if others else "")
        cells.append([duration_text(longest.position), thread, doing])
    lines = ["", *path_table(profile, cells, 2, [path for (_, path), _ in shown], layout)]
    if len(shown) < len(groups):
        lines.append(
            layout.faint(f"... and {plural(len(groups) - len(shown), 'more place')} {more}")
        )
    return lines


def _blocked_lines(summary: Summary, waits: Waits, layout: Layout, more: str) -> list[str]:
    whole = whole_of_metric(summary.rows, BLOCKED)
    shown = waits.rows
    if layout.top:
        shown = [row for row in shown[: layout.top] if row.tally.seconds >= _SMALLEST_SHARE * whole]
    cells = [["blocked", "%", "waits", "on", "where"]]
    for _, wait, tally in shown:
        figures = [amount(tally.seconds, "s"), share(tally.seconds, whole), count(tally.times)]
        cells.append([*figures, _wait_text(wait)])
    lines = path_table(
        summary.profile, cells, 1, [Where(row.path, row.wait.line) for row in shown], layout
    )
    if len(shown) < len(waits.rows):
        left_out = plural(len(waits.rows) - len(shown), "more place")
        lines.append(layout.faint(f"... and {left_out} {more}"))
    return lines


def lock_title(row: LockRow) -> str:
    """Names a lock, with all the waiting for it."""
    waited = row.waited
    return f"Lock {row.lock}: {plural(waited.times, 'wait')}, {amount(waited.seconds, 's')} in all"


def _caused_seconds(row: LockRow) -> float:
    return sum(tally.seconds for _, _, tally in row.holders)


def holder_figures(row: LockRow, holder: HolderRow) -> list[str]:
    """Returns the waiting that a holder caused, its share of the lock's, and how often it did."""
    whole = max(_caused_seconds(row), row.waited.seconds)
    tally = holder.tally
    return [amount(tally.seconds, "s"), share(tally.seconds, whole), count(tally.times)]


def unknown_holder_text(profile: Profile, row: LockRow) -> str:
    """Says for how much of the waiting the holder is not known, unless that is little."""
    unknown = row.waited.seconds - _caused_seconds(row)
    if unknown <= _NOTABLE_UNSEEN_HOLDERS * row.waited.seconds:
        return ""
    if profile.focus:
        return f"The holder is outside --focus, or is not known, for {amount(unknown, 's')}"
    return f"The holder is not known for {amount(unknown, 's')}"


def _lock_lines(profile: Profile, row: LockRow, layout: Layout) -> list[str]:
    lines = ["", layout.bold(printable(lock_title(row)))]
    shown = row.holders[: layout.top or None]
    cells = [["waited", "%", "holds", "held by"]]
    cells += [holder_figures(row, holder) for holder in shown]
    if shown:
        lines += path_table(
            profile, cells, 0, [Where(path, line) for path, line, _ in shown], layout
        )
    if len(shown) < len(row.holders):
        lines.append(
            layout.faint(f"... and {plural(len(row.holders) - len(shown), 'more holder')}")
        )
    if unknown := unknown_holder_text(profile, row):
        lines.append(layout.faint(unknown))
    return lines


def _hang_lines(profile: Profile, layout: Layout, more: str) -> list[str]:
    lines = []
    for cycle in deadlocks(profile):
        lines += _deadlock_lines(profile, cycle, layout)
    return lines + _position_lines(profile, layout, more)


def waits_come_first(summary: Summary) -> bool:
    """Says whether a run was mostly blocked, for long enough to matter and at known places."""
    if whole_of_metric(summary.rows, BLOCKED) < _NOTABLE_SECONDS:
        return False
    return is_mostly_blocked(summary.profile) and bool(waits_in(summary.root).rows)


def brief_wait_lines(summary: Summary, layout: Layout) -> list[str]:
    """Returns what the overview says of waits, which is nothing unless they held the run up."""
    profile = summary.profile
    layout = replace(layout, top=_BRIEF_ROWS)
    lines = _hang_lines(profile, layout, _MORE)
    blocked = whole_of_metric(summary.rows, BLOCKED)
    if blocked < _NOTABLE_SECONDS:
        return lines
    waits = waits_in(summary.root)
    if waits_come_first(summary):
        title = layout.bold(MOSTLY_BLOCKED)
        lines += ["", title, *_blocked_lines(summary, waits, layout, _MORE)]
    notable = max(_NOTABLE_CONTENTION * summary.wholes.get("s", 0), _NOTABLE_SECONDS)
    if waits.locks and waits.locks[0].waited.seconds >= notable and not deadlocks(profile):
        lines += _lock_lines(profile, waits.locks[0], layout)
    return lines


def waits_view(profile: Profile, layout: Layout) -> str:
    """Returns all that a profile says about waiting."""
    summary = summarise(profile)
    lines = [layout.bold(heading(summary, layout.is_cpu))]
    if BLOCKED not in profile.metrics().values():
        return "\n".join([*lines, "", "This profile does not say what threads waited on"]) + "\n"
    most_locks = _DEFAULT_LOCKS if layout.top is None else layout.top
    lines += _hang_lines(profile, layout, "with --top 0")
    if layout.top is None:
        layout = replace(layout, top=_DEFAULT_ROWS)
    waits = waits_in(summary.root)
    if waits.rows:
        lines += ["", *_blocked_lines(summary, waits, layout, "with --top 0")]
    else:
        lines += ["", "No thread blocked"]
    shown = waits.locks[: most_locks or None]
    for row in shown:
        lines += _lock_lines(profile, row, layout)
    if len(shown) < len(waits.locks):
        left_out = plural(len(waits.locks) - len(shown), "more lock")
        lines += ["", layout.faint(f"... and {left_out} with --top 0")]
    return "\n".join(lines) + "\n"

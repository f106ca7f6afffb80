"""The tables of `--format waits`: deadlocks, where threads blocked, and who held each lock."""

from collections import defaultdict
from collections.abc import Sequence

from instrument.base.formatting import amount, count, plural, share
from instrument.profile.contention import (
    LockRow,
    Path,
    Standing,
    Waits,
    deadlocks,
    standings,
    waits_in,
)
from instrument.profile.lines import SourceLine
from instrument.profile.model import BLOCKED, Profile
from instrument.profile.totals import Summary, whole_of_metric
from instrument.profile.waits import Lock
from instrument.views.page.tables import Table, TableRow
from instrument.views.waits import (
    at_line,
    deadlock_title,
    doing_text,
    duration_text,
    holder_figures,
    lock_title,
    thread_text,
    unknown_holder_text,
)

_MOST_ROWS = 1000  # of a table
_MOST_LOCKS = 50


def _path_row(
    profile: Profile, cells: list[str], path: Sequence[str], line: SourceLine | None
) -> TableRow:
    if not path:
        return TableRow(cells, place="[no frame]")
    frame = at_line(profile.frames[path[-1]], line)
    place = f"{frame.file}:{frame.line}" if frame.file and frame.line else ""
    return TableRow(cells, [path[-1]], path, place)


def _position_table(profile: Profile, title: str, threads: Sequence[Standing]) -> Table:
    rows = []
    for standing in threads[:_MOST_ROWS]:
        position = standing.position
        cells = [duration_text(position), thread_text(standing), doing_text(position)]
        line = position.wait.line if position.wait else None
        rows.append(_path_row(profile, cells, position.path, line))
    return Table(title, ("for", "thread", "waits on", "where it stands"), rows, text_columns=3)


def _blocked_table(summary: Summary, waits: Waits) -> Table:
    whole = whole_of_metric(summary.rows, BLOCKED)
    rows = []
    for path, wait, tally in waits.rows[:_MOST_ROWS]:
        cells = [amount(tally.seconds, "s"), share(tally.seconds, whole), count(tally.times)]
        rows.append(_path_row(summary.profile, [*cells, str(wait)], path, wait.line))
    table = Table("Blocked", ("blocked", "%", "waits", "on", "where"), rows, text_columns=2)
    if len(rows) < len(waits.rows):
        table.note = f"... and {plural(len(waits.rows) - len(rows), 'more place')}"
    return table


def _lock_table(profile: Profile, lock: LockRow, waiters: Sequence[Path]) -> Table:
    """The side panel shows it with the frames that waited for the lock, and those that held it."""
    rows = []
    for holder in lock.holders[:_MOST_ROWS]:
        rows.append(_path_row(profile, holder_figures(lock, holder), holder.path, holder.line))
    paths = [*(holder.path for holder in lock.holders), *waiters]
    return Table(
        lock_title(lock),
        ("waited", "%", "holds", "held by"),
        rows,
        about={path[-1] for path in paths if path},
        note=unknown_holder_text(profile, lock),
    )


def wait_tables(summary: Summary) -> list[Table]:
    """Returns the tables, of which there are none if no thread waited."""
    profile = summary.profile
    if BLOCKED not in profile.metrics().values():
        return []
    tables = [_position_table(profile, deadlock_title(each), each) for each in deadlocks(profile)]
    positions = sorted(standings(profile), key=lambda each: -each.position.seconds)
    if positions:
        tables.append(_position_table(profile, "Where the threads stand", positions))
    waits = waits_in(summary.root)
    if waits.rows:
        tables.append(_blocked_table(summary, waits))
    waiters: dict[Lock | None, list[Path]] = defaultdict(list)
    for row in waits.rows:
        waiters[row.wait.lock].append(row.path)
    tables += [_lock_table(profile, lock, waiters[lock.lock]) for lock in waits.locks[:_MOST_LOCKS]]
    if len(waits.locks) > _MOST_LOCKS:
        tables.append(Table(f"... and {plural(len(waits.locks) - _MOST_LOCKS, 'more lock')}"))
    return tables

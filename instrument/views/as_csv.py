"""The flat table as CSV, with the columns of the JSON's `frames`."""

import csv
import io

from instrument.profile.merge import merged_tree
from instrument.profile.model import WAITING, Profile
from instrument.profile.totals import Row, flat_rows, sorted_rows
from instrument.views.as_json import row_fields
from instrument.views.text import Layout

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _runs(profile: Profile) -> dict[str, Profile]:
    """Logs tell their runs apart. All else counts as one run without a name."""
    runs: dict[str, Profile] = {}
    for thread in profile.threads:
        run = runs.setdefault(thread.run, Profile())
        run.threads.append(thread)
        run.frames |= {frame: profile.frames[frame] for frame in thread.frame_ids()}
    return runs


def csv_view(profile: Profile, layout: Layout) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    runs = _runs(profile)
    has_runs = any(runs)
    writer.writerow([*row_fields(Row(WAITING)), *["run"] * has_runs])
    for name, run in runs.items():
        for row in sorted_rows(flat_rows(run, merged_tree(run)), layout.sort)[: layout.top or None]:
            writer.writerow(map(as_text, [*row_fields(row).values(), *[name] * has_runs]))
    return text.getvalue()

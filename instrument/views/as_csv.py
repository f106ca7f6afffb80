"""The flat table as CSV, with the columns of the JSON's `frames`."""

import csv
import io

from instrument.profile.merge import merged_tree
from instrument.profile.model import WAITING, Profile
from instrument.profile.totals import Row, flat_rows
from instrument.views.as_json import row_fields
from instrument.views.text import Layout

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def csv_view(profile: Profile, layout: Layout) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(row_fields(Row(WAITING)).keys())
    for row in flat_rows(profile, merged_tree(profile))[: layout.top or None]:
        writer.writerow(map(_as_text, row_fields(row).values()))
    return text.getvalue()

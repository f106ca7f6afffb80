"""The flat table as CSV, with the columns of the JSON's `frames`.

Each recorded metric adds the columns NAME_self and NAME_total, which are empty where it is absent.
"""

import csv
import io
from collections.abc import Iterable

from instrument.profile.merge import only_threads
from instrument.profile.model import WAITING, Metric, Profile, Thread
from instrument.profile.totals import Row, sorted_rows, summarise
from instrument.views.as_json import row_fields
from instrument.views.text import Layout

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def safe_cell(value: object) -> object:
    """Puts a quote before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _profiles_by_run(profile: Profile) -> dict[str, Profile]:
    """Only device logs tell their runs apart. All else counts as one run without a name."""
    threads_by_run: dict[str, list[Thread]] = {}
    for thread in profile.threads:
        threads_by_run.setdefault(thread.run, []).append(thread)
    return {run: only_threads(profile, threads) for run, threads in threads_by_run.items()}


def _fields(row: Row, metrics: Iterable[Metric], run: str | None) -> dict[str, object]:
    fields = row_fields(row)
    for metric in metrics:
        amounts = row.amounts(metric)
        fields[f"{metric.name}_self"] = amounts.own if amounts else None
        fields[f"{metric.name}_total"] = amounts.total if amounts else None
    if run is not None:
        fields["run"] = run
    return fields


def csv_view(profile: Profile, layout: Layout) -> str:
    """Returns the flat table as CSV, for each run by itself if the runs have names."""
    text = io.StringIO()
    writer = csv.writer(text)
    metrics = profile.metrics().values()
    runs = _profiles_by_run(profile)
    has_named_runs = any(runs)
    # Any row gives the names of the columns.
    writer.writerow(_fields(Row(WAITING), metrics, "" if has_named_runs else None).keys())
    for name, run in runs.items():
        rows = sorted_rows(summarise(run).rows, layout.sort, layout.metric)
        for row in rows[: layout.top or None]:
            fields = _fields(row, metrics, name if has_named_runs else None)
            writer.writerow(map(safe_cell, fields.values()))
    return text.getvalue()

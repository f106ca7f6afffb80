"""A comparison as CSV, with a row for each frame in each job."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from instrument.comparison.model import Change, Comparison, Quantity, quantities_by_name
from instrument.views.as_csv import safe_cell
from instrument.views.changes.as_json import identity_fields, quantity_fields
from instrument.views.changes.rows import ChangeLayout, all_rows


def _fields(change: Change, quantities: Iterable[Quantity]) -> dict[str, Any]:
    fields = identity_fields(change)
    fields["fails"] = " ".join(fields["fails"])
    for quantity in quantities:
        prefix = f"{quantity.metric.name}_{quantity.part}" if quantity.metric else quantity.part
        figures = quantity_fields(change, quantity) or {}
        for key in ("before", "after", "change"):
            fields[f"{prefix}_{key}"] = figures.get(key)
    return fields


def csv_view(comparison: Comparison, layout: ChangeLayout) -> str:
    """Returns the CSV, which is empty if no frame was compared."""
    quantities = quantities_by_name(comparison.compared_metrics()).values()
    text = io.StringIO()
    writer = csv.writer(text)
    for index, change in enumerate(all_rows(comparison, layout)):
        fields = _fields(change, quantities)
        if index == 0:
            writer.writerow(fields.keys())
        writer.writerow(map(safe_cell, fields.values()))
    return text.getvalue()

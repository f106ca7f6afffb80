"""Views. Each takes a Profile and gives text."""

from collections.abc import Callable

from instrument.profile.model import Profile
from instrument.views.as_csv import csv_view
from instrument.views.as_json import json_view
from instrument.views.overview import overview
from instrument.views.table import table_view
from instrument.views.text import Layout
from instrument.views.tree import tree_view

__all__ = ["VIEWS", "Layout"]

VIEWS: dict[str, Callable[[Profile, Layout], str]] = {
    "overview": overview,
    "table": table_view,
    "tree": tree_view,
    "json": json_view,
    "csv": csv_view,
}

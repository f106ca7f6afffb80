"""Views. Each takes a Profile and gives text, or the bytes of a picture."""

from collections.abc import Callable

from instrument.profile.model import Profile
from instrument.views.as_csv import csv_view
from instrument.views.as_json import json_view
from instrument.views.details import details_view
from instrument.views.graph import dot_view, drawn_view
from instrument.views.overview import overview
from instrument.views.table import table_view
from instrument.views.text import Layout
from instrument.views.tree import tree_view

__all__ = ["VIEWS", "Layout"]

VIEWS: dict[str, Callable[[Profile, Layout], str | bytes]] = {
    "overview": overview,
    "table": table_view,
    "tree": tree_view,
    "details": details_view,
    "json": json_view,
    "csv": csv_view,
    "dot": dot_view,
    "svg": drawn_view("svg"),
    "png": drawn_view("png"),
}

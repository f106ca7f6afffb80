"""Views. Each takes a Profile and gives text or bytes, and is imported only when it is used."""

import importlib
from collections.abc import Callable

from instrument.profile.model import Profile
from instrument.views.text import Layout

__all__ = ["ENDINGS", "TEXT_VIEWS", "VIEWS", "Layout"]

View = Callable[[Profile, Layout], str | bytes]


def _view(file: str, function: str) -> View:
    def show(profile: Profile, layout: Layout) -> str | bytes:
        view: View = getattr(importlib.import_module(f"{__name__}.{file}"), function)
        return view(profile, layout)

    return show


VIEWS: dict[str, View] = {
    "overview": _view("overview", "overview"),
    "table": _view("table", "table_view"),
    "tree": _view("tree", "tree_view"),
    "details": _view("details", "details_view"),
    "html": _view("page", "html_view"),
    "json": _view("as_json", "json_view"),
    "csv": _view("as_csv", "csv_view"),
    "pprof": _view("exports.pprof", "pprof_view"),
    "speedscope": _view("exports.speedscope", "speedscope_view"),
    "callgrind": _view("exports.callgrind", "callgrind_view"),
    "folded": _view("exports.folded", "folded_view"),
    "dot": _view("graph", "dot_view"),
    "svg": _view("graph", "svg_view"),
    "png": _view("graph", "png_view"),
}
TEXT_VIEWS = ("overview", "table", "tree", "details")
# File names that pick a format, besides those that end in its name.
ENDINGS = {
    "*.htm": "html",
    "*.pb.gz": "pprof",
    "*.pprof.gz": "pprof",
    "*.speedscope.json": "speedscope",
    "callgrind.out*": "callgrind",
    "*.collapsed": "folded",
    "*.gv": "dot",
}

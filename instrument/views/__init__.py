"""Views turn a Profile into text or bytes. The views of a comparison are in changes/.

Each view is imported only when it is used, so that every command starts quickly.
"""

import importlib
from collections.abc import Callable

from instrument.formats.reader import LinesOf
from instrument.profile.model import Profile
from instrument.views.text import Layout

__all__ = [
    "ENDINGS",
    "LINES_IN_VIEW",
    "TEXT_VIEWS",
    "VIEWS",
    "VIEWS_OF_ALL_TIME",
    "VIEWS_OF_LATENCIES",
    "Layout",
]

View = Callable[[Profile, Layout], str | bytes]


def _lazy_view(module: str, function: str) -> View:
    def show(profile: Profile, layout: Layout) -> str | bytes:
        view: View = getattr(importlib.import_module(f"{__name__}.{module}"), function)
        return view(profile, layout)

    return show


# By the name after --format. The first is the default.
VIEWS: dict[str, View] = {
    "overview": _lazy_view("overview", "overview"),
    "table": _lazy_view("table", "table_view"),
    "tree": _lazy_view("tree", "tree_view"),
    "waits": _lazy_view("waits", "waits_view"),
    "latency": _lazy_view("latency", "latency_view"),
    "heap": _lazy_view("heap", "heap_view"),
    "details": _lazy_view("details", "details_view"),
    "html": _lazy_view("page.report", "html_view"),
    "json": _lazy_view("as_json", "json_view"),
    "csv": _lazy_view("as_csv", "csv_view"),
    "pprof": _lazy_view("exports.pprof", "pprof_view"),
    "speedscope": _lazy_view("exports.speedscope", "speedscope_view"),
    "callgrind": _lazy_view("exports.callgrind", "callgrind_view"),
    "folded": _lazy_view("exports.folded", "folded_view"),
    "perfetto": _lazy_view("exports.perfetto", "perfetto_view"),
    "dot": _lazy_view("graph", "dot_view"),
    "svg": _lazy_view("graph", "svg_view"),
    "png": _lazy_view("graph", "png_view"),
}
TEXT_VIEWS = ("overview", "table", "tree", "waits", "latency", "heap", "details")
# These keep the frame [waiting], and have CPU time as a metric. The others show CPU time in place
# of all time: see profile/metrics.py.
VIEWS_OF_ALL_TIME = ("json", "csv", "pprof", "callgrind")
# The source lines that a view shows. The other views are spared the time of looking any up.
LINES_IN_VIEW = {
    "overview": LinesOf.SAMPLES | LinesOf.WAITS,
    "waits": LinesOf.WAITS,
    "heap": LinesOf.CALLS,
    "html": LinesOf.EVERYTHING,
    "json": LinesOf.EVERYTHING,
    "pprof": LinesOf.EVERYTHING,
    "callgrind": LinesOf.EVERYTHING,
}
# The views that show the latencies of frames that nobody watched. The others are spared those too.
VIEWS_OF_LATENCIES = ("latency", "html", "json")
# The file names that pick a format, besides those that end in the format's name.
ENDINGS = {
    "*.htm": "html",
    "*.pb.gz": "pprof",
    "*.pprof.gz": "pprof",
    "*.speedscope.json": "speedscope",
    "callgrind.out*": "callgrind",
    "*.collapsed": "folded",
    "*.pftrace": "perfetto",
    "*.perfetto-trace": "perfetto",
    "*.gv": "dot",
}

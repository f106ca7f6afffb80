"""The views of a comparison, which `instrument diff` shows. Each is imported only when used."""

import importlib
from collections.abc import Callable

from instrument.comparison.model import Comparison
from instrument.views.changes.rows import ChangeLayout

__all__ = ["CHANGE_VIEWS", "ChangeLayout"]

ChangeView = Callable[[Comparison, ChangeLayout], str]


def _lazy_view(module: str, function: str) -> ChangeView:
    def show(comparison: Comparison, layout: ChangeLayout) -> str:
        view: ChangeView = getattr(importlib.import_module(f"instrument.views.{module}"), function)
        return view(comparison, layout)

    return show


# By the name after --format. The first is the default.
CHANGE_VIEWS: dict[str, ChangeView] = {
    "table": _lazy_view("changes.table", "table_view"),
    "markdown": _lazy_view("changes.markdown", "markdown_view"),
    "json": _lazy_view("changes.as_json", "json_view"),
    "csv": _lazy_view("changes.as_csv", "csv_view"),
    "junit": _lazy_view("changes.junit", "junit_view"),
    "html": _lazy_view("page.comparison", "comparison_view"),
}

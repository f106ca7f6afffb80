"""scikit-build-core asks every installed package for defaults, in every build."""

from typing import Any


def defaults() -> dict[str, Any]:
    """The entry file does nothing unless the switch is on. A project's own value wins."""
    from instrument.host import entry_folder

    entry = entry_folder() / "instrument.cmake"
    return {"cmake": {"define": {"CMAKE_PROJECT_INCLUDE_BEFORE": str(entry)}}}

"""Takes from an export's profile why operators were not delegated, and leaves its tree out."""

from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.run_search import choose_inputs
from instrument.profile.model import Profile
from instrument.readers.combine import join_details
from instrument.readers.load import load

_EXPORT_MODULE = "graph_passes"


def add_export_reasons(profile: Profile, export: Path) -> None:
    """Lets a profile's modules add to their details what the partitioners said in `export`."""
    rows = load(choose_inputs([export], False)).details.get(_EXPORT_MODULE, [])
    if not any(row["kind"] == "operator" for row in rows):
        raise InstrumentError(
            f"no partitioner ran in {export}",
            "name the profile that `instrument run` made of the export script",
        )
    details = {**profile.details, _EXPORT_MODULE: [*profile.details.get(_EXPORT_MODULE, ()), *rows]}
    join_details(profile, details)

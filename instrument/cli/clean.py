from pathlib import Path

import click

from instrument.base.formatting import plural
from instrument.cli.options import PATH, say
from instrument.formats import runs
from instrument.formats.kept_binaries import drop_binaries


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
def command(paths: tuple[Path, ...]) -> None:
    """Delete recorded runs, and nothing else.

    PATHS are build trees or folders of runs. Without any, it cleans where `report` would look.
    """
    found = runs.recorded_runs(paths)
    for run in found:
        runs.delete(run)
    for folder in {folder.parent for run in found for folder in run.folders}:
        drop_binaries(folder)
    places = ", ".join(dict.fromkeys(str(folder.parent) for run in found for folder in run.folders))
    say(f"deleted {plural(len(found), 'run')}" + (f" from {places}" if found else ""))

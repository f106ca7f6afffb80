"""The options that say how profiles are read, for `report` and `diff`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from instrument.cli.options import Command, list_options, reading_options, selection_from
from instrument.cli.output import progress, working
from instrument.formats import runs
from instrument.formats.reader import Reading
from instrument.profile.choice import chosen_by, labelled
from instrument.profile.model import Profile
from instrument.readers.combine import combine
from instrument.readers.load import read_all

_FILTERS = {"label": "jobs", "test": "tests", "thread": "threads, by name or id,"}


def input_options(command: Command) -> Command:
    for option in (
        click.option(
            "--symbols",
            "--sysroot",
            multiple=True,
            type=click.Path(exists=True, path_type=Path),
            callback=lambda _, __, paths: tuple(p if p.is_dir() else p.parent for p in paths),
            metavar="DIR",
            help="Look under DIR, or beside a file, for binaries and debug files. May be repeated.",
        ),
        *(
            click.option(
                f"--{name}", multiple=True, metavar="GLOB", help=f"Only the {what} that match."
            )
            for name, what in _FILTERS.items()
        ),
        click.option("--all", "every_run", is_flag=True, help="All of a build tree's runs."),
    ):
        command = option(command)
    return list_options(reading_options(command))


@dataclass
class Inputs:
    values: dict[str, Any]  # of input_options

    def arguments(self, paths: Sequence[Path]) -> list[str]:
        """That give another command the same data."""
        words = [*map(str, paths), *["--all"] * self.values["every_run"]]
        for name in ("symbols", *_FILTERS, "allow", "block"):
            words += [f"--{name}={value}" for value in self.values[name]]
        return words

    def load(
        self, paths: Sequence[Path], to_compare: bool, by_repeat: bool = False, label: str = ""
    ) -> Profile:
        """`to_compare`: with all that `diff` needs."""
        values = self.values
        selection = selection_from(values["allow"], values["block"])
        places = runs.choose_inputs(paths, values["every_run"])
        reading = Reading(values["symbols"], runs.build_trees_for(paths), values)
        reading.wants_inlined, reading.progress = to_compare, progress
        profiles: Iterable[Profile] = read_all(places, reading)
        for name in _FILTERS:
            profiles = chosen_by(profiles, name, values[name])
        with working("reading"):
            profile = combine(
                labelled(profiles, label) if label else profiles, selection, by_repeat
            )
        cycle: list[object] = [profile]  # so that no time goes into freeing it, node by node
        cycle.append(cycle)
        return profile

"""The options that say how profiles are read, which `report`, `top` and `diff` share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from instrument.base.selection import Selection
from instrument.cli.options import (
    Command,
    list_options,
    reading_arguments,
    reading_options,
    selection_from,
)
from instrument.cli.output import progress, working
from instrument.cli.watching import snapshots_around
from instrument.formats.reader import LinesOf, Reading
from instrument.formats.run_search import build_trees_for, choose_inputs
from instrument.profile.choice import chosen_by, labelled
from instrument.profile.inlined_frames import with_inlined_frames
from instrument.profile.model import Profile
from instrument.profile.source_roots import locate_sources
from instrument.readers.latest_build import Step, read_latest_build

if TYPE_CHECKING:  # Most reports are of no window, and start sooner without that code.
    from instrument.readers.window import WindowReader

# Each option that chooses threads, and what it chooses, in words for its help.
_FILTERS = {"label": "jobs", "test": "tests", "thread": "threads, by name or id,"}


def _as_folders(
    context: click.Context, option: click.Parameter, paths: Sequence[Path]
) -> tuple[Path, ...]:
    """A file stands for the folder that it is in."""
    return tuple(path if path.is_dir() else path.parent for path in paths)


def _symbol_and_filter_options(command: Command) -> Command:
    command = click.option(
        "--symbols",
        "--sysroot",
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        callback=_as_folders,
        metavar="DIR",
        help="Look under DIR, or beside a file, for binaries and debug files. May be repeated.",
    )(command)
    for name, what in _FILTERS.items():
        text = f"Only the {what} that match."
        command = click.option(f"--{name}", multiple=True, metavar="GLOB", help=text)(command)
    return command


def input_options(command: Command) -> Command:
    """Adds the options to a command. Their values go into Inputs."""
    command = click.option(
        "--source-root",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        metavar="DIR",
        help="Where the sources are on this machine. May be repeated.",
    )(command)
    command = _symbol_and_filter_options(command)
    text = "All of a build tree's runs."
    command = click.option("--all", "every_run", is_flag=True, help=text)(command)
    return list_options(reading_options(command))


def live_input_options(command: Command) -> Command:
    """Adds only those that Inputs.live_reader() needs."""
    return list_options(_symbol_and_filter_options(command))


def _never_free(profile: Profile) -> None:
    """Freeing a large profile node by node takes time, and the process is about to end anyway.

    The garbage collector is off, so a reference cycle is never freed.
    """
    cycle: list[object] = [profile]
    cycle.append(cycle)


@dataclass
class Inputs:
    """Reads profiles as the options say."""

    values: dict[str, Any]  # of input_options
    build_trees: Sequence[Path] = ()  # may have built what ran, besides those among the paths

    def arguments(self, paths: Sequence[Path]) -> list[str]:
        """Returns the arguments that give another command the same data."""
        words = [str(path) for path in paths]
        if self.values["every_run"]:
            words.append("--all")
        for name in ("symbols", "source_root", *_FILTERS, "allow", "block"):
            for value in self.values[name]:
                words.append(f"--{name.replace('_', '-')}={value}")
        return words + reading_arguments()

    def _selection(self) -> Selection:
        return selection_from(self.values["allow"], self.values["block"])

    def _reading(
        self, paths: Sequence[Path], to_compare: bool, lines_of: LinesOf, inlined: bool
    ) -> Reading:
        if inlined:
            lines_of = LinesOf.EVERYTHING
        elif lines_of and self._selection():
            lines_of |= LinesOf.CALLS  # a hidden frame's figures go to the line that calls it
        return Reading(
            symbol_folders=self.values["symbols"],
            build_trees=[*build_trees_for(paths), *self.build_trees],
            options=self.values,
            wants_inlined=to_compare,
            lines_of=lines_of,
            wants_latencies=False,
        )

    def _preparation(self, label: str, inlined: bool) -> Step:
        def prepare(profiles: Iterable[Profile]) -> Iterable[Profile]:
            for name in _FILTERS:
                profiles = chosen_by(profiles, name, self.values[name])
            if label:
                profiles = labelled(profiles, label)
            if inlined:  # before the lists are applied, so that they can name inlined functions
                profiles = map(with_inlined_frames, profiles)
            return profiles

        return prepare

    def live_reader(self, paths: Sequence[Path]) -> "WindowReader":
        """Returns what reads the windows of `top`, which has present levels but no lines."""
        from instrument.readers.window import WindowReader

        reading = self._reading(paths, False, LinesOf.NOTHING, False)
        prepare = self._preparation("", False)
        return WindowReader(reading, self._selection(), prepare, for_top=True)

    def load(
        self,
        paths: Sequence[Path],
        to_compare: bool,
        by_repeat: bool = False,
        label: str = "",
        lines_of: LinesOf = LinesOf.NOTHING,
        latencies: bool = False,
        inlined: bool = False,
        during: float | None = None,
    ) -> Profile:
        """Reads one profile. With `to_compare`, it has all that `diff` needs, which takes longer.

        `by_repeat` is that of combine(). A `label` replaces the labels that were recorded.
        `lines_of` and `latencies` are as in Reading. With `inlined`, inlined functions become
        frames. With `during`, it has only what running programs do in so many seconds from now.
        """
        selection = self._selection()
        reading = self._reading(paths, to_compare, lines_of, inlined)
        reading.wants_latencies = latencies
        reading.progress = progress
        prepare = self._preparation(label, inlined)
        if during:
            from instrument.readers.window import WindowReader

            start, end = snapshots_around(paths, during)
            with working("reading"):
                profile = WindowReader(reading, selection, prepare).read(start, end)
        else:
            places = choose_inputs(paths, self.values["every_run"])
            with working("reading"):
                profile = read_latest_build(
                    places, reading, selection, by_repeat, prepare, keeps_repeats=to_compare
                )
        locate_sources(profile, self.values["source_root"])
        _never_free(profile)
        return profile

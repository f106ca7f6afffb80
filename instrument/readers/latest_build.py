"""Reads inputs into one profile that has only the latest build of each job.

The reader of profile files leaves out earlier builds by itself, before it looks up their names.
Stored reports show their builds only as they are merged, so they may have to be read twice.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from instrument.base.formatting import plural
from instrument.base.selection import Selection
from instrument.formats.reader import Reading
from instrument.profile.builds import BuildHistory, RunKey
from instrument.profile.merge import only_threads
from instrument.profile.model import Profile
from instrument.readers.combine import combine
from instrument.readers.load import read_all

_MOST_NAMED_BINARIES = 3

Step = Callable[[Iterable[Profile]], Iterable[Profile]]


def _noted(profiles: Iterable[Profile], history: BuildHistory) -> Iterator[Profile]:
    for profile in profiles:
        for thread in profile.threads:
            if thread.binaries:
                history.add((thread.job, thread.repeats), thread.started, thread.binaries)
        yield profile


def _without(profiles: Iterable[Profile], runs: Collection[RunKey]) -> Iterator[Profile]:
    for profile in profiles:
        threads = [each for each in profile.threads if (each.job, each.repeats) not in runs]
        if threads or not profile.threads:
            yield only_threads(profile, threads)


def _warning(outdated: Mapping[RunKey, list[str]]) -> str:
    runs: set[str] = set()
    binaries: set[str] = set()
    for (_, repeats), paths in outdated.items():
        runs |= repeats
        binaries.update(map(os.path.basename, paths))
    names = sorted(binaries)
    if len(names) > _MOST_NAMED_BINARIES:
        names[_MOST_NAMED_BINARIES:] = ["..."]
    return (
        f"only the latest build of {', '.join(names)} is used, which leaves out "
        f"{plural(len(runs), 'earlier run')}; to see one, name its file or folder alone "
        "(`instrument report --list` shows the folders)"
    )


def read_latest_build(
    paths: Sequence[Path],
    reading: Reading,
    selection: Selection | None = None,
    by_repeat: bool = False,
    prepare: Step = iter,
    keeps_repeats: bool = False,
) -> Profile:
    """Returns what combine() makes of the paths, with a warning if runs were left out.

    `prepare` may filter or change the profiles before they are merged.
    """
    history = BuildHistory()
    everything = _noted(read_all(paths, reading), history)
    profile = combine(prepare(everything), selection, by_repeat, keeps_repeats)
    outdated = history.outdated()
    if outdated:
        latest = _without(read_all(paths, reading), outdated)
        profile = combine(prepare(latest), selection, by_repeat, keeps_repeats)
    if outdated or reading.outdated:
        profile.warn(_warning(reading.outdated | outdated))
    return profile

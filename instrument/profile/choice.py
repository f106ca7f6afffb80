"""Picks the jobs, tests or threads that the user asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from instrument.base.errors import InstrumentError, unknown
from instrument.profile.merge import only_threads
from instrument.profile.model import Profile, Thread

_NAMES: dict[str, Callable[[Thread], Sequence[str]]] = {
    "label": lambda thread: [thread.job.label],
    "test": lambda thread: [thread.job.test],
    "thread": lambda thread: [thread.name, str(thread.tid)],
}


def chosen_by(profiles: Iterable[Profile], what: str, globs: Sequence[str]) -> Iterator[Profile]:
    """`what` is label, test or thread. A glob that matches nothing is an error."""
    seen: dict[str, None] = {}
    unmatched = dict.fromkeys(globs)

    def is_chosen(thread: Thread) -> bool:
        names = [name for name in _NAMES[what](thread) if name]
        seen.update(dict.fromkeys(names[:1]))
        hits = [g for g in globs if any(name == g or fnmatchcase(name, g) for name in names)]
        for glob in hits:
            unmatched.pop(glob, None)
        return bool(hits) or bool(thread.link)  # a DSP's has its host's job only once it is joined

    for profile in profiles:
        threads = [t for t in profile.threads if is_chosen(t)] if globs else profile.threads
        if threads or not profile.threads:
            yield only_threads(profile, threads)
    for glob in unmatched:
        if not seen:
            fix = "run the tests with ctest" if what == "test" else "run with --label NAME"
            raise InstrumentError(f"no profile there has a {what}", fix)
        raise unknown(what, glob, seen, may_be_many=True)


def labelled(profiles: Iterable[Profile], label: str) -> Iterator[Profile]:
    for profile in profiles:
        profile.labels = [label]
        for thread in profile.threads:
            thread.job = thread.job._replace(label=label)
        yield profile

"""Keeps only the jobs, tests or threads that the user asked for."""

from collections.abc import Iterable, Iterator, Sequence

from instrument.base.errors import InstrumentError, unknown
from instrument.profile.merge import only_threads
from instrument.profile.model import Profile, Thread
from instrument.profile.names import matches_glob


def _names_of(thread: Thread, what: str) -> list[str]:
    """Returns the names that a glob may match, the usual one first."""
    if what == "label":
        names = [thread.job.label]
    elif what == "test":
        names = [thread.job.test]
    else:
        names = [thread.name, str(thread.tid)]
    return [name for name in names if name]


class _ThreadChooser:
    """Matches threads against globs, and remembers enough to explain a glob that matches none."""

    def __init__(self, what: str, globs: Sequence[str]) -> None:
        self._what = what
        self._globs = globs
        self._matched_globs: set[str] = set()
        self._seen_names: dict[str, None] = {}  # a set that keeps its order

    def chooses(self, thread: Thread) -> bool:
        names = _names_of(thread, self._what)
        if names:
            self._seen_names[names[0]] = None
        is_match = False
        for glob in self._globs:
            if any(matches_glob(name, glob) for name in names):
                self._matched_globs.add(glob)
                is_match = True
        # Another processor's thread gets its host's job only when it is joined, which is later.
        return is_match or bool(thread.link)

    def require_matches(self) -> None:
        for glob in self._globs:
            if glob in self._matched_globs:
                continue
            if self._seen_names:
                raise unknown(self._what, glob, self._seen_names, may_be_many=True)
            fix = "run the tests with ctest" if self._what == "test" else "run with --label NAME"
            raise InstrumentError(f"no profile there has a {self._what}", fix)


def chosen_by(profiles: Iterable[Profile], what: str, globs: Sequence[str]) -> Iterator[Profile]:
    """Yields the profiles with only the threads that match a glob, or whole if there is no glob.

    `what` is "label", "test" or "thread". A glob that matches nothing is an error.
    """
    if not globs:
        yield from profiles
        return
    chooser = _ThreadChooser(what, globs)
    for profile in profiles:
        threads = [thread for thread in profile.threads if chooser.chooses(thread)]
        if threads or not profile.threads:
            yield only_threads(profile, threads)
    chooser.require_matches()


def labelled(profiles: Iterable[Profile], label: str) -> Iterator[Profile]:
    """Yields the profiles, with `label` in place of the labels that they had."""
    for profile in profiles:
        profile.labels = [label]
        for thread in profile.threads:
            thread.job = thread.job._replace(label=label)
        yield profile

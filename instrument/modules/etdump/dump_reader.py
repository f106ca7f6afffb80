"""Makes profiles of ETDumps, whether each is a file of its own or is printed in a log."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.iprof import SUFFIX
from instrument.formats.reader import Reading
from instrument.modules.etdump.analysis import MethodTree, analyse
from instrument.modules.etdump.backends import all_backends
from instrument.modules.etdump.base64_dumps import dumps_in_log
from instrument.modules.etdump.call_tree import add_to_node, frames_of
from instrument.modules.etdump.dump_header import is_dump, stated_size
from instrument.modules.etdump.dump_parser import TruncatedError, parse_dump
from instrument.modules.etdump.events import NO_TRACING, Method
from instrument.profile.model import Frame, Node, Profile, Thread

_TAKE_IT_AGAIN = "copy it again, or take it again"


class MethodNumbers:
    """Tells apart the methods of one or more ETDumps, which do not say what each is called.

    Methods with different events are different methods. They get the suffixes
    " #2", " #3" and so on.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, dict[object, int]] = {}  # by name, and then by set of events

    def suffix_of(self, method: Method) -> str:
        """Returns the suffix for a method's name, which is empty for the first of that name."""
        numbers = self._numbers.setdefault(method.name, {})
        events = frozenset((event.place, event.name) for event in method.events)
        number = numbers.setdefault(events, len(numbers) + 1)
        if number == 1:
            return ""
        return f" #{number}"


def _truncation_cause(data: bytes) -> str:
    size = stated_size(data)
    if not size:
        return f"is truncated at {len(data)} bytes"
    if size > len(data):
        return f"is truncated at {len(data)} of {size} bytes"
    return "is damaged (an offset leads outside it)"


def methods_of(data: bytes, name: str) -> list[Method]:
    """Returns an ETDump's methods, or raises an InstrumentError that calls the dump `name`."""
    try:
        methods = parse_dump(data)
    except TruncatedError:
        raise InstrumentError(f"{name} {_truncation_cause(data)}", _TAKE_IT_AGAIN) from None
    except ValueError as error:
        raise InstrumentError(f"{name} is damaged ({error})", _TAKE_IT_AGAIN) from None
    if not methods:
        raise InstrumentError.of(NO_TRACING.with_prefix(f"{name} has no events, because "))
    return methods


def _add_method(thread: Thread, tree: MethodTree) -> None:
    for root in tree.roots:
        node = thread.root.child(root.frame.id)
        node.add(Node(calls=root.event.runs))
        add_to_node(node, root, 1, calls_of=lambda timed: timed.event.runs)
    for timed in tree.by_event.values():
        thread.calls[timed.frame.id] = thread.calls.get(timed.frame.id, 0) + timed.event.runs


def _add_backend_details(profile: Profile, method: Method) -> None:
    for event in method.events:
        for backend in all_backends():
            for module, record in backend.details(event, profile.warn):
                profile.details.setdefault(module, []).append(record)


def profile_of_dump(
    methods: list[Method], path: Path, reading: Reading, numbers: MethodNumbers | None = None
) -> Profile:
    """Returns the profile of one ETDump's methods. The dumps of one report share `numbers`."""
    numbers = numbers or MethodNumbers()
    for method in methods:
        if not method.is_named:
            method.suffix = numbers.suffix_of(method)
            method.name_hint = path.name

    thread = Thread("ETDump", path.name, repeats=frozenset([path.name]))
    profile = Profile(threads=[thread], details={"etdump": []})
    frames: dict[str, Frame] = {}
    for tree in analyse(methods, reading.options, profile.warn):
        _add_method(thread, tree)
        frames |= frames_of(tree.by_event.values())
        profile.details["etdump"] += tree.rows
    for method in methods:
        _add_backend_details(profile, method)
    for _, node in thread.root.descendants():
        profile.add_frame(frames[node.frame])
    return profile


def _repeats_a_profile(path: Path, reading: Reading) -> bool:
    """Says whether our tracer wrote this dump beside a profile file that is being read too.

    Such a dump only repeats the profile's first runs. For NAME.iprof it is NAME.METHOD-ID.etdump,
    and both names may have dots in them.
    """
    parts = path.name.partition(".etdump")[0].split(".")
    for length in range(1, len(parts)):
        if path.with_name(".".join(parts[:length]) + SUFFIX) in reading.files:
            return True
    return False


def _read_file(path: Path, reading: Reading, numbers: MethodNumbers) -> list[Profile]:
    data = path.read_bytes()
    if is_dump(data):
        dumps = iter([data])
        name = str(path)
    else:
        dumps = dumps_in_log(data)
        name = f"the ETDump in {path}"
    profiles = []
    for dump in dumps:
        try:
            methods = methods_of(dump, name)
        except InstrumentError as error:
            reading.failures[path] = error
        else:
            profiles.append(profile_of_dump(methods, path, reading, numbers))
    if profiles and path in reading.failures:
        # The log's other dumps are worth having, so the failure becomes a warning.
        failure = reading.failures.pop(path)
        profiles.append(Profile(complete=False, warnings=[str(failure)]))
    return profiles


def read_dumps(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """Yields a profile for each ETDump in the files."""
    numbers = MethodNumbers()
    for path in paths:
        if not _repeats_a_profile(path, reading):
            yield from _read_file(path, reading, numbers)

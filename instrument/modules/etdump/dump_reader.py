"""The reader of ETDumps, bare or in a log."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.formats.iprof import SUFFIX
from instrument.formats.reader import Reading
from instrument.modules.etdump.analysis import add_children, analyse, frames_of
from instrument.modules.etdump.backends import all_backends
from instrument.modules.etdump.dumps import TruncatedError, parse_dump, start_of, stated_size
from instrument.modules.etdump.events import Method
from instrument.modules.etdump.serial import dumps_in
from instrument.profile.model import Frame, Node, Profile, Thread

NO_TRACING = (
    "ExecuTorch was built without tracing; build it with -DEXECUTORCH_ENABLE_EVENT_TRACER=ON and "
    "-DEXECUTORCH_BUILD_DEVTOOLS=ON"
)

Shapes = dict[str, dict[object, int]]  # for each name, the number of each set of events


def methods_of(data: bytes, name: str) -> list[Method]:
    again = "copy it again, or take it again"
    try:
        methods = parse_dump(data)
    except TruncatedError:
        size = stated_size(data)
        if size and size <= len(data):
            raise InstrumentError(
                f"{name} is damaged (an offset leads outside it)", again
            ) from None
        expected = f" of {size}" if size else ""
        raise InstrumentError(
            f"{name} is truncated at {len(data)}{expected} bytes", again
        ) from None
    except ValueError as error:
        raise InstrumentError(f"{name} is damaged ({error})", again) from None
    if not methods:
        raise InstrumentError(f"{name} has no events, because {NO_TRACING}")
    return methods


def _tell_apart(methods: list[Method], path: Path, seen: Shapes) -> None:
    """Methods with other events are other methods, in one dump or in several."""
    for method in (method for method in methods if not method.is_named):
        shapes = seen.setdefault(method.name, {})
        shape = frozenset((event.place, event.name) for event in method.events)
        number = shapes.setdefault(shape, len(shapes) + 1)
        method.suffix, method.hint = f" #{number}" * (number > 1), path.name


def profile_of_dump(
    methods: list[Method], path: Path, reading: Reading, seen: Shapes | None = None
) -> Profile:
    _tell_apart(methods, path, {} if seen is None else seen)
    thread = Thread("ETDump", path.name, repeats=frozenset([path.name]))
    profile = Profile(threads=[thread], details={"etdump": []})
    frames: dict[str, Frame] = {}
    for analysis in analyse(methods, reading.options, profile.warn):
        for top in analysis.tops:
            node = thread.root.child(top.frame.id)
            node.add(Node(calls=top.event.runs))
            add_children(node, top, 1, lambda part: part.event.runs)
        for part in analysis.parts.values():
            thread.calls[part.frame.id] = thread.calls.get(part.frame.id, 0) + part.event.runs
        frames |= {frame.id: frame for frame in frames_of(analysis.parts.values())}
        profile.details["etdump"] += analysis.rows
    for event, backend in product((e for m in methods for e in m.events), all_backends()):
        for module, row in backend.details(event, profile.warn):
            profile.details.setdefault(module, []).append(row)
    for _, node in thread.root.descendants():
        profile.add_frame(frames[node.frame])
    return profile


def _is_a_copy(path: Path, reading: Reading) -> bool:
    """The tracer's own dump repeats the first runs of the profile beside it."""
    stem = path.name.partition(".etdump")[0]
    stems = (stem[:end] for end, character in enumerate(stem) if character == ".")
    return any(path.with_name(start + SUFFIX) in reading.files for start in stems)


def read_dumps(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    seen: Shapes = {}
    for path in (path for path in paths if not _is_a_copy(path, reading)):
        data = path.read_bytes()
        is_bare = start_of(data) is not None
        profiles = []
        for dump in [data] if is_bare else dumps_in(data):
            try:
                methods = methods_of(dump, str(path) if is_bare else f"the ETDump in {path}")
            except InstrumentError as error:
                reading.failures[path] = error
            else:
                profiles.append(profile_of_dump(methods, path, reading, seen))
        if profiles and path in reading.failures:  # a log's other dumps are worth having
            profiles.append(Profile(complete=False, warnings=[str(reading.failures.pop(path))]))
        yield from profiles

"""pprof's profile.proto, gzipped: calls, and self time in each unit."""

import gzip
from collections.abc import Callable, Iterator, Sequence

from instrument.base.formatting import printable
from instrument.profile.model import Profile, Thread
from instrument.views.exports import (
    calls_outside_tree,
    thread_title,
    unit_name,
    units_of,
    whole_number,
)
from instrument.views.text import Layout

# The fields of a Profile.
_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = range(1, 7)
_COMMENT, _DEFAULT_TYPE = 13, 14


def _varint(value: int) -> bytes:
    data, value = bytearray(), min(max(value, 0), 2**63 - 1)
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return bytes([number << 3]) + _varint(value)
    return bytes([number << 3 | 2]) + _varint(len(value)) + value


def _message(*values: int | bytes) -> bytes:
    """Its fields in order, from the first."""
    return b"".join(_field(number, value) for number, value in enumerate(values, 1) if value)


def _samples(
    profile: Profile, thread: Thread, places: dict[str, bytes], units: Sequence[str], label: bytes
) -> Iterator[bytes]:
    def sample(stack: bytes, calls: int, unit: str = "", time: int = 0) -> bytes:
        values = (calls, *(time * (each == unit) for each in units))
        return _field(_SAMPLE, _message(stack, b"".join(map(_varint, values)), label))

    above = {thread.root: b""}
    for parent, node in thread.root.descendants():
        stack, frame = places[node.frame] + above[parent], profile.frames[node.frame]
        if node.children:
            above[node] = stack
        calls = (node.calls or 0) * (node.frame in thread.calls)
        if (time := whole_number(node.self_time, frame)) or calls:
            yield sample(stack, calls, frame.unit, time)
    for key, calls in calls_outside_tree(thread).items():
        yield sample(places[key], calls)


def _code(profile: Profile, text: Callable[[str], int]) -> Iterator[bytes]:
    modules = {frame.module: 0 for frame in profile.frames.values()}
    for number, module in enumerate(modules, 1):
        modules[module] = number
        # It has functions, files and lines, so pprof looks for no binary.
        yield _field(_MAPPING, _message(number, 0, 0, 0, text(module), 0, 1, 1, 1))
    for number, frame in enumerate(profile.frames.values(), 1):
        names = map(text, (frame.name, frame.linkage_name, frame.path or frame.file or ""))
        yield _field(_FUNCTION, _message(number, *names, frame.line or 0))
        line = _message(number, frame.line or 0)
        yield _field(_LOCATION, _message(number, modules[frame.module], 0, line))


def pprof_view(profile: Profile, layout: Layout) -> bytes:
    strings = {"": 0}

    def text(value: str) -> int:
        return strings.setdefault(printable(value), len(strings))

    units = units_of(profile)
    kinds = [("calls", "count"), *(("time" if u == "s" else u, unit_name(u)) for u in units)]
    parts = [_field(_SAMPLE_TYPE, _message(*map(text, kind))) for kind in kinds]
    places = {key: _varint(number) for number, key in enumerate(profile.frames, 1)}
    for thread in profile.threads:
        label = _message(text("thread"), text(thread_title(thread)))
        parts += _samples(profile, thread, places, units, label)
    parts += _code(profile, text)
    parts += [_field(_COMMENT, text(warning)) for warning in profile.warnings]
    parts.append(_field(_DEFAULT_TYPE, text(kinds[1][0])))
    parts += [_field(_STRING, string.encode()) for string in strings]
    return gzip.compress(b"".join(parts), compresslevel=6, mtime=0)

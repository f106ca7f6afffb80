"""pprof's format: the protobuf message `Profile` of its profile.proto, gzipped.

A sample is one call path of one thread. Its values are the calls, the self time in each unit, and
each metric. Only varints and byte strings are needed, so the encoding is done here.
"""

import gzip
from collections.abc import Iterator

from instrument.base.formatting import printable
from instrument.profile.model import Node, Profile, Thread
from instrument.views.exports import thread_title, unit_name, units_of, whole_number
from instrument.views.text import Layout

# The numbers of the fields of `Profile`.
_SAMPLE_TYPE = 1
_SAMPLE = 2
_MAPPING = 3
_LOCATION = 4
_FUNCTION = 5
_STRING_TABLE = 6
_COMMENT = 13
_DEFAULT_SAMPLE_TYPE = 14

_LENGTH_DELIMITED = 2  # the wire type of bytes. That of a varint is 0
_LARGEST_VALUE = 2**63 - 1
_COMPRESSION_LEVEL = 6


def _varint(value: int) -> bytes:
    """Writes seven bits to a byte, lowest first. The top bit says that more follow."""
    value = min(max(value, 0), _LARGEST_VALUE)
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return bytes([number << 3]) + _varint(value)
    return bytes([number << 3 | _LENGTH_DELIMITED]) + _varint(len(value)) + value


def _message(*values: int | bytes) -> bytes:
    """Writes the fields 1, 2, 3 and so on. One that is zero or empty is left out."""
    return b"".join(_field(number, value) for number, value in enumerate(values, 1) if value)


def _calls_without_caller(thread: Thread) -> dict[str, int]:
    """Returns the calls that are in no node, because the runtime only counted them."""
    remaining = dict(thread.calls)
    for _, node in thread.root.descendants():
        if node.calls and node.frame in remaining:
            remaining[node.frame] -= node.calls
    return {frame: calls for frame, calls in remaining.items() if calls > 0}


class _Encoder:
    """Makes the fields for one profile. Each frame is one location and one function."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._units = units_of(profile)
        self._metrics = list(profile.metrics().values())
        self._strings = {"": 0}
        self._locations = {key: _varint(number) for number, key in enumerate(profile.frames, 1)}

    def _string(self, text: str) -> int:
        """Returns the index of a string in the table, to which it is added if need be."""
        return self._strings.setdefault(printable(text), len(self._strings))

    def _sample_types(self) -> list[tuple[str, str]]:
        """Returns the name and the unit of each of a sample's values."""
        types = [("calls", "count")]
        for unit in self._units:
            types.append(("time" if unit == "s" else unit, unit_name(unit)))
        for metric in self._metrics:
            types.append((metric.name, unit_name(metric.unit)))
        return types

    def _values(self, thread: Thread, node: Node) -> list[int]:
        values = [0]
        if node.calls and node.frame in thread.calls:
            values[0] = node.calls
        frame_unit = self._profile.frames[node.frame].unit
        for unit in self._units:
            values.append(whole_number(node.self_time, unit) if unit == frame_unit else 0)
        for metric in self._metrics:
            values.append(whole_number(node.metrics.get(metric.name, 0), metric.unit))
        return values

    def _samples(self, thread: Thread) -> Iterator[bytes]:
        label = _message(self._string("thread"), self._string(thread_title(thread)))

        def sample(stack: bytes, values: list[int]) -> bytes:
            return _field(_SAMPLE, _message(stack, b"".join(map(_varint, values)), label))

        stacks = {thread.root: b""}  # packed location ids, innermost first
        for parent, node in thread.root.descendants():
            stack = self._locations[node.frame] + stacks[parent]
            if node.children:
                stacks[node] = stack
            values = self._values(thread, node)
            if any(values):
                yield sample(stack, values)
        zeros = [0] * (len(self._units) + len(self._metrics))
        for key, calls in _calls_without_caller(thread).items():
            yield sample(self._locations[key], [calls, *zeros])

    def _code(self) -> Iterator[bytes]:
        frames = self._profile.frames.values()
        modules = dict.fromkeys(frame.module for frame in frames)
        mapping_ids = {module: number for number, module in enumerate(modules, 1)}
        for module, mapping_id in mapping_ids.items():
            start = limit = file_offset = build_id = 0
            # With these set, pprof does not look for the binary.
            has_functions = has_files = has_lines = 1
            place = (start, limit, file_offset, self._string(module), build_id)
            yield _field(
                _MAPPING, _message(mapping_id, *place, has_functions, has_files, has_lines)
            )
        for number, frame in enumerate(frames, 1):
            name = self._string(frame.name)
            linkage_name = self._string(frame.linkage_name)
            file = self._string(frame.path or frame.file or "")
            yield _field(_FUNCTION, _message(number, name, linkage_name, file, frame.line or 0))
            address = 0
            line = _message(number, frame.line or 0)
            yield _field(_LOCATION, _message(number, mapping_ids[frame.module], address, line))

    def fields(self, default_type: str | None) -> Iterator[bytes]:
        """Yields all fields. Without `default_type`, pprof shows the first time by default."""
        types = self._sample_types()
        for name, unit in types:
            yield _field(_SAMPLE_TYPE, _message(self._string(name), self._string(unit)))
        for thread in self._profile.threads:
            yield from self._samples(thread)
        yield from self._code()
        for warning in self._profile.warnings:
            yield _field(_COMMENT, self._string(warning))
        first_time, _ = types[1]
        yield _field(_DEFAULT_SAMPLE_TYPE, self._string(default_type or first_time))
        for string in self._strings:  # last, because all the others add to it
            yield _field(_STRING_TABLE, string.encode())


def pprof_view(profile: Profile, layout: Layout) -> bytes:
    """Returns the file. The layout's metric is the sample type that pprof shows by default."""
    default_type = layout.metric.name if layout.metric else None
    message = b"".join(_Encoder(profile).fields(default_type))
    return gzip.compress(message, compresslevel=_COMPRESSION_LEVEL, mtime=0)

"""Picks the DSP's lines out of a log, whatever surrounds them, and puts its messages together.

docs/hexagon.md specifies the lines. Memory does not grow with the log: of each pipeline, only the
description and the latest whole snapshot are kept.
"""

import re
from binascii import a2b_base64
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from zlib import crc32

MARK = b"IHX1:"
FIRMWARE = b"00000000"  # in place of a pipeline, in a board's lines
_LINE = re.compile(
    rb"(IHX1:([0-9a-f]{12}):([0-9a-f]{1,8}):([DdSs]):([0-9a-f]{8}):([0-9a-f]{1,8}):"
    rb"([0-9a-f]{1,8}):([A-Za-z0-9+/]{0,128})):([0-9a-f]{8})"
)
_LONGEST_LINE = 256
_UNFINISHED_KEPT = 4  # snapshots of one pipeline that may still be completed by late lines


def numbers_in(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            yield number
            number = shift = 0
        elif shift > 64:
            raise ValueError("a number is too long")


@dataclass
class _Message:
    pieces: dict[int, bytes] = field(default_factory=dict)
    count: int = -1  # known from the last piece

    def add(self, index: int, piece: bytes, is_last: bool) -> bytes | None:
        """The whole message, once it is that."""
        self.pieces[index] = piece
        self.count = index + 1 if is_last else self.count
        if len(self.pieces) != self.count or max(self.pieces) >= self.count:
            return None
        text = b"".join(self.pieces[index] for index in range(self.count))
        return a2b_base64(text + b"==") if len(text) % 4 != 1 else None


@dataclass
class Received:
    """Of one pipeline."""

    description: bytes | None = None
    snapshot: bytes | None = None
    number: int = -1  # of that snapshot
    _describing: _Message = field(default_factory=_Message)
    _unfinished: dict[int, _Message] = field(default_factory=dict)

    def add(self, kind: bytes, number: int, index: int, piece: bytes) -> None:
        if kind in b"Dd":
            if not self.description:
                self.description = self._describing.add(index, piece, kind == b"d")
            if self.description:
                self._describing.pieces.clear()
        elif number > self.number:
            if number not in self._unfinished:
                self._unfinished[number] = _Message()
            if snapshot := self._unfinished[number].add(index, piece, kind == b"s"):
                self.snapshot, self.number = snapshot, number
                del self._unfinished[number]
            if len(self._unfinished) > _UNFINISHED_KEPT:
                del self._unfinished[min(self._unfinished)]


@dataclass
class Stream:
    """What one load of the hooks printed."""

    pipelines: dict[bytes, Received] = field(default_factory=dict)
    sent: int = 0  # as far as the lines' numbers show
    repeated: int = 0
    reordered: int = 0
    highest_in_file: int = -1  # rotated files may be given in any order
    _gaps: list[tuple[int, int]] = field(default_factory=list)

    @property
    def is_from_firmware(self) -> bool:
        return FIRMWARE in self.pipelines

    @property
    def missing(self) -> int:
        return sum(end - start for start, end in self._gaps)

    def is_new(self, sequence: int) -> bool:
        is_late = sequence < self.highest_in_file
        self.highest_in_file = max(self.highest_in_file, sequence)
        if sequence >= self.sent:
            if sequence > self.sent:
                self._gaps.append((self.sent, sequence))
            self.sent = sequence + 1
            return True
        at = bisect_right(self._gaps, (sequence + 1, 0)) - 1
        if at < 0 or sequence >= self._gaps[at][1]:
            self.repeated += 1
            return False
        start, end = self._gaps[at]
        self._gaps[at : at + 1] = [
            (a, b) for a, b in ((start, sequence), (sequence + 1, end)) if a < b
        ]
        self.reordered += is_late
        return True


@dataclass
class Log:
    streams: dict[bytes, Stream] = field(default_factory=dict)
    cut: int = 0  # lines that are cut short or garbled
    size: int = 0  # bytes taken so far
    lines: int = 0
    _tail: bytes = b""

    def feed(self, chunk: bytes) -> None:
        """An empty chunk ends the file."""
        self.size += len(chunk)
        text = self._tail + chunk.replace(b"\0", b"")  # which leaves ASCII of any UTF-16
        # The last line waits for its end, unless it is too long to be ours.
        end = max(text.rfind(b"\n") + 1, len(text) - _LONGEST_LINE) if chunk else len(text)
        start = text.rfind(MARK, max(end - _LONGEST_LINE, 0))
        if chunk and 0 <= start < end and b"\n" not in text[start:end]:
            end = start
        self._tail = text[end:]
        self._take(text[:end])
        for stream in () if chunk else self.streams.values():
            stream.highest_in_file = -1

    def _note_boot(self, name: bytes) -> None:
        """Firmware has nothing random to name a stream by, so its next boot may have the same."""
        if name in self.streams:
            earlier = sum(other.startswith(name) for other in self.streams)
            self.streams[b"%s.%d" % (name, earlier)] = self.streams.pop(name)

    def _take(self, text: bytes) -> None:
        whole = 0
        for body, name, sequence, kind, pipeline, number, index, piece, crc in _LINE.findall(text):
            if crc32(body) != int(crc, 16):
                continue
            whole += 1
            if pipeline == FIRMWARE and sequence == b"0":
                self._note_boot(name)
            stream = self.streams.get(name) or self.streams.setdefault(name, Stream())
            if stream.is_new(int(sequence, 16)):
                pipelines = stream.pipelines
                received = pipelines.get(pipeline) or pipelines.setdefault(pipeline, Received())
                received.add(kind, int(number, 16), int(index, 16), piece)
        self.lines += whole
        self.cut += text.count(MARK) - whole

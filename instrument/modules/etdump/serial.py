"""Finds ETDumps that a board printed to its log in base64."""

import binascii
import re
from collections.abc import Iterator

from instrument.modules.etdump.dumps import stated_size

# How the identifier comes out, after a size and without one, and how many digits go before that.
MARKS = {b"AABFRDAw": 8, b"AEVEMD": 4}
_MARK = re.compile(b"|".join(MARKS))
_DIGITS = re.compile(rb"[A-Za-z0-9+/]*=*")
_TERMINAL_CODE = re.compile(rb"\x1b\[[0-9;]*m")


def _decode(digits: bytes) -> bytes:
    digits = digits.rstrip(b"=")
    return binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"==")


def _digits_at(line: bytes, at: int) -> bytes:
    match = _DIGITS.match(line, at)
    return match[0] if match else b""


def _continuation(line: bytes, width: int, left: int | None) -> bytes:
    """Every line but the last is as long as the first. Anything else is another's message."""
    tokens: list[bytes] = re.findall(rb"[A-Za-z0-9+/]+=*", line)
    token = tokens[-1] if tokens else b""
    if left is None:
        return token if len(token) % 4 == 0 and len(token) <= width else b""
    return token if len(token) == width or left <= len(token) <= width else b""


def dumps_in(log: bytes) -> Iterator[bytes]:
    """On one line, or on many with a prefix each. One that is cut short comes as it is."""
    lines = _TERMINAL_CODE.sub(b"", log.replace(b"\0", b"")).splitlines()
    for index, line in enumerate(lines):
        for mark in _MARK.finditer(line):
            first = _digits_at(line, max(mark.start() - MARKS[mark[0]], 0))
            size = stated_size(_decode(first[:16]))
            pieces, count = [first], len(first)
            for following in (lines[later] for later in range(index + 1, len(lines))):
                left = None if size is None else (4 * size + 2) // 3 - count
                is_done = left <= 0 if left is not None else len(pieces[-1]) < len(first)
                if is_done or pieces[-1].endswith(b"=") or _MARK.search(following):
                    break
                pieces.append(piece := _continuation(following, len(first), left))
                count += len(piece)
            yield _decode(b"".join(pieces))

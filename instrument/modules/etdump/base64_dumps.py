"""Finds the ETDumps that a board printed to its log in base64.

A dump may be on one line, or wrapped over many. Each line may have a prefix such as a timestamp,
and other messages may come in between.
"""

import binascii
import re
from collections.abc import Iterator, Sequence

from instrument.modules.etdump.dump_header import BASE64_MARKS, stated_size

_MARK = re.compile(b"|".join(BASE64_MARKS))
_LEADING_DIGITS = re.compile(rb"[A-Za-z0-9+/]*=*")
_WORD_OF_DIGITS = re.compile(rb"[A-Za-z0-9+/]+=*")
_COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*m")
_HEADER_DIGITS = 16  # enough for a dump's size and its identifier


def _decode(digits: bytes) -> bytes:
    """Decodes as much as it can, even if the digits are cut short."""
    digits = digits.rstrip(b"=")
    if len(digits) % 4 == 1:  # one digit is less than a byte
        digits = digits[:-1]
    return binascii.a2b_base64(digits + b"==")


def _digits_at(line: bytes, start: int) -> bytes:
    match = _LEADING_DIGITS.match(line, start)
    return match[0] if match else b""


def _continuation(line: bytes, width: int, digits_left: int | None) -> bytes:
    """Returns the digits with which a line continues a dump, or nothing if it is another message.

    Every line of a dump but the last has `width` digits. `digits_left` is None if the dump does not
    state its size.
    """
    words: list[bytes] = _WORD_OF_DIGITS.findall(line)
    if not words or len(words[-1]) > width:
        return b""
    digits = words[-1]
    if digits_left is None:
        belongs = len(digits) % 4 == 0
    else:
        belongs = len(digits) == width or len(digits) >= digits_left
    return digits if belongs else b""


def _is_last_piece(digits: bytes, width: int, digits_left: int | None) -> bool:
    if digits.endswith(b"="):
        return True
    if digits_left is None:
        return len(digits) < width
    return digits_left <= 0


def _whole_dump(first_digits: bytes, lines: Sequence[bytes], first_line: int) -> bytes:
    """Returns the dump that starts with `first_digits`, and may go on in the lines after that."""
    width = len(first_digits)
    size = stated_size(_decode(first_digits[:_HEADER_DIGITS]))
    digits_left = None
    if size is not None:
        digits_left = (4 * size + 2) // 3 - width  # 3 bytes take 4 digits
    pieces = [first_digits]
    for number in range(first_line + 1, len(lines)):
        if _is_last_piece(pieces[-1], width, digits_left) or _MARK.search(lines[number]):
            break
        pieces.append(_continuation(lines[number], width, digits_left))
        if digits_left is not None:
            digits_left -= len(pieces[-1])
    return _decode(b"".join(pieces))


def dumps_in_log(log: bytes) -> Iterator[bytes]:
    """Yields each ETDump in a log, decoded. One that is cut short is yielded as it is."""
    text = log.replace(b"\0", b"")  # which leaves the ASCII of a UTF-16 log
    lines = _COLOUR_CODE.sub(b"", text).splitlines()
    for number, line in enumerate(lines):
        for mark in _MARK.finditer(line):
            start = max(mark.start() - BASE64_MARKS[mark[0]], 0)
            yield _whole_dump(_digits_at(line, start), lines, number)

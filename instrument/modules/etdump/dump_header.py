"""Recognises an ETDump by its first bytes.

An ETDump is a flatbuffer, which starts with a 4-byte offset and then an identifier. ExecuTorch's
runtime puts the flatbuffer's size before that, in 4 more bytes. Its Python API leaves the size out.
"""

_IDENTIFIER = b"ED00"
_SIZE_BYTES = 4

# What the identifier looks like in base64, with the number of digits that come before that.
BASE64_MARKS = {
    b"AABFRDAw": 8,  # in a dump that starts with its size
    b"AEVEMD": 4,  # in one that does not
}


def flatbuffer_start(data: bytes) -> int | None:
    """Returns where the flatbuffer starts in an ETDump, or None if `data` is no ETDump."""
    for start in (_SIZE_BYTES, 0):
        if data[start + 4 : start + 8] == _IDENTIFIER:
            return start
    return None


def is_dump(data: bytes) -> bool:
    """Says whether `data` starts like an ETDump."""
    return flatbuffer_start(data) is not None


def stated_size(data: bytes) -> int | None:
    """Returns the whole size that an ETDump says it has, or None if it does not say."""
    if flatbuffer_start(data) != _SIZE_BYTES:
        return None
    return _SIZE_BYTES + int.from_bytes(data[:_SIZE_BYTES], "little")

"""Writes the fields of protobuf messages. Only varints and byte strings are needed."""

_LENGTH_DELIMITED = 2  # the wire type of bytes. That of a varint is 0
_LARGEST_VALUE = 2**63 - 1
_ONE_BYTE = [bytes([value]) for value in range(0x80)]


def varint(value: int) -> bytes:
    """Writes seven bits to a byte, lowest first. The top bit says that more follow."""
    if 0 <= value <= 0x7F:
        return _ONE_BYTE[value]
    value = min(max(value, 0), _LARGEST_VALUE)
    data = bytearray()
    while value > 0x7F:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    data.append(value)
    return bytes(data)


def field(number: int, value: int | str | bytes) -> bytes:
    """Writes one field. A message is its fields, one after another."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, str):
        value = value.encode()
    return varint(number << 3 | _LENGTH_DELIMITED) + varint(len(value)) + value

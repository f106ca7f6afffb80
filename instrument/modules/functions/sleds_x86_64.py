"""The instructions that sleds.py writes on x86-64. The runtime's x86_64.c shows them."""

import struct

from instrument.modules.functions.sled_map import ENTRY, EXIT, Distances

_ENTRY_HOOK = b"__fentry__"
_TAIL_HOOK = b"__return__"
_EXIT_HOOK = b"__instrument_exit"
HOOKS = {_ENTRY_HOOK, _TAIL_HOOK, _EXIT_HOOK}

_SLED_SIZE = 11
_SHORT_JUMP = b"\xeb"
_RETURN = b"\xc3"
_CALL = 0xE8
_JUMP = 0xE9
_GS_PREFIX = b"\x65"
_NOP_6 = b"\x66\x0f\x1f\x44\0\0"
_NOP_11 = b"\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"
_BRANCH = struct.Struct("<Bi")


def _branch(opcode: int, distance: int) -> bytes:
    """`distance` is from the instruction's start, while the processor counts from its end."""
    return _BRANCH.pack(opcode, distance - _BRANCH.size)


def _is_conditional_jump(code: bytes) -> bool:
    return code[0] & 0xF0 == 0x70 or (code[0] == 0x0F and code[1] & 0xF0 == 0x80)


def connected(code: bytes, kind: int, hooks: Distances) -> bytes:
    """Returns the bytes that replace the sled `code`, or none to leave it."""
    if kind == EXIT:
        if not code.startswith(_RETURN):
            return b""
        return _branch(_JUMP, hooks[_EXIT_HOOK])
    if not code.startswith(_SHORT_JUMP):
        return b""
    if kind == ENTRY:
        padding = _SLED_SIZE - _BRANCH.size
        return _GS_PREFIX * padding + _branch(_CALL, hooks[_ENTRY_HOOK] - padding)
    if _is_conditional_jump(code[_SLED_SIZE:]):
        return b""  # the tail call may not happen
    return _branch(_CALL, hooks[_TAIL_HOOK]) + _NOP_6


def disabled(code: bytes, kind: int) -> bytes:
    """Returns one long nop in place of the sled `code`, or none to leave it."""
    if kind != EXIT and code.startswith(_SHORT_JUMP):
        return _NOP_11
    return b""

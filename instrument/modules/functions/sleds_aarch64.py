"""The instructions that sleds.py writes on aarch64. The runtime's aarch64.c shows them."""

import struct

from instrument.modules.functions.sled_map import ENTRY, Distances

_ENTRY_HOOK = b"__instrument_entry"
_TAIL_HOOK = b"__instrument_tail"
_EXIT_HOOK = b"__instrument_exit"
HOOKS = {_ENTRY_HOOK, _TAIL_HOOK, _EXIT_HOOK}

_SLED_WORDS = 8
_JUMP = 0x14000000  # b, with the distance in words in its low 26 bits
_CALL = 0x94000000  # bl
_BRANCH_REACH = 2**27 - 4096  # bytes, with a margin for the hooks that follow the first
_NOP = 0xD503201F
_RETURN = 0xD65F03C0
_SAVE_RETURN_ADDRESS = 0xAA1E03F1  # mov x17, x30
_PUSH = 0xA9BF47F0  # stp x16, x17, [sp, #-16]!
_POP = 0xA8C147F0  # ldp x16, x17, [sp], #16
_LOAD_COUNTERS = (0xD53BD050, 0xF9400610)  # mrs x16, tpidr_el0; ldr x16, [x16, #8]
_COUNT = (0xF9400211, 0x91000631, 0xF9000211)  # ldr x17, [x16]; add x17, x17, #1; str


def _branch(opcode: int, distance: int, position: int) -> int:
    """`distance` is in bytes from the sled's start, and `position` is the word in the sled."""
    return opcode | (distance // 4 - position) % 2**26


def connected(code: bytes, kind: int, hooks: Distances) -> bytes:
    """Returns the bytes that replace the sled `code`, or none to leave it."""
    first, *_, following = struct.unpack(f"<{_SLED_WORDS + 1}I", code)
    is_idle = first == _JUMP | _SLED_WORDS
    if not is_idle or abs(hooks[_ENTRY_HOOK]) >= _BRANCH_REACH:
        return b""
    if kind == ENTRY:
        words = [*_LOAD_COUNTERS, _NOP, _SAVE_RETURN_ADDRESS]
        words.append(_branch(_CALL, hooks[_ENTRY_HOOK], len(words)))
        words += _COUNT
    elif following == _RETURN:
        words = [_branch(_JUMP, hooks[_EXIT_HOOK], 0)]
    else:
        words = [_NOP, _PUSH, _SAVE_RETURN_ADDRESS]
        words.append(_branch(_CALL, hooks[_TAIL_HOOK], len(words)))
        words.append(_POP)
        words.append(_JUMP | (_SLED_WORDS - len(words)))
    return struct.pack(f"<{len(words)}I", *words)

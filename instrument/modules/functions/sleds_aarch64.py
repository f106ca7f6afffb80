"""The instructions that sleds.py writes on aarch64. The runtime's aarch64.c shows them."""

import struct
from collections.abc import Mapping
from typing import Any, BinaryIO

from instrument.modules.functions.sled_map import ENTRY, Distances, Sled
from instrument.modules.functions.zeroed_memory import add_zeroed_memory
from instrument.symbols.elf import addresses_of

_ENTRY_HOOK = b"__instrument_entry"
_TAIL_HOOK = b"__instrument_tail"
_EXIT_HOOK = b"__instrument_exit"
HOOKS = {_ENTRY_HOOK, _TAIL_HOOK, _EXIT_HOOK}
_COUNT_HOOK = b"__instrument_count"

_SLED_WORDS = 8
_SLED_AND_NEXT = struct.Struct(f"<{_SLED_WORDS + 1}I")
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

_GUARD_SIZE = 8
_PAGE = 4096
_PAGE_REACH = 2**32 - _PAGE  # bytes
_PAGE_ADDRESS = 0x90000000  # adrp
_LOAD = 0xF9400000  # ldr
_LOAD_NEAR = 0x58000000  # ldr, with the distance in words
_LOAD_NEAR_REACH = 2**20  # bytes
_JUMP_UNLESS_ZERO = 0xB5000000  # cbnz
_JUMP_IF_COUNTING = 0x35000010  # cbnz w16
_JUMP_IF_DORMANT = 0xB7F80010  # tbnz x16, 63
_X16, _X17 = 16, 17
_JUMP_MASK = 0xFC000000
_JUMP_BY_REGISTER = 0xD61F0000  # br
_JUMP_BY_REGISTER_MASK = 0xFFFFFC1F
_JUMP_BY_X16 = _JUMP_BY_REGISTER | _X16 << 5
_CHECKED_RETURNS = (0xD65F0BFF, 0xD65F0FFF)  # retaa and retab


def _branch(opcode: int, distance: int, position: int) -> int:
    """`distance` is in bytes from the sled's start, and `position` is the word in the sled."""
    return opcode | (distance // 4 - position) % 2**26


def _ending_in_tail_site(start: list[int], to_hook: int) -> list[int]:
    """Returns a whole sled: `start`, then nops, and then the call of the tail hook."""
    site = [_PUSH, _SAVE_RETURN_ADDRESS, _branch(_CALL, to_hook, _SLED_WORDS - 2), _POP]
    return start + [_NOP] * (_SLED_WORDS - len(start) - len(site)) + site


def connected(code: bytes, kind: int, hooks: Distances) -> bytes:
    """Returns the bytes that replace the sled `code`, or none to leave it."""
    first, *_, following = _SLED_AND_NEXT.unpack(code)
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
        words = _ending_in_tail_site([], hooks[_TAIL_HOOK])
    return struct.pack(f"<{len(words)}I", *words)


def _leaves_function(word: int) -> bool:
    """Returns whether an instruction is a b, a br, or a return of any kind."""
    is_jump = word & _JUMP_MASK == _JUMP or word & _JUMP_BY_REGISTER_MASK == _JUMP_BY_REGISTER
    return is_jump or word in (_RETURN, *_CHECKED_RETURNS)


def disabled(code: bytes, kind: int) -> bytes:
    """Returns what makes an exit's sled leave the function at once, or nothing to leave it."""
    first, *_, following = _SLED_AND_NEXT.unpack(code)
    if kind == ENTRY or first != _JUMP | _SLED_WORDS or not _leaves_function(following):
        return b""
    if following & _JUMP_MASK == _JUMP:
        words = following - _JUMP
        if words < 2**25 <= words + _SLED_WORDS:
            return b""  # its target is out of reach from here
        following = _JUMP | (words + _SLED_WORDS) % 2**26
    return struct.pack("<I", following)


def _load_guard(register: int, sled: Sled, guard: int) -> list[int]:
    """Returns the one or two instructions with which a sled starts, to load the word at `guard`."""
    if 0 <= guard - sled.address < _LOAD_NEAR_REACH:
        return [_LOAD_NEAR | (guard - sled.address) // 4 << 5 | register]
    pages = (guard // _PAGE - sled.address // _PAGE) % 2**21
    page_address = _PAGE_ADDRESS | (pages % 4) << 29 | (pages // 4) << 5 | register
    load = _LOAD | (guard % _PAGE // _GUARD_SIZE) << 10 | register << 5 | register
    return [page_address, load]


def _jump_if_set(register: int, words: int) -> int:
    return _JUMP_UNLESS_ZERO | words << 5 | register


def _guarded_entry(sled: Sled, guard: int, hooks: Mapping[bytes, int]) -> list[int]:
    dormant_test, counting = 5, 6  # the places of the labels 1 and 2 in aarch64_guards.c
    words = _load_guard(_X16, sled, guard)
    if len(words) == 1:
        words.append(_JUMP_IF_COUNTING | (counting - len(words)) << 5)
        words.append(_jump_if_set(_X16, _SLED_WORDS - len(words)))
    else:
        words.append(_jump_if_set(_X16, dormant_test - len(words)))
    words.append(_SAVE_RETURN_ADDRESS)
    words.append(_branch(_CALL, hooks[_ENTRY_HOOK] - sled.address, len(words)))
    words.append(_JUMP_IF_DORMANT | (_SLED_WORDS - dormant_test) << 5)
    words.append(_SAVE_RETURN_ADDRESS)
    words.append(_branch(_CALL, hooks[_COUNT_HOOK] - sled.address, len(words)))
    return words


def _guarded_exit(sled: Sled, following: int, guard: int, hooks: Mapping[bytes, int]) -> list[int]:
    """Returns no words unless the `following` instruction shows which register is free."""
    if not _leaves_function(following):
        return []
    register = _X17 if following == _JUMP_BY_X16 else _X16
    words = _load_guard(register, sled, guard)
    words.append(_jump_if_set(register, _SLED_WORDS - len(words)))
    if following == _RETURN:
        return [*words, _branch(_JUMP, hooks[_EXIT_HOOK] - sled.address, len(words))]
    return _ending_in_tail_site(words, hooks[_TAIL_HOOK] - sled.address)


def _idle_sleds(stream: BinaryIO, sleds: list[Sled], hook: int) -> dict[Sled, int]:
    """Returns the idle sleds that can reach `hook`, each with the instruction that follows it."""
    idle = {}
    for sled in sleds:
        stream.seek(sled.offset)
        code = stream.read(_SLED_AND_NEXT.size).ljust(_SLED_AND_NEXT.size, b"\0")
        first, *_, following = _SLED_AND_NEXT.unpack(code)
        if first == _JUMP | _SLED_WORDS and abs(hook - sled.address) < _BRANCH_REACH:
            idle[sled] = following
    return idle


def connect_with_guards(stream: BinaryIO, elf: Any, sleds: list[Sled]) -> None:
    """Gives each function a guard, and connects its sleds so that they test it.

    A guard is a word that the runtime sets once the function needs only a count, or nothing. The
    sleds that cannot use one stay idle, for connected().
    """
    names = {*HOOKS, _COUNT_HOOK}
    hooks = addresses_of(elf, names)
    if hooks.keys() != names:
        return
    idle = _idle_sleds(stream, sleds, hooks[_ENTRY_HOOK])
    functions = sorted({sled.function for sled in idle if sled.kind == ENTRY})
    if not functions:
        return
    size = len(functions) * _GUARD_SIZE
    start = add_zeroed_memory(stream, elf, size)
    if start is None or start + size - functions[0] >= _PAGE_REACH:
        return
    guards = dict(zip(functions, range(start, start + size, _GUARD_SIZE), strict=True))
    for sled, following in idle.items():
        if sled.function not in guards:
            continue
        if sled.kind == ENTRY:
            words = _guarded_entry(sled, guards[sled.function], hooks)
        else:
            words = _guarded_exit(sled, following, guards[sled.function], hooks)
        stream.seek(sled.offset)
        stream.write(struct.pack(f"<{len(words)}I", *words))

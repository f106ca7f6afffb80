"""Rewrites Clang's XRay sleds in a file that has just been linked. The link's launcher runs it.

A sled is the few idle bytes that -fxray-instrument leaves at each function's entry and exits.
Usually the runtime turns them into calls of its hooks as the binary loads. Two kinds of build
change them in the file instead:

- `connect` is for programs that may not change their own code. It writes the same instructions as
  runtime_modules/functions/x86_64.c and aarch64.c do.
- `disable` is for dormant builds, where the jump over each idle sled would be most of the cost.
"""

import struct
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from instrument.symbols.elf import addresses_of

# An entry of the section xray_instr_map: the sled's distance from the entry, its kind, a version.
_MAP_ENTRY = struct.Struct("<q8xBxB13x")
_MAP_VERSION = 2
_ENTRY, _EXIT, _TAIL_CALL = range(3)
_READ_SIZE = 36  # the longest sled, and the instruction after it

_EXIT_HOOK = b"__instrument_exit"

_X86_ENTRY_HOOK = b"__fentry__"
_X86_TAIL_HOOK = b"__return__"
_X86_SLED_SIZE = 11
_X86_SHORT_JUMP = b"\xeb"
_X86_RETURN = b"\xc3"
_X86_CALL = 0xE8
_X86_JUMP = 0xE9
_X86_GS_PREFIX = b"\x65"
_X86_NOP_6 = b"\x66\x0f\x1f\x44\0\0"
_X86_NOP_11 = b"\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"
_X86_BRANCH = struct.Struct("<Bi")

_ARM_ENTRY_HOOK = b"__instrument_entry"
_ARM_TAIL_HOOK = b"__instrument_tail"
_ARM_SLED_WORDS = 8
_ARM_JUMP = 0x14000000  # b, with the distance in words in its low 26 bits
_ARM_CALL = 0x94000000  # bl
_ARM_BRANCH_REACH = 2**27 - 4096  # bytes, with a margin for the hooks that follow the first
_ARM_NOP = 0xD503201F
_ARM_RETURN = 0xD65F03C0
_ARM_SAVE_RETURN_ADDRESS = 0xAA1E03F1  # mov x17, x30
_ARM_PUSH = 0xA9BF47F0  # stp x16, x17, [sp, #-16]!
_ARM_POP = 0xA8C147F0  # ldp x16, x17, [sp], #16
_ARM_LOAD_COUNTERS = (0xD53BD050, 0xF9400610)  # mrs x16, tpidr_el0; ldr x16, [x16, #8]
_ARM_COUNT = (0xF9400211, 0x91000631, 0xF9000211)  # ldr x17, [x16]; add x17, x17, #1; str

Distances = Mapping[bytes, int]  # from a sled to each hook, by the hook's name


class _Sled(NamedTuple):
    address: int
    offset: int  # in the file
    kind: int


def _x86_branch(opcode: int, distance: int) -> bytes:
    """`distance` is from the instruction's start, while the processor counts from its end."""
    return _X86_BRANCH.pack(opcode, distance - _X86_BRANCH.size)


def _is_x86_conditional_jump(code: bytes) -> bool:
    return code[0] & 0xF0 == 0x70 or (code[0] == 0x0F and code[1] & 0xF0 == 0x80)


def _connected_x86_64(code: bytes, kind: int, hooks: Distances) -> bytes:
    """Returns the bytes that replace the sled `code`, or none to leave it."""
    if kind == _EXIT:
        if not code.startswith(_X86_RETURN):
            return b""
        return _x86_branch(_X86_JUMP, hooks[_EXIT_HOOK])
    if not code.startswith(_X86_SHORT_JUMP):
        return b""
    if kind == _ENTRY:
        padding = _X86_SLED_SIZE - _X86_BRANCH.size
        return _X86_GS_PREFIX * padding + _x86_branch(_X86_CALL, hooks[_X86_ENTRY_HOOK] - padding)
    if _is_x86_conditional_jump(code[_X86_SLED_SIZE:]):
        return b""  # the tail call may not happen
    return _x86_branch(_X86_CALL, hooks[_X86_TAIL_HOOK]) + _X86_NOP_6


def _arm_branch(opcode: int, distance: int, position: int) -> int:
    """`distance` is in bytes from the sled's start, and `position` is the word in the sled."""
    return opcode | (distance // 4 - position) % 2**26


def _connected_aarch64(code: bytes, kind: int, hooks: Distances) -> bytes:
    """Returns the bytes that replace the sled `code`, or none to leave it."""
    first, *_, following = struct.unpack(f"<{_ARM_SLED_WORDS + 1}I", code)
    is_idle = first == _ARM_JUMP | _ARM_SLED_WORDS
    if not is_idle or abs(hooks[_ARM_ENTRY_HOOK]) >= _ARM_BRANCH_REACH:
        return b""
    if kind == _ENTRY:
        words = [*_ARM_LOAD_COUNTERS, _ARM_NOP, _ARM_SAVE_RETURN_ADDRESS]
        words.append(_arm_branch(_ARM_CALL, hooks[_ARM_ENTRY_HOOK], len(words)))
        words += _ARM_COUNT
    elif following == _ARM_RETURN:
        words = [_arm_branch(_ARM_JUMP, hooks[_EXIT_HOOK], 0)]
    else:
        words = [_ARM_NOP, _ARM_PUSH, _ARM_SAVE_RETURN_ADDRESS]
        words.append(_arm_branch(_ARM_CALL, hooks[_ARM_TAIL_HOOK], len(words)))
        words.append(_ARM_POP)
        words.append(_ARM_JUMP | (_ARM_SLED_WORDS - len(words)))
    return struct.pack(f"<{len(words)}I", *words)


class _Machine(NamedTuple):
    connected: Callable[[bytes, int, Distances], bytes]
    hooks: set[bytes]


_MACHINES = {
    "EM_X86_64": _Machine(_connected_x86_64, {_X86_ENTRY_HOOK, _X86_TAIL_HOOK, _EXIT_HOOK}),
    "EM_AARCH64": _Machine(_connected_aarch64, {_ARM_ENTRY_HOOK, _ARM_TAIL_HOOK, _EXIT_HOOK}),
}


def _find_sleds(elf: Any) -> list[_Sled]:
    code = [each.header for each in elf.iter_segments("PT_LOAD") if each["p_flags"] & P_FLAGS.PF_X]
    sleds = []
    for section in elf.iter_sections():
        if section.name != "xray_instr_map":
            continue
        for index, (distance, kind, version) in enumerate(_MAP_ENTRY.iter_unpack(section.data())):
            if version != _MAP_VERSION or kind > _TAIL_CALL:
                continue
            address = section["sh_addr"] + index * _MAP_ENTRY.size + distance
            for segment in code:
                if 0 <= address - segment.p_vaddr < segment.p_filesz:
                    sleds.append(_Sled(address, address - segment.p_vaddr + segment.p_offset, kind))
    return sleds


def connect(path: Path) -> None:
    """Makes each sled call its hook. Those that cannot stay idle, and the report says so."""
    with path.open("r+b") as stream:
        elf: Any = ELFFile(stream)
        machine = _MACHINES[elf["e_machine"]]
        hooks = addresses_of(elf, machine.hooks)
        if hooks.keys() != machine.hooks:
            return
        for sled in _find_sleds(elf):
            stream.seek(sled.offset)
            code = stream.read(_READ_SIZE).ljust(_READ_SIZE, b"\0")
            distances = {name: address - sled.address for name, address in hooks.items()}
            stream.seek(sled.offset)
            stream.write(machine.connected(code, sled.kind, distances))


def disable(path: Path) -> None:
    """Makes each x86-64 sled one instruction that does nothing. The runtime can still use it."""
    with path.open("r+b") as stream:
        for sled in _find_sleds(ELFFile(stream)):
            stream.seek(sled.offset)
            if sled.kind != _EXIT and stream.read(1) == _X86_SHORT_JUMP:
                stream.seek(sled.offset)
                stream.write(_X86_NOP_11)


def main() -> int:
    """Takes the name of a step, and the path of the file that was linked."""
    steps = {"connect": connect, "disable": disable}
    step, path = sys.argv[1:]
    with suppress(ELFError):  # the project's own rule made something else
        steps[step](Path(path))
    return 0

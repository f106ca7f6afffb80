"""Rewrites Clang's XRay sleds in a linked file. It runs as the launcher of a link.

`connect` is for programs that may not change their own code. Its forms are those of
runtime_modules/functions/x86_64.c and aarch64.c, which otherwise write them as the binary loads.
`rest` is for dormant builds, where a jump over each idle sled would be most of the cost.
"""

import struct
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from instrument.symbols.elf import addresses_of

_SLED = struct.Struct("<q8xBxB13x")  # address, kind, version
_ENTRY, _EXIT, _TAIL_CALL = range(3)
_VERSION = 2
_READ_SIZE = 36  # a sled, and the instruction after it
_X86_ENTRY, _X86_TAIL = b"__fentry__", b"__return__"
_ARM_ENTRY, _ARM_TAIL = b"__instrument_entry", b"__instrument_tail"
_RETURN = b"__instrument_exit"
_X86_JUMP, _X86_NOP = b"\xeb", b"\x66\x66\x2e\x0f\x1f\x84\0\0\0\0\0"

Hooks = Mapping[bytes, int]  # by name, each as its distance from the sled


def _x86_64(code: bytes, kind: int, hooks: Hooks) -> bytes:
    def call(hook: bytes, at: int) -> bytes:
        return struct.pack("<Bi", 0xE8, hooks[hook] - at - 5)

    ret, after = b"\xc3", code[11:]
    if not code.startswith(ret if kind == _EXIT else _X86_JUMP):
        return b""
    if kind == _ENTRY:
        return b"\x65" * 6 + call(_X86_ENTRY, 6)
    if kind == _EXIT:
        return b"\xe9" + call(_RETURN, 0)[1:]  # a jump
    is_conditional = after[0] >> 4 == 7 or (after[0] == 0x0F and after[1] >> 4 == 8)
    return b"" if is_conditional else call(_X86_TAIL, 0) + b"\x66\x0f\x1f\x44\0\0"


def _aarch64(code: bytes, kind: int, hooks: Hooks) -> bytes:
    jump, call, nop, ret, keep_x30 = 0x14000000, 0x94000000, 0xD503201F, 0xD65F03C0, 0xAA1E03F1
    reach = 2**27 - 4096

    def branch(operation: int, hook: bytes, word: int) -> int:
        return operation | (hooks[hook] // 4 - word) % 2**26

    first, *_, after = struct.unpack("<9I", code)
    if first != jump | 8 or abs(hooks[_ARM_ENTRY]) >= reach:
        return b""
    if kind == _ENTRY:
        own_counters, counter = (0xD53BD050, 0xF9400610), (0xF9400211, 0x91000631, 0xF9000211)
        words = [*own_counters, nop, keep_x30, branch(call, _ARM_ENTRY, 4), *counter]
    elif after == ret:
        words = [branch(jump, _RETURN, 0)]
    else:
        push, pop = 0xA9BF47F0, 0xA8C147F0
        words = [nop, push, keep_x30, branch(call, _ARM_TAIL, 3), pop, jump | 3]
    return struct.pack(f"<{len(words)}I", *words)


_MACHINES: dict[str, tuple[Callable[[bytes, int, Hooks], bytes], set[bytes]]] = {
    "EM_X86_64": (_x86_64, {_X86_ENTRY, _X86_TAIL, _RETURN}),
    "EM_AARCH64": (_aarch64, {_ARM_ENTRY, _RETURN, _ARM_TAIL}),
}


def _sleds(elf: Any) -> Iterator[tuple[int, int, int]]:
    """Address, place in the file, and kind."""
    code = [s.header for s in elf.iter_segments("PT_LOAD") if s["p_flags"] & 1]
    for table in (s for s in elf.iter_sections() if s.name == "xray_instr_map"):
        for index, (distance, kind, version) in enumerate(_SLED.iter_unpack(table.data())):
            address = table["sh_addr"] + index * _SLED.size + distance
            for segment in code if version == _VERSION and kind <= _TAIL_CALL else ():
                if 0 <= address - segment.p_vaddr < segment.p_filesz:
                    yield address, address - segment.p_vaddr + segment.p_offset, kind


def connect(path: Path) -> None:
    """Sleds that it cannot connect stay idle, and the report says so."""
    with path.open("r+b") as stream:
        elf: Any = ELFFile(stream)
        form, names = _MACHINES[elf["e_machine"]]
        hooks = addresses_of(elf, names)
        for address, offset, kind in list(_sleds(elf)) if len(hooks) == len(names) else ():
            stream.seek(offset)
            code = stream.read(_READ_SIZE).ljust(_READ_SIZE, b"\0")
            stream.seek(offset)
            stream.write(form(code, kind, {name: at - address for name, at in hooks.items()}))


def rest(path: Path) -> None:
    """For x86-64. The sleds stay idle, as one instruction that does nothing."""
    with path.open("r+b") as stream:
        for _, offset, kind in list(_sleds(ELFFile(stream))):
            stream.seek(offset)
            if kind != _EXIT and stream.read(1) == _X86_JUMP:
                stream.seek(offset)
                stream.write(_X86_NOP)


def main() -> int:
    step, *link = sys.argv[1:]
    status = subprocess.call(link)
    if not status and "-o" in link:
        with suppress(OSError, ELFError):  # the link made something else, or put it elsewhere
            {"connect": connect, "rest": rest}[step](Path(link[len(link) - link[::-1].index("-o")]))
    return status

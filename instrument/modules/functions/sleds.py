"""Rewrites Clang's XRay sleds in a file that has just been linked. The link's launcher runs it.

A sled is the few idle bytes that -fxray-instrument leaves at each function's entry and exits.
Usually the runtime turns them into calls of its hooks as the binary loads. Two kinds of build
change them in the file instead:

- `connect` is for programs that may not change their own code. It writes the same instructions as
  runtime_modules/functions/x86_64.c and aarch64.c do, or those that aarch64_guards.c shows.
- `disable` is for dormant builds, where the jump over each idle sled would be most of the cost.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from instrument.modules.functions import sleds_aarch64, sleds_x86_64
from instrument.modules.functions.sled_map import Distances, find_sleds
from instrument.symbols.elf import addresses_of

_READ_SIZE = 36  # the longest sled, and the instruction after it


class _Machine(NamedTuple):
    connected: Callable[[bytes, int, Distances], bytes]
    disabled: Callable[[bytes, int], bytes]
    hooks: set[bytes]


_MACHINES = {
    "EM_X86_64": _Machine(sleds_x86_64.connected, sleds_x86_64.disabled, sleds_x86_64.HOOKS),
    "EM_AARCH64": _Machine(sleds_aarch64.connected, sleds_aarch64.disabled, sleds_aarch64.HOOKS),
}


def connect(path: Path) -> None:
    """Makes each sled call its hook. Those that cannot stay idle, and the report says so."""
    with path.open("r+b") as stream:
        elf: Any = ELFFile(stream)
        machine = _MACHINES[elf["e_machine"]]
        hooks = addresses_of(elf, machine.hooks)
        if hooks.keys() != machine.hooks:
            return
        sleds = find_sleds(elf)
        if elf["e_machine"] == "EM_AARCH64":
            sleds_aarch64.connect_with_guards(stream, elf, sleds)
        for sled in sleds:
            stream.seek(sled.offset)
            code = stream.read(_READ_SIZE).ljust(_READ_SIZE, b"\0")
            distances = {name: address - sled.address for name, address in hooks.items()}
            stream.seek(sled.offset)
            stream.write(machine.connected(code, sled.kind, distances))


def disable(path: Path) -> None:
    """Makes each idle sled cost as little as it can. The runtime can still use it."""
    with path.open("r+b") as stream:
        elf: Any = ELFFile(stream)
        machine = _MACHINES[elf["e_machine"]]
        for sled in find_sleds(elf):
            stream.seek(sled.offset)
            code = stream.read(_READ_SIZE).ljust(_READ_SIZE, b"\0")
            stream.seek(sled.offset)
            stream.write(machine.disabled(code, sled.kind))


def main() -> int:
    """Takes the name of a step, and the path of the file that was linked."""
    steps = {"connect": connect, "disable": disable}
    step, path = sys.argv[1:]
    with suppress(ELFError):  # the project's own rule made something else
        steps[step](Path(path))
    return 0

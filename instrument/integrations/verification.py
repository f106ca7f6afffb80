"""What instrumentation an ELF file carries, for any processor, stripped or not."""

import mmap
import re
import struct
from dataclasses import dataclass, field
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from instrument.errors import InstrumentError
from instrument.symbols.elf import read_notes

# Code that the runtime's note does not come with: objects, and pipelines for a DSP.
_PIPELINE = re.compile(rb"instrument\.halide \d+ [\w:]+\n")
_HOOKS = re.compile(rb"\x65\x65\x65\x65\x65\xe8\0{4}")  # GCC's, before they are linked
_HOOK_NAME = re.compile(rb"__instrument_(no_hooks|entry)\0")


@dataclass
class Finding:
    name: str
    machine: str
    modules: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # from the runtime's note
    has_runtime: bool = False

    @property
    def is_instrumented(self) -> bool:
        return self.has_runtime or bool(self.modules)


def examine(name: str, stream: IO[bytes]) -> Finding:
    try:
        elf: Any = ELFFile(stream)
        machine = str(elf["e_machine"]).removeprefix("EM_").lower()
        _, note = read_notes(elf)
    except (ELFError, ValueError, OSError, OverflowError, struct.error) as error:
        raise InstrumentError(
            f"{name} is a damaged ELF file ({error}), so nothing is known of it; copy or build it "
            "again"
        ) from None
    settings = dict(note or {})
    modules = list(settings.pop("modules", ()))
    stream.flush()
    with mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        if not {"halide", "hexagon"}.intersection(modules) and _PIPELINE.search(data):
            modules.append("hexagon" if machine == "qdsp6" else "halide")
        is_object = elf["e_type"] == "ET_REL" and note is None
        if is_object and (_HOOKS.search(data) or _HOOK_NAME.search(data)):
            modules.append("functions")
    return Finding(name, machine, modules, settings, note is not None)

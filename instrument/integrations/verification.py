"""Finds out what instrumentation an ELF file carries, for any processor, stripped or not."""

import mmap
import struct
from dataclasses import dataclass, field
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from instrument.base.errors import InstrumentError
from instrument.modules.api import ElfFile
from instrument.registry import all_modules
from instrument.symbols.elf import read_notes


@dataclass
class Finding:
    """What one binary carries. The fields are keys of `verify --format json`."""

    name: str
    machine: str
    modules: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)  # from the runtime's note
    has_runtime: bool = False

    @property
    def is_instrumented(self) -> bool:
        return self.has_runtime or bool(self.modules)


def examine(name: str, stream: IO[bytes]) -> Finding:
    """Examines the ELF file in `stream`. Raises InstrumentError if it is damaged."""
    try:
        elf: Any = ELFFile(stream)
        machine = str(elf["e_machine"]).removeprefix("EM_").lower()
        _, note = read_notes(elf)
    except (ELFError, ValueError, OSError, OverflowError, struct.error) as error:
        raise InstrumentError(
            f"{name} is a damaged ELF file ({error}), so nothing is known of it",
            "copy or build it again",
        ) from None
    settings = dict(note or {})
    modules = list(settings.pop("modules", ()))
    noted_modules = None if note is None else tuple(modules)
    stream.flush()
    with mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        file = ElfFile(data, machine, elf["e_type"] == "ET_REL", noted_modules)
        for module in all_modules():
            if module.name not in modules and module.is_found_in(file):
                modules.append(module.name)
    return Finding(name, machine, modules, settings, note is not None)

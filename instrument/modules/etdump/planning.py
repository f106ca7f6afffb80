"""Which targets use ExecuTorch, and what gives their methods a tracer."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from instrument.base.folders import GENERATED, RUNTIME_MODULES
from instrument.plan.build import LINKED_TYPES, Build, Target, language_of
from instrument.plan.files import step_script
from instrument.plan.model import Contribution, Step, TargetChange

FOLDER = RUNTIME_MODULES / "etdump"
BOARD_FOLDER = FOLDER / "board"
_BOARD_HEADERS = ("--specs=", "-specs=", "--sysroot=", "-isystem/")
_STEP = "instrument_etdump"
_LIBRARY = re.compile(
    r"(?<![\w/.-])(executorch(::\w+|_\w+)?|extension_module\w*)(?![\w/.-])|libexecutorch"
)
_DEFINITION = re.compile(rb"\b(Program::load_method|Method::get_event_tracer)\s*\([^;{}\"]*\{")
_USUAL_SOURCES = ("program.cpp", "method.cpp")


def _defines_what_is_wrapped(source: str) -> bool:
    return (
        language_of(source) == "CXX"
        and os.path.isfile(source)
        and bool(_DEFINITION.search(Path(source).read_bytes()))
    )


@dataclass(frozen=True)
class Usage:
    build: Build

    @cached_property
    def own_sources(self) -> dict[str, list[str]]:
        """If the project builds ExecuTorch: its sources with the wrapped functions, by target."""
        found = {
            target.name: [
                source
                for source in target.sources
                if (
                    "executorch" in target.name.lower()
                    or os.path.basename(source) in _USUAL_SOURCES
                )
                and _defines_what_is_wrapped(source)
            ]
            for target in self.build.targets
        }
        return {name: sources for name, sources in found.items() if sources}

    def _names_it(self, links: str) -> bool:
        return bool(
            _LIBRARY.search(links) or self.own_sources.keys() & set(re.split("[;:<>]", links))
        )

    @cached_property
    def users(self) -> list[Target]:
        texts = (t.properties.get("LINK_LIBRARIES", "") for t in self.build.targets)
        if not self.own_sources and not any(map(_LIBRARY.search, texts)):
            return []
        return [
            target
            for target in self.build.targets
            if target.type in LINKED_TYPES
            and (target.name in self.own_sources or self._names_it(self.build.links_of(target)))
        ]

    @cached_property
    def header_source(self) -> str:
        """A target that is compiled with ExecuTorch's headers."""
        direct = (
            target.name
            for target in self.build.targets
            if target.type != "INTERFACE_LIBRARY"
            and _LIBRARY.search(target.properties.get("LINK_LIBRARIES", ""))
        )
        return next(iter(self.own_sources), None) or next(direct, self.users[0].name)


def reach_methods(
    usage: Usage, chosen: list[Target], runs: int, board_flags: Sequence[str] = ()
) -> Contribution:
    """With `board_flags`, the tracer is the one for firmware."""
    folder = usage.build.binary_dir / GENERATED / "etdump"
    code, wraps, script = (str(folder / name) for name in ("tracer.o", "wraps.rsp", "build"))
    donor = next(target for target in usage.build.targets if target.name == usage.header_source)
    flags = (
        f
        for f in donor.compile_flags("CXX")
        if f.startswith(("-D", "-I/", "-stdlib=", *(_BOARD_HEADERS if board_flags else ())))
        and "$<" not in f
    )
    defines = [f"-DINSTRUMENT_ETDUMP_RUNS={runs}"]
    may_be_shared = not usage.own_sources and not board_flags
    defines += ["-DINSTRUMENT_MAY_BE_SHARED"] * may_be_shared
    sources = BOARD_FOLDER if board_flags else FOLDER
    compiler = usage.build.compilers_of(donor)["CXX"].command
    arguments = [str(folder), str(sources), *compiler, *flags, *board_flags, *defines]
    # The board's tracer also includes the host's layout.h, and the board runtime's headers.
    inputs = [BOARD_FOLDER, FOLDER, RUNTIME_MODULES / "cortex_m"] if board_flags else [FOLDER]
    script_file = step_script(
        "etdump/build", "instrument.modules.etdump.building", arguments, *inputs
    )

    def listed(name: str) -> str:
        return f"{name}=$<JOIN:$<TARGET_PROPERTY:{donor.name},{name}>,|>"

    command = (script, listed("INCLUDE_DIRECTORIES"), listed("COMPILE_DEFINITIONS"))
    # With LTO, GCC would inline them into their callers before the linker could wrap them.
    changes = {
        name: TargetChange(source_options={source: ["-fno-lto"] for source in sources})
        for name, sources in usage.own_sources.items()
    }
    result = Contribution(
        files=[script_file],
        steps=[Step(_STEP, code, command, (script,), "the ExecuTorch tracer", changes)],
    )
    for target in (target for target in chosen if target in usage.users):
        result.injected[target.name] = TargetChange(
            link_options={"": [code, f"@{wraps}"]},
            libraries=["dl"] * may_be_shared,
            dependencies=[_STEP],
            link_depends=[code],
        )
    return result

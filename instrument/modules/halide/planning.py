"""How a build uses Halide, and what gets the pass into each of its generators."""

import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from instrument.base.errors import Code, InstrumentError, Problem
from instrument.base.folders import GENERATED
from instrument.base.selection import Chooser
from instrument.base.settings import MODULES, Settings
from instrument.modules.halide.settings import THRESHOLD, toolchain
from instrument.plan.build import LINKED_TYPES, Build
from instrument.plan.machines import AARCH64, build_problem, hook_kind
from instrument.plan.model import Contribution, Step, TargetChange

FOLDER = GENERATED / "halide"
# notes.cmake knows this name.
_STEP = "instrument_halide"
_COMPILER = re.compile(r"\bHalide::(Halide|Generator|GenGen|PyStubs)\b|/libHalide\d*\.(so|a)\b")
_GENERATOR_MAIN = re.compile(r"\bHalide::(Generator|GenGen)\b|libHalide_GenGen|GenGen\.cpp")
_LIBRARY_PATH = re.compile(r"/[^;:<>]*/libHalide\d*\.(so[.\d]*|a)\b")


@dataclass(frozen=True)
class Usage:
    build: Build

    def _notes(self, what: str) -> list[dict[str, str]]:
        return [note for note in self.build.notes.get("halide", ()) if note["what"] == what]

    @cached_property
    def libraries(self) -> dict[str, dict[str, str]]:
        """What each add_halide_library() was told, by its target."""
        return {note["target"]: note for note in self._notes("library")}

    @cached_property
    def compiling(self) -> dict[str, str]:
        """The targets that link libHalide, each with all that it links."""
        texts = (text for target in self.build.targets for text in target.properties.values())
        if not any(map(_COMPILER.search, texts)):
            return {}
        linked = (target for target in self.build.targets if target.type in LINKED_TYPES)
        items = {t.name: ";".join([self.build.links_of(t), *t.sources]) for t in linked}
        return {name: text for name, text in items.items() if _COMPILER.search(text)}

    @cached_property
    def generators(self) -> set[str]:
        named = {note["generator"] for note in self.libraries.values()}
        mains = {name for name, text in self.compiling.items() if _GENERATOR_MAIN.search(text)}
        return (named | mains) - {""}

    @cached_property
    def library(self) -> Path | None:
        """The libHalide that those targets link, if it is there already."""
        noted = (note["library"] for note in self._notes("package"))
        paths = (m[0] for text in self.compiling.values() if (m := _LIBRARY_PATH.search(text)))
        return next((Path(path) for path in (*noted, *paths) if path), None)

    @property
    def for_hexagon(self) -> list[str]:
        return [
            n for n, note in self.libraries.items() if re.search("hexagon|hvx", note["features"])
        ]

    @property
    def named_sdk(self) -> str:
        return next((note["sdk"] for note in self.libraries.values() if note["sdk"]), "")

    def is_chosen(self, library: str, settings: Settings) -> bool:
        return Chooser(settings.selection).chooses("target", [library])

    @property
    def is_used(self) -> bool:
        return bool(self.build.notes.get("halide") or self.compiling)

    def problem(self) -> Problem | None:
        from instrument.modules.halide.installation import installation_of

        if not self.is_used:
            return Problem(Code.NOT_APPLICABLE, "the project does not use Halide")
        if self.compiling and not self.library:
            fix = "use an installed, shared libHalide"
            return Problem(Code.UNSUPPORTED, "the project builds Halide itself", fix)
        try:
            if self.compiling and self.library:
                installation_of(self.library)
        except InstrumentError as error:
            return error.problem
        return None


def reach_generators(usage: Usage, settings: Settings) -> Contribution:
    """The same for both modules."""
    from instrument.modules.halide.helper import Orders

    def is_requested(module: str) -> bool:
        return bool({module, "auto"}.intersection(settings[MODULES]))

    build = usage.build
    folder = build.binary_dir / FOLDER
    is_native = build.directories[0].variables.get("CMAKE_CROSSCOMPILING", "") != "TRUE"
    compiler = build.compilers.get("CXX") if is_native or usage.compiling else None
    orders = Orders(
        str(folder),
        settings[THRESHOLD],
        host=is_requested("halide") and not build_problem(build),
        hexagon=asdict(toolchain(settings, usage.named_sdk)) if is_requested("hexagon") else None,
        compiler=compiler.command if compiler else (),
        left_out=[
            note["function"]
            for name, note in usage.libraries.items()
            if not usage.is_chosen(name, settings)
        ],
    )
    if arm := next((c for c in build.compilers.values() if hook_kind(c.machine) == AARCH64), None):
        target = f"arm-64-{build.system.lower()}"
        orders = replace(orders, host_target=target, cross_compiler=arm.command)
    files = [orders.script("halide/helper"), orders.script("halide/launch", launches=True)]
    if not usage.compiling:
        return Contribution(files=files, steps=[Step(_STEP)])
    helper, code, library = str(folder / "helper"), str(folder / "pass.o"), str(usage.library)
    change = TargetChange(
        link_options={"": [code]},
        libraries=["dl"],
        dependencies=[_STEP],
        link_depends=[code],
        notes=["the lowering pass is linked in"],
    )
    command, depends = (helper, "object", library, code), (helper, library)
    changes = dict.fromkeys(usage.compiling, change)
    step = Step(_STEP, code, command, depends, "the Halide lowering pass", changes)
    return Contribution(files=files, steps=[step])

"""The program that the lowering pass calls from inside a generator. See pass/helper.cpp.

It answers with one line. If it cannot, it says why, and the pipeline is built as it would be
without it.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from instrument.base.cache import writable_cache
from instrument.base.errors import InstrumentError
from instrument.base.tools import require_tool, run_tool
from instrument.modules.halide import parts
from instrument.modules.halide.dsp_toolchain import FOLDER as HOOKS
from instrument.modules.halide.dsp_toolchain import LOG_FOLDER, Toolchain
from instrument.modules.halide.installation import installation_of
from instrument.plan.files import step_script
from instrument.plan.model import GeneratedFile

HELPER_VARIABLE = "_INSTRUMENT_HALIDE_HELPER"
RECEIPTS = "pipelines"
LEFT_OUT = "the target lists leave it out"
_DSP = "hexagon-32"


@dataclass(frozen=True)
class Orders:
    """What the helper is to do. Its script has them written in."""

    folder: str  # for receipts
    threshold: int
    host: bool = True
    hexagon: Mapping[str, Any] | None = None  # the fields of a Toolchain
    # Outside CMake nothing else brings the runtime into the link.
    with_runtime: bool = False
    compiler: Sequence[str] = ()
    left_out: Sequence[str] = field(default_factory=list)  # pipelines
    host_target: str = "x86-64-linux"  # how Halide's names for the project's platform start
    cross_compiler: Sequence[str] = ()  # for that platform, if it is not this machine's

    def script(self, path: str, launches: bool = False) -> GeneratedFile:
        arguments = [json.dumps(asdict(self)), *["launch"] * launches]
        return step_script(path, __name__, arguments, parts.FOLDER, parts.PASS, HOOKS, LOG_FOLDER)

    @property
    def workshop(self) -> parts.Workshop:
        return parts.Workshop(
            writable_cache("halide", Path(self.folder, "cache")), tuple(self.compiler)
        )

    def companion(self) -> Path:
        workshop = self.workshop
        compiler = tuple(self.cross_compiler) or workshop.named_compiler
        return parts.Workshop(workshop.cache, compiler).companion(self.with_runtime)

    def linker(self) -> str:
        if self.cross_compiler:
            return run_tool(*self.cross_compiler, "-print-prog-name=ld").strip()
        return require_tool("ld", "ld.lld")


def read_receipts(folder: Path) -> dict[str, str]:
    """Each pipeline that the pass met, with the reason if it left that one alone."""
    return {file.name: file.read_text() for file in sorted((folder / RECEIPTS).glob("*"))}


def _write_receipt(orders: Orders, pipeline: str, reason: str) -> None:
    folder = Path(orders.folder, RECEIPTS)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / pipeline.rpartition("::")[2].replace("/", "_")).write_text(reason)


def preload_environment(orders: Orders, helper: Path, before: Mapping[str, str]) -> dict[str, str]:
    library = str(orders.workshop.preload_library())
    if " " in library or ":" in library:
        raise InstrumentError(
            f"LD_PRELOAD cannot hold the space or colon in {library}",
            "set XDG_CACHE_HOME elsewhere",
        )
    return {
        HELPER_VARIABLE: str(helper),
        "LD_PRELOAD": f"{before.get('LD_PRELOAD', '')} {library}".strip(),
        # Or a program with AddressSanitizer would refuse to start.
        "ASAN_OPTIONS": f"verify_asan_link_order=0:{before.get('ASAN_OPTIONS', '')}",
    }


def _is_possible(orders: Orders, pipeline: str, prepare: Callable[[], object]) -> bool:
    """Whatever `attach` will need is made first, while the pipeline can still do without."""
    try:
        prepare()
    except InstrumentError as error:
        _warn(f"'{pipeline}' is", error)
        _write_receipt(orders, pipeline, str(error))
        return False
    return True


def _choose(orders: Orders, pipeline: str, target: str) -> str:
    is_chosen, is_offload = pipeline not in orders.left_out, not target.startswith(_DSP)
    host = is_chosen and orders.host and target.startswith(orders.host_target)
    tools = Toolchain(**orders.hexagon) if is_chosen and orders.hexagon else None
    dsp = tools is not None and (not is_offload or "-hvx" in target)
    reason = f"no module is on for its target, {target}" if is_chosen else LEFT_OUT
    _write_receipt(orders, pipeline, "" if host or dsp else reason)

    workshop = orders.workshop
    host = host and _is_possible(orders, pipeline, orders.companion)
    if tools and dsp:
        dsp = _is_possible(
            orders,
            pipeline,
            lambda: (tools.linker, tools.hooks(workshop.cache, target, is_offload)),
        )
    return f"{host:d} {dsp:d} {orders.threshold}"


def _attach(orders: Orders, kind: str, target: str, file: str) -> str:
    tools = Toolchain(**orders.hexagon) if orders.hexagon and target.startswith(_DSP) else None
    if kind == "source":
        parts.append_to_source(Path(file), "hexagon" if tools else "halide")
        return "done"
    if tools:
        companion = tools.hooks(orders.workshop.cache, target, is_offload=False)
    else:
        companion = orders.companion()
    if kind == "archive":
        archiver = tools.archiver if tools else require_tool("ar", "llvm-ar")
        parts.add_to_archive(Path(file), companion, archiver)
    else:
        linker = tools.linker if tools else orders.linker()
        parts.merge_object(Path(file), companion, linker)
    return "done"


def _offload_hooks(orders: Orders, target: str) -> str:
    return str(Toolchain(**orders.hexagon or {}).hooks(orders.workshop.cache, target, True))


def _pass_library(orders: Orders, library: str) -> str:
    return str(orders.workshop.pass_library(installation_of(Path(library))))


def _runtime_library(orders: Orders) -> str:
    return str(orders.workshop.runtime_library(orders.threshold)) if orders.with_runtime else ""


def _pass_object(orders: Orders, library: str, output: str) -> str:
    """A step of the build, whose links go on even if the pass does not compile."""
    try:
        shutil.copyfile(orders.workshop.pass_object(installation_of(Path(library))), output)
    except InstrumentError as error:
        _give_up(orders, error)
        run_tool(*orders.workshop.compiler, "-c", "-xc", os.devnull, "-o", output)
    return ""


def _launch(orders: Orders, *command: str) -> str:
    environment = {**os.environ, "INSTRUMENT_MODE": "off"}
    try:
        environment |= preload_environment(orders, Path(orders.folder, "helper"), environment)
    except InstrumentError as error:
        _give_up(orders, error)
    os.execvpe(command[0], command, environment)


def _warn(subject: str, error: InstrumentError) -> None:
    print(InstrumentError(f"{subject} not profiled, because {error}").sentence(), file=sys.stderr)


def _give_up(orders: Orders, error: InstrumentError) -> None:
    _warn("Halide pipelines are", error)
    _write_receipt(orders, "*", str(error))


def main() -> int:
    stored, command, *arguments = sys.argv[1:]
    orders = Orders(**json.loads(stored))
    try:
        answer = {
            "choose": _choose,
            "attach": _attach,
            "offload": _offload_hooks,
            "pass": _pass_library,
            "runtime": _runtime_library,
            "object": _pass_object,
            "launch": _launch,
        }[command](orders, *arguments)  # type: ignore[operator]
    except InstrumentError as error:
        _give_up(orders, error)
        return 1
    if answer:
        print(answer)
    return 0

"""Tries out a compiler or a flag that this release was not tested with, on one function.

The assembler wrappers and the runtime depend on the exact instructions of a hook. If a new
compiler writes others, programs would only run slower or lose their counts. This says so first.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from instrument.base.errors import Code, Problem
from instrument.modules.functions.options import hook_options
from instrument.modules.functions.wrapper import hook_wrapper
from instrument.plan.build import Compiler
from instrument.plan.files import write_generated
from instrument.plan.machines import AARCH64, X86_64, hook_kind

_TESTED_VERSIONS = {"GNU": ("11", "12", "16"), "Clang": ("14", "19", "23")}  # those of every CI run
# With these, GCC calls its hooks in another way.
_UNTESTED_FLAGS = ("-mcmodel=large", "-mnop-mcount", "-mfentry-name=")
_SOURCE = b"int probe(int number) { return number + 1; }\n"
_FIX = "upgrade cmake-instrument, or use an older compiler"

# What the object file must hold: an entry hook and an exit hook, in the shapes that we know.
_XRAY_MAP_ENTRY = rb"\0{17}[\0\1]\x02\0{13}"  # of an entry sled, in version 2
_SHAPES = {
    (X86_64, "GNU"): (rb"\x65{5}\xe8\0{4}", rb"__instrument_exit\0|\x75\x05\xe8\0{4}\xc3"),
    (AARCH64, "GNU"): (rb"__instrument_entry\0", rb"__instrument_exit\0|__instrument_tail\0"),
    (X86_64, "Clang"): (rb"\xeb\x09\x66\x0f\x1f\x84", rb"\xc3[\x66\x2e]+\x0f\x1f", _XRAY_MAP_ENTRY),
    (AARCH64, "Clang"): (rb"\x08\0\0\x14(\x1f\x20\x03\xd5){7}", _XRAY_MAP_ENTRY),
}
_CONSEQUENCES = {
    "GNU": "programs may run several times slower, or lose their counts",
    "Clang": "functions may have samples but no counts",
}


@dataclass(frozen=True)
class Probe:
    """What came of trying a compiler."""

    problem: Problem | None = None  # why it cannot compile with hooks at all
    warning: str = ""


def untested_flags(flags: Iterable[str]) -> tuple[str, ...]:
    """Returns those of a project's flags that may change the shape of the hooks."""
    return tuple(flag for flag in flags if flag.startswith(_UNTESTED_FLAGS))


def _compile(
    compiler: Compiler, flags: Sequence[str], may_patch: bool, folder: Path
) -> subprocess.CompletedProcess[str]:
    options = [*flags, *hook_options(compiler).compile]
    wrapper = hook_wrapper(compiler, may_patch)
    if wrapper:
        for file in wrapper.files:
            write_generated(folder, file)
        options.append(f"-B{folder / wrapper.folder}/")
    (folder / "probe.c").write_bytes(_SOURCE)
    command = [*compiler.command, "-O2", *options, "-x", "c", "-c", "probe.c", "-o", "probe.o"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


@cache
def probe(compiler: Compiler, flags: tuple[str, ...], may_patch: bool, scratch: Path) -> Probe:
    """Checks the hooks of a supported compiler, with the project's untested_flags().

    It works in a new folder under `scratch`.
    """
    if not flags and compiler.version.partition(".")[0] in _TESTED_VERSIONS[compiler.id]:
        return Probe()
    name, fix = str(compiler), _FIX
    if flags:
        name, fix = f"{compiler} with {' '.join(flags)}", "profile a build without that flag"
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        result = _compile(compiler, flags, may_patch, Path(folder))
        if result.returncode != 0:
            complaint = result.stderr.strip().rpartition("\n")[2]
            cause = f"{name} cannot compile a function with hooks ({complaint})"
            return Probe(problem=Problem(Code.UNSUPPORTED, cause, fix))
        content = Path(folder, "probe.o").read_bytes()

    shapes = _SHAPES.get((hook_kind(compiler.machine), compiler.id), ())
    if all(re.search(shape, content) for shape in shapes):
        return Probe()
    cause = f"{name} writes hooks that this release does not recognise"
    return Probe(warning=f"{cause}, so {_CONSEQUENCES[compiler.id]}; {fix}")

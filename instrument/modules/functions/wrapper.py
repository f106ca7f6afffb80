"""Plans an assembler wrapper: a script that GCC runs as its assembler, to give hooks their shape.

Every wrapper is the same driver, as-driver.in, with a rewriter for one kind of processor.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from instrument.base.folders import GENERATED, short_hash
from instrument.modules.functions.options import hook_options
from instrument.plan.build import Build, Compiler
from instrument.plan.model import GeneratedFile
from instrument.plan.runtime import SAMPLER

_DRIVER = SAMPLER.folder / "as-driver.in"


@dataclass(frozen=True)
class AssemblerWrapper:
    """The files of one wrapper, which lie in a folder of their own."""

    folder: str  # under <build>/instrument
    files: Sequence[GeneratedFile]

    def option(self, build: Build) -> str:
        """Returns the option that makes GCC use this wrapper."""
        return f"-B{build.binary_dir / GENERATED / self.folder}/"


@cache
def assembler_wrapper(
    assembler: str, rewriter: Path, *scripts: Path, **switches: bool
) -> AssemblerWrapper:
    """Returns the wrapper that passes assembly through `rewriter` to the real `assembler`.

    `rewriter` is a template, which gets the `switches` and the path of `python`. The `scripts` are
    copied beside it.
    """
    # The folder is named by its content, so that a build tool or ccache sees a changed wrapper as
    # a changed flag.
    contents = [path.read_bytes() for path in (_DRIVER, rewriter, *scripts)]
    folder = f"assembler-{short_hash(assembler, switches, contents)[:8]}"
    files = [
        GeneratedFile(f"{folder}/as", _DRIVER, {"assembler": assembler}, executable=True),
        GeneratedFile(f"{folder}/rewriter.sh", rewriter, {"python": sys.executable, **switches}),
    ]
    for script in scripts:
        files.append(GeneratedFile(f"{folder}/{script.name}", script, is_verbatim=True))
    return AssemblerWrapper(folder, files)


def hook_wrapper(
    compiler: Compiler, may_patch: bool, empty_hooks: bool = False
) -> AssemblerWrapper | None:
    """Returns the wrapper that a compiler for Linux needs, if it needs one."""
    template = hook_options(compiler).wrapper
    if not template:
        return None
    return assembler_wrapper(
        compiler.assembler, SAMPLER.folder / template, empty_hooks=empty_hooks, may_patch=may_patch
    )

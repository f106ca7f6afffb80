"""For steps that run during a build: their scripts, their tools, and a cache of what they make."""

import fcntl
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.generate.plan import GeneratedFile, RuntimePart
from instrument.locations import PACKAGE, cache_folder, short_hash
from instrument.permissions import create_file, hand_over, make_folder

_SCRIPT = PACKAGE / "generate" / "templates" / "step.sh.j2"
_SHOWN_LINES = 12


def step_script(path: str, module: str, arguments: Sequence[str], *sources: Path) -> GeneratedFile:
    """Runs a module's main(). It changes with its `sources`, so that a build tool runs it again."""
    values = {"python": sys.executable, "root": str(PACKAGE.parent), "module": module}
    isolated = sys.flags.ignore_environment  # see cmake/generator.py
    more = {"arguments": arguments, "stamp": sources_key(*sources), "isolated": isolated}
    return GeneratedFile(path, _SCRIPT, {**values, **more}, executable=True)


def find_program(*names: str) -> str:
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        raise InstrumentError(f"found no {' or '.join(names)} on PATH; install one")
    return found


def run_tool(*command: str | Path, folder: Path | None = None) -> str:
    import subprocess

    try:
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise InstrumentError(f"cannot run {command[0]} ({error.strerror}); install it") from None
    if result.returncode:
        lines = [line for line in result.stderr.splitlines() if "error" in line.lower()]
        cause = " | ".join((lines or result.stderr.splitlines())[:_SHOWN_LINES])
        raise InstrumentError(f"{command[0]} failed ({cause}); see `instrument doctor`")
    return result.stdout


def listed_flags(flag: str, argument: str) -> list[str]:
    """From a target's property, which a step is given as NAME=ONE|ANOTHER."""
    return [flag + item for item in argument.partition("=")[2].split("|") if item]


def is_clang(compiler: Sequence[str]) -> bool:
    return "clang" in run_tool(*compiler, "--version")


def compiler_key(compiler: Sequence[str]) -> object:
    program = Path(shutil.which(compiler[0]) or compiler[0]).resolve()
    return tuple(compiler), str(program), program.stat().st_mtime if program.exists() else 0


def sources_key(*folders: Path) -> str:
    return short_hash(
        *(p.read_bytes() for f in folders for p in sorted(f.iterdir()) if p.is_file())
    )


def writable_cache(name: str, fallback: Path) -> Path:
    """The user's, so that build trees share it. A package build may have no home."""
    import tempfile

    with suppress(OSError, RuntimeError):
        folder = cache_folder() / name
        make_folder(folder)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    make_folder(fallback)
    return fallback


def cached(cache: Path, name: str, key: object, make: Callable[[Path], object]) -> Path:
    """`make` writes the file or folder that it is given, in an empty folder."""
    import tempfile

    result = cache / f"{short_hash(key)}-{name}"
    if result.exists():
        return result
    lock_file = result.with_suffix(".lock")
    with suppress(FileExistsError):
        create_file(lock_file).close()
    with lock_file.open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                make(Path(scratch, name))
                Path(scratch, name).rename(result)
            hand_over(result)
    return result


def runtime_object(compiler: Sequence[str], cache: Path, module: str, *more: RuntimePart) -> Path:
    """Core and the sampler, for what is loaded into a program that may not have them."""
    from instrument.generate.render import runtime_files, write_if_changed
    from instrument.generate.runtime import CORE, OBJECT, commands_for
    from instrument.modules.functions import SAMPLER
    from instrument.settings import Settings

    parts = [CORE, SAMPLER, *more]
    sources = dict(runtime_files(parts, Settings(), [module]))

    def make(output: Path) -> None:
        for name, content in sources.items():
            write_if_changed(output.parent / name, content)
        for command in commands_for(compiler, is_clang(compiler), parts)[OBJECT]:
            run_tool(*command, folder=output.parent)

    return cached(cache, OBJECT, (compiler_key(compiler), sources), make)

"""For steps that run during a build: their scripts, their tools, and a cache of what they make."""

import fcntl
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.generate.plan import GeneratedFile
from instrument.locations import PACKAGE, cache_folder, short_hash

_SCRIPT = PACKAGE / "generate" / "templates" / "step.sh.j2"
_SHOWN_LINES = 12


def step_script(path: str, module: str, arguments: Sequence[str], *sources: Path) -> GeneratedFile:
    """Runs a module's main(). It changes with its `sources`, so that a build tool runs it again."""
    values = {"python": sys.executable, "root": str(PACKAGE.parent), "module": module}
    more = {"arguments": arguments, "stamp": sources_key(*sources)}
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


def sources_key(*folders: Path) -> str:
    return short_hash(
        *(p.read_bytes() for f in folders for p in sorted(f.iterdir()) if p.is_file())
    )


def writable_cache(fallback: Path) -> Path:
    """The user's, so that build trees share it. A package build may have no home."""
    import tempfile

    with suppress(OSError, RuntimeError):
        folder = cache_folder() / "halide"
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    fallback.mkdir(parents=True, exist_ok=True)
    return fallback


def cached(cache: Path, name: str, key: object, make: Callable[[Path], object]) -> Path:
    """`make` writes the file that it is given, in an empty folder."""
    import tempfile

    result = cache / f"{short_hash(key)}-{name}"
    if result.exists():
        return result
    with result.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                make(Path(scratch, name))
                Path(scratch, name).rename(result)
    return result

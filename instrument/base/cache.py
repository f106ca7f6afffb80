"""A cache for what build steps compile, such as a compiler pass. Build trees share it."""

import fcntl
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from instrument.base.folders import cache_folder, short_hash
from instrument.base.permissions import create_file, hand_over, make_folder


def compiler_key(compiler: Sequence[str]) -> object:
    """Returns a cache key that changes when the compiler's command or its program does."""
    program = Path(shutil.which(compiler[0]) or compiler[0]).resolve()
    modified = program.stat().st_mtime if program.exists() else 0
    return tuple(compiler), str(program), modified


def sources_key(*folders: Path) -> str:
    """Returns a cache key that changes when a file directly in one of the folders does."""
    contents = []
    for folder in folders:
        for path in sorted(folder.iterdir()):
            if path.is_file():
                contents.append(path.read_bytes())
    return short_hash(*contents)


def writable_cache(name: str, fallback: Path) -> Path:
    """Returns the folder `name` in the user's cache, or `fallback` if that cannot be written.

    A package build may have no home folder.
    """
    import tempfile

    with suppress(OSError, RuntimeError):
        folder = cache_folder() / name
        make_folder(folder)
        tempfile.TemporaryFile(dir=folder).close()
        return folder
    make_folder(fallback)
    return fallback


def cached(cache: Path, name: str, key: object, make: Callable[[Path], object]) -> Path:
    """Returns the file or folder for `key`, and calls `make` to write it if it is not cached.

    `make` is given the path to write, in an empty folder. If several processes ask at once, one
    makes it and the others wait.
    """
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

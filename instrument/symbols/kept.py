"""Copies of the binaries that ran, beside their profiles, so that a rebuild loses no names."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.readers.records import SUFFIX, RawObject, parse_recording

FOLDER = ".symbols"
_MOST_BYTES = 1 << 30  # for one run


def _profiled_binaries(run: Path) -> set[RawObject]:
    found: set[RawObject] = set()
    for file in run.glob(f"*{SUFFIX}"):
        with suppress(InstrumentError, OSError):
            found |= parse_recording(file).profiled_objects()
    return {binary for binary in found if binary.build_id}


def keep_binaries(run: Path) -> None:
    """One copy of each build serves all the runs in the folder above `run`."""
    room = _MOST_BYTES
    for path, build_id in sorted(_profiled_binaries(run)):
        copy = run.parent / FOLDER / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
        with suppress(OSError):
            size = Path(path).stat().st_size
            if not copy.exists() and size <= room:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy.with_suffix(f".{run.name}")).replace(copy)
                room -= size


def kept_folders(profiles: Iterable[Path]) -> list[Path]:
    places = dict.fromkeys(file.absolute().parent.parent / FOLDER for file in profiles)
    return [place for place in places if place.is_dir()]


def drop_binaries(folder: Path) -> None:
    """Once no run is left in it."""
    if not any(folder.glob(f"*/*{SUFFIX}")):
        shutil.rmtree(folder / FOLDER, ignore_errors=True)

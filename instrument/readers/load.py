"""Reads files by their content, applies the lists, and merges the results."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.modules import all_modules
from instrument.profile.filter import apply_lists
from instrument.profile.merge import merge
from instrument.profile.model import Profile
from instrument.readers.interface import HEAD_SIZE, Reader, Reading
from instrument.readers.native import NATIVE
from instrument.readers.records import AGAIN, SUFFIX
from instrument.readers.stored_json import SCHEMA, STORED_JSON
from instrument.selection import Chooser, Pattern, Selection, format_patterns


def _readers() -> list[Reader]:
    return [NATIVE, *(reader for module in all_modules() for reader in module.readers), STORED_JSON]


def _reader_for(path: Path, is_named: bool) -> Reader | None:
    """None for a stray file in a folder. A file that the user named must be a profile."""
    is_expected = is_named or path.suffix == SUFFIX
    try:
        with path.open("rb") as stream:
            head = stream.read(HEAD_SIZE)
    except OSError as error:
        if is_expected:
            raise InstrumentError(
                f"cannot read {path} ({error.strerror}); check its permissions"
            ) from None
        return None
    if not head and is_expected:
        raise InstrumentError(f"{path} is empty; {AGAIN}")
    reader = next((reader for reader in _readers() if head and reader.recognises(head)), None)
    if reader is STORED_JSON and not is_named and SCHEMA.encode() not in head.replace(b"\0", b""):
        return None
    if reader is None and is_expected:
        raise InstrumentError(
            f"{path} is not a profile; name a {SUFFIX} file, a folder of them, a build tree, "
            "or what `instrument report --format json` wrote"
        )
    return reader


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in paths:
        if path.is_dir():
            yield from ((file, False) for file in sorted(path.rglob("*")) if file.is_file())
        else:
            yield path, True


def _read_all(paths: Sequence[Path], reading: Reading) -> list[Profile]:
    batches: dict[Reader, dict[Path, Path]] = {}
    for file, is_named in _files(paths):
        try:
            if reader := _reader_for(file, is_named):
                batches.setdefault(reader, {}).setdefault(file.resolve(), file)  # each only once
        except InstrumentError as error:
            reading.failures[file] = error
    profiles = [
        p for reader, files in batches.items() for p in reader.read([*files.values()], reading)
    ]
    for file, failure in reading.failures.items():
        if file in paths or not profiles:
            raise failure
    if not profiles:
        raise InstrumentError(
            f"no profile in {', '.join(map(str, paths))}; run a program that was built with "
            "-DENABLE_PROFILING=ON, with INSTRUMENT_OUTPUT set to that folder"
        )
    if reading.failures:
        profiles.append(Profile(complete=False, warnings=[*map(str, reading.failures.values())]))
    return profiles


def _was_applied_when_building(pattern: Pattern, given_now: Selection) -> bool:
    """What such a pattern matched may have left no frame. The configure has warned if need be."""
    return pattern.kind in ("target", "file") and pattern not in given_now.allow + given_now.block


def load(
    paths: Sequence[Path],
    selection: Selection | None = None,
    symbol_folders: Sequence[Path] = (),
    build_trees: Sequence[Path] = (),
) -> Profile:
    """One profile from files and whole folders."""
    selection = selection or Selection()
    groups: dict[Selection, list[Profile]] = {}
    for profile in _read_all(paths, Reading(symbol_folders, build_trees)):
        groups.setdefault(profile.selection.then(selection), []).append(profile)

    pattern_kinds = {
        kind: by for module in all_modules() for kind, by in module.frame_kinds.items()
    }
    choosers = [Chooser(lists) for lists in groups]
    whole = [merge(profiles) for profiles in groups.values()]
    result = merge(apply_lists(p, c, pattern_kinds) for p, c in zip(whole, choosers, strict=True))
    for chooser in choosers:
        unmatched = (p for p in chooser.unmatched() if not _was_applied_when_building(p, selection))
        for warning in chooser.warnings(unmatched):
            result.warn(warning)
    if not result.frames and any(profile.frames for profile in whole):
        lists = format_patterns(tuple(dict.fromkeys(p for s in groups for p in s.allow + s.block)))
        raise InstrumentError(
            f"the allow and block lists ({lists}) leave nothing to show; widen them with --allow"
        )
    if not result.frames:
        result.warn("no call or sample was recorded; `instrument explain` shows what has hooks")
    return result

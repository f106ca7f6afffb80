"""Applies the `file:` patterns of the allow and block lists to a build's sources."""

import os
from collections.abc import Iterator

from instrument.base.folders import project_path
from instrument.base.selection import Chooser, Pattern, Selection
from instrument.plan.build import LANGUAGES, Build, Target, language_of
from instrument.plan.model import TargetChange

TO_MATCH_HEADER = "to match a precompiled header; the lists apply when reporting"


def _spellings(build: Build, path: str) -> list[str]:
    return [project_path(path, str(build.source_dir), str(build.binary_dir)), path]


def _files_under(folder: str) -> Iterator[str]:
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in names:
            yield os.path.join(above, name)


def _may_name_a_header(build: Build, pattern: Pattern) -> bool:
    """For a pattern that matches no source. Headers are chosen when reporting, not here."""
    if pattern.glob.startswith("/"):
        return True
    for path in _files_under(str(build.source_dir)):
        if pattern.matches(_spellings(build, path)):
            return True
    return False


def hookable_sources(target: Target) -> list[str]:
    """Returns a target's C and C++ sources."""
    return [source for source in target.sources if target.language_of(source) in LANGUAGES]


def choose_sources(build: Build, lists: Selection) -> tuple[set[str], list[str]]:
    """Returns the sources to compile without hooks, and warnings about the lists."""
    if not lists:
        return set(), []
    sources: set[str] = set()
    for target in build.targets:
        sources.update(hookable_sources(target))

    chooser = Chooser(lists)
    left_out = set()
    for source in sorted(sources):
        if not chooser.chooses("file", _spellings(build, source)):
            left_out.add(source)

    unmatched = []
    for pattern in chooser.unmatched():
        if not _may_name_a_header(build, pattern):
            unmatched.append(pattern)
        elif pattern in lists.allow and not pattern.negated and not language_of(pattern.glob):
            left_out.clear()  # any source may hold the functions of an allowed header
    return left_out, chooser.warnings(unmatched)


def leave_out_sources(
    change: TargetChange, build: Build, target: Target, left_out: set[str]
) -> None:
    """Has those of a target's sources that are in `left_out` compiled without hooks."""
    sources = sorted(left_out.intersection(target.sources))
    if sources and build.may_precompile_headers(target):
        change.notes.append(f"all its sources have hooks, {TO_MATCH_HEADER}")
    else:
        change.left_out_sources = sources


def why_no_source_is_hooked(target: Target, left_out: set[str]) -> str | None:
    """Returns the reason to skip a target that has no source to put hooks in, or None."""
    hookable = hookable_sources(target)
    if not hookable and any(map(language_of, target.sources)):
        return "it has no C or C++ source"
    if hookable and left_out.issuperset(hookable):
        return "the file lists leave out all its sources"
    return None

"""One HTML file that needs no network. Users' text is in its data, and never in its markup."""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from instrument.profile.merge import merged_tree
from instrument.profile.model import Job, Profile
from instrument.profile.totals import Row, flat_rows
from instrument.views.details import sections_of
from instrument.views.exports import thread_title
from instrument.views.overview import facts_of, title_of
from instrument.views.page.data import frame_columns, section_data, thread_columns
from instrument.views.page.sources import excerpts
from instrument.views.text import Layout

if TYPE_CHECKING:
    from instrument.comparison.changes import Comparison

_FOLDER = Path(__file__).parent
_SCRIPTS = ("library", "text", "model", "flame", "table", "panel", "main")


def _sections(profile: Profile, rows: list[Row], numbers: Mapping[str, int]) -> list[Any]:
    return [section_data(s, numbers) for s in sections_of(profile, rows) if s.rows or s.title]


def _page(profile: Profile, data: dict[str, Any], has_source: bool) -> str:
    """`data` has all but what follows from the frames of `profile`."""
    rows = flat_rows(profile, merged_tree(profile))
    numbers = {key: number for number, key in enumerate(profile.frames)}
    data = {
        "title": title_of(profile),
        "facts": facts_of(profile, rows),
        "warnings": profile.warnings,
        "frames": frame_columns(profile),
        "sections": _sections(profile, rows, numbers),
        "sources": excerpts(rows, numbers) if has_source else None,
    } | data
    packed = zlib.compress(json.dumps(data, separators=(",", ":")).encode(), 4)
    script = "".join((_FOLDER / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    template: jinja2.Template = jinja2.Template((_FOLDER / "page.html.j2").read_text("utf-8"))
    return template.render(
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=base64.b64encode(packed).decode(),
    )


def _scopes(profile: Profile) -> Iterator[dict[str, Any]]:
    """What the reader may narrow the page to."""
    groups: dict[str, dict[str, list[int]]] = {"Jobs": {}, "Tests": {}, "Processes": {}}
    for number, thread in enumerate(profile.threads):
        names = (*thread.job, f"{thread.program} {thread.pid or ''}".strip())
        for members, name in zip(groups.values(), names, strict=True):
            members.setdefault(name, []).append(number)
    yield {"group": "", "name": "All threads", "threads": [*range(len(profile.threads))]}
    for group, members in groups.items():
        for name in filter(None, members if len(members) > 1 else ()):
            yield {"group": group, "name": name, "threads": members[name]}
    for number, thread in enumerate(profile.threads if profile.threads[1:] else ()):
        yield {"group": "Threads", "name": thread_title(thread), "threads": [number]}


def html_view(profile: Profile, layout: Layout) -> str:
    numbers = {key: number for number, key in enumerate(profile.frames)}
    threads = [thread_columns(thread, profile, numbers) for thread in profile.threads]
    return _page(profile, {"threads": threads, "scopes": [*_scopes(profile)]}, layout.has_source)


def change_page(
    comparison: "Comparison",
    notes: Mapping[tuple[Job, str], str],
    facts: Sequence[str],
    has_source: bool,
) -> str:
    """Each label is a scope of its own, and so is each test. Repeats give their mean."""
    before, after = comparison.before, comparison.after
    both = Profile(before.frames | after.frames, [*before.threads, *after.threads])
    numbers = {key: number for number, key in enumerate(both.frames)}
    threads: list[dict[str, Any]] = []
    scopes: dict[Job, dict[str, Any]] = {}
    for job, sides in comparison.threads.items():
        start = len(threads)
        for is_before, side in zip((True, False), sides, strict=True):
            repeats = len(frozenset().union(*(thread.repeats for thread in side))) or 1
            extra = {"isBefore": is_before, "weight": 1 / repeats}
            threads += (thread_columns(thread, both, numbers) | extra for thread in side)
        for key in dict.fromkeys((Job(job.label), job)):
            empty = {"group": "", "name": str(key) or "All threads", "threads": [], "notes": {}}
            scopes.setdefault(key, empty)["threads"] += range(start, len(threads))
    for (job, frame), text in notes.items():
        scopes[job]["notes"][numbers[frame]] = text
        if job.test and text.startswith("FAILS"):
            scopes[Job(job.label)]["notes"][numbers[frame]] = f"{text} in a test"
    data = {
        "isDiff": True,
        "facts": facts,
        "warnings": [*comparison.failures, *comparison.warnings],
        "threads": threads,
        "scopes": [*scopes.values()] or [{"group": "", "name": "No job", "threads": []}],
        "sections": _sections(after, flat_rows(after, merged_tree(after)), numbers),
    }
    return _page(both, data, has_source)

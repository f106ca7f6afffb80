"""A comparison as a table, Markdown, CSV, JSON or JUnit."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from instrument.base.formatting import align, amount, plural, printable
from instrument.comparison.changes import METRICS, Change, Comparison, Figure, Side
from instrument.profile.model import Job
from instrument.profile.names import short_name
from instrument.views.as_csv import as_text
from instrument.views.text import describe

_TOP = 25
_MARKDOWN_NAME = 100
_FIGURES = 6  # columns, before those of text
_NAME_ROOM = 26
_MARKUP = re.compile(r"[!-/:-@\[-`{-~]")


@dataclass(frozen=True)
class ChangeLayout:
    metric: str = "self"
    width: int | None = None
    top: int | None = None
    chosen: list[Change] | None = None  # shown in this order, changed or not
    has_source: bool = True


def _value(value: float, metric: str, unit: str) -> str:
    return f"{value:,.0f}" if metric == "calls" else amount(value, unit)


def _figure(side: Side, metric: str, unit: str) -> str:
    figure = side.figures.get(metric)
    if not figure or not side.is_present:
        return "-"
    spread = (max(figure.values) - min(figure.values)) / 2 / (figure.middle or float("inf"))
    return _value(figure.middle, metric, unit) + (f" ±{spread:.1%}" if spread else "")


def change_text(change: Change, metric: str) -> str:
    pair, delta = change.pair(metric), change.delta(metric)
    if not pair or not delta:
        return "0" if pair else "-"
    text = ("+" if delta > 0 else "-") + _value(abs(delta), metric, change.frame.unit)
    return f"{text} / {delta / pair[0].middle:+.1%}" if pair[0].middle else text


def note(change: Change) -> str:
    verdict = "accepted" if change.is_accepted else "FAILS"
    gates = f"{verdict} {' '.join(change.failures)}" if change.failures else ""
    return ", ".join(filter(None, (gates, change.status, "inlining" * change.is_inlining)))


def ranked(comparison: Comparison, metric: str) -> list[Change]:
    """Those that broke a gate come first."""

    def rank(change: Change) -> tuple[bool, bool, float, float]:
        size = change.delta(metric) if metric == "calls" else change.of_whole(metric) or 0
        return not change.failures, change.is_accepted, -abs(size), -abs(change.delta("calls"))

    return sorted(comparison.changes, key=rank)


def _shown(comparison: Comparison, layout: ChangeLayout, top: int) -> tuple[list[Change], int]:
    """With the number of those that are left out."""
    if layout.chosen is not None:
        return layout.chosen, 0
    changes = ranked(comparison, layout.metric)
    changes = [c for c in changes if c.status or any(map(c.delta, METRICS))]
    top = max(top, len(comparison.failed)) if layout.top is None and top else layout.top or 0
    return changes[: top or None], max(len(changes) - top, 0) if top else 0


def _cells(changes: list[Change], metric: str) -> list[list[str]]:
    """Without the names."""
    time = "self" if metric == "calls" else metric
    rows = [
        [f"{time} before", "after", "change", "of whole", "calls", "calls change", "job", "note"]
    ]
    for change in changes:
        unit, share = change.frame.unit, change.of_whole(time)
        rows.append(
            [
                *(_figure(side, time, unit) for side in (change.before, change.after)),
                change_text(change, time),
                "-" if share is None else f"{share:+.1%}",
                _figure(change.after, "calls", unit),
                change_text(change, "calls"),
                printable(str(change.job)),
                note(change),
            ]
        )
    used = [any(row[column] for row in rows[1:]) for column in range(len(rows[0]))]
    return [[cell for cell, is_used in zip(row, used, strict=True) if is_used] for row in rows]


def verdict(comparison: Comparison) -> str:
    gates = " and ".join(comparison.gates)
    if not gates:
        return f"{plural(len(comparison.jobs), 'job')} compared"
    frames = {change.frame.id for change in comparison.failed}
    failed = f": {plural(len(frames), 'frame')} grew" if frames else ""
    return f"the gate {gates} passes" if comparison.passes else f"the gate {gates} FAILS{failed}"


def _wholes(comparison: Comparison) -> Iterator[str]:
    """One line for each label and unit."""
    jobs = {(c.job, c.frame.unit): (c.before.whole, c.after.whole) for c in comparison.changes}
    sums: dict[tuple[str, str], tuple[float, float]] = {}
    for (job, unit), (before, after) in jobs.items():
        known = sums.get((job.label, unit), (0, 0))
        sums[job.label, unit] = known[0] + before, known[1] + after
    for (label, unit), (before, after) in sums.items():
        change = f" ({after / before - 1:+.1%})" if before else ""
        yield f"{label or 'whole'}: {amount(before, unit)} to {amount(after, unit)}{change}"


def _fitted(rows: list[list[str]], layout: ChangeLayout) -> list[str]:
    """Without the columns that say least, until there is room for a name."""
    columns = [*range(len(rows[0]))]
    has_calls = layout.metric == "calls" or any("calls:" in row[-1] for row in rows)
    spare = [3, 1, 4, 0, 2] if has_calls else [4, 1, 3, 5, 0]
    while True:
        left = [at for at, column in enumerate(columns) if column >= _FIGURES]
        lines = align([[row[column] for column in columns] for row in rows], left)
        if not spare or not layout.width or len(lines[0]) + _NAME_ROOM <= layout.width:
            return lines
        columns.remove(spare.pop(0))


def table(comparison: Comparison, layout: ChangeLayout) -> str:
    changes, more = _shown(comparison, layout, _TOP)
    lines = [*map(printable, _wholes(comparison)), ""]
    if changes:
        heading, *figures = _fitted(_cells(changes, layout.metric), layout)
        room = layout.width - len(heading) - 2 if layout.width else None
        lines.append(f"{heading}  name")
        lines += [f"{f}  {describe(c.frame, room)}" for f, c in zip(figures, changes, strict=True)]
    lines += [f"... and {plural(more, 'smaller change')}"] if more else []
    return "\n".join(lines if changes else [*lines, "nothing changed"]) + "\n"


def as_markdown(text: str) -> str:
    """References to characters are text everywhere. GitHub still links @names and #numbers that
    are spelt so, unless a zero-width space parts them."""
    plain = re.sub(r"[@#]|:(?=//)|(?<=www)\.", "\\g<0>\u200b", printable(text))
    return _MARKUP.sub(lambda m: m[0] if m[0] in "-+,./%'\"=" else f"&#{ord(m[0])};", plain)


def _markdown_name(name: str) -> str:
    """Code is text too, and reads better raw than references, if nothing in it could end it."""
    text = as_markdown(name)
    is_safe = re.fullmatch(r"\w[\w ()<>{}\[\]:,.*&~#+-]*", name, re.ASCII)
    return f"`{name}`" if is_safe and text != name else text


def markdown(comparison: Comparison, layout: ChangeLayout) -> str:
    changes, more = _shown(comparison, layout, _TOP)
    lines = [f"### Profile: {verdict(comparison)}", ""]
    facts = (*comparison.failures, *_wholes(comparison), *comparison.warnings)
    lines += [f"- {as_markdown(fact)}" for fact in facts]
    heading, *rows = _cells(changes, layout.metric)
    lines += ["", f"| name | {' | '.join(heading)} |"] if changes else ["", "Nothing changed."]
    lines += ["|---|" + "--:|" * 6 + "---|" * (len(heading) - 6)] if changes else []
    for change, row in zip(changes, rows, strict=True):
        name = change.frame.name
        name = name if len(name) <= _MARKDOWN_NAME else short_name(name)[-_MARKDOWN_NAME:]
        lines.append(
            f"| {' | '.join([_markdown_name(name), *row[:6], *map(as_markdown, row[6:])])} |"
        )
    lines += ["", f"... and {plural(more, 'smaller change')}"] if more else []
    return "\n".join(lines) + "\n"


def _identity(change: Change) -> dict[str, Any]:
    frame = change.frame
    return {
        "label": change.job.label,
        "test": change.job.test,
        "id": frame.id,
        "name": frame.name,
        "kind": frame.kind,
        "module": frame.module,
        "file": frame.file,
        "unit": frame.unit,
        "status": change.status or "kept",
        "inlining": change.is_inlining,
        "fails": change.failures,
        "accepted": change.is_accepted,
    }


def _metric_fields(change: Change, metric: str) -> dict[str, Any] | None:
    if not (pair := change.pair(metric)):
        return None
    before, after = pair

    def number(value: float) -> float:
        return int(value) if metric == "calls" and value == int(value) else value

    def spread(figure: Figure) -> list[float]:
        return [number(min(figure.values)), number(max(figure.values))]

    return {
        "before": number(before.middle),
        "after": number(after.middle),
        "change": number(change.delta(metric)),
        "relative": change.delta(metric) / before.middle if before.middle else None,
        "of_whole": None if metric == "calls" else change.of_whole(metric),
        "before_range": spread(before),
        "after_range": spread(after),
    }


def _every(comparison: Comparison, layout: ChangeLayout) -> list[Change]:
    every = ranked(comparison, layout.metric) if layout.chosen is None else layout.chosen
    return every[: layout.top or None]


def as_json(comparison: Comparison, layout: ChangeLayout) -> str:
    document = {
        "schema": "instrument.diff",
        "schema_version": 1,
        "passes": comparison.passes,
        "gates": comparison.gates,
        "failures": comparison.failures,
        "warnings": comparison.warnings,
        "jobs": [job._asdict() for job in comparison.jobs],
        "missing": [{**job._asdict(), "side": side} for job, side in comparison.missing.items()],
        "frames": [
            _identity(change) | {metric: _metric_fields(change, metric) for metric in METRICS}
            for change in _every(comparison, layout)
        ],
    }
    return json.dumps(document, indent=1) + "\n"


def as_csv(comparison: Comparison, layout: ChangeLayout) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    for number, change in enumerate(_every(comparison, layout)):
        row = _identity(change) | {"fails": " ".join(change.failures)}
        for metric in METRICS:
            fields = _metric_fields(change, metric) or {}
            row |= {f"{metric}_{key}": fields.get(key) for key in ("before", "after", "change")}
        writer.writerows([list(row)] * (not number) + [[*map(as_text, row.values())]])
    return text.getvalue()


def failure_text(change: Change) -> str:
    gates = {gate.partition(":")[0] for gate in change.failures}
    metrics = dict.fromkeys(gate if gate in METRICS else "self" for gate in sorted(gates))
    growth = ", ".join(f"{metric} {change_text(change, metric)}" for metric in metrics)
    place = f" in '{change.job}'" if str(change.job) else ""
    return f"{change.frame.name}{place} breaks {' and '.join(change.failures)}: {growth}"


def junit(comparison: Comparison, layout: ChangeLayout) -> str:
    """One case for each job that passes, and one for each failure."""
    from xml.etree import ElementTree

    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="instrument diff")
    failing = {change.job for change in comparison.failed}
    cases = [(Job(), "data", failure) for failure in comparison.failures]
    cases += [(c.job, c.frame.name, failure_text(c)) for c in comparison.failed]
    cases += [(job, "every frame", "") for job in comparison.jobs if job not in failing]
    for job, name, failure in cases:
        names = {"classname": printable(str(job) or "profile"), "name": printable(name)}
        case = ElementTree.SubElement(suite, "testcase", names)
        if failure:
            ElementTree.SubElement(case, "failure", message=printable(failure))
    suite.set("tests", str(len(cases)))
    suite.set("failures", str(sum(bool(failure) for *_, failure in cases)))
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, "unicode")}\n'


def html(comparison: Comparison, layout: ChangeLayout) -> str:
    from instrument.views.page import change_page

    notes = {(c.job, c.frame.id): text for c in comparison.changes if (text := note(c))}
    facts = [verdict(comparison), *_wholes(comparison)]
    return change_page(comparison, notes, facts, layout.has_source)


CHANGE_VIEWS: dict[str, Callable[[Comparison, ChangeLayout], str]] = {
    "table": table,
    "markdown": markdown,
    "json": as_json,
    "csv": as_csv,
    "junit": junit,
    "html": html,
}

"""Fails a comparison on changes that are beyond both a limit and the noise."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from instrument.base.errors import InstrumentError, unknown
from instrument.comparison.changes import Change, Comparison
from instrument.profile.focus import names_frame
from instrument.profile.model import SAMPLED, WAITING, Job
from instrument.profile.names import inline_mark

# Each name's metric, and the unit that it is for, if only one.
_NAMES = {
    "calls": ("calls", None),
    "self": ("self", None),
    "total": ("total", None),
    "time": ("self", "s"),
    "packets": ("self", "packets"),
    "cycles": ("self", "cycles"),
}
_LIMIT = re.compile(r"\+?\s*(\d+\.?\d*|\.\d+)\s*(%|[num]?s)?")
_SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_INCOMPLETE = "incomplete"
_SAMPLING_SIGMAS = 3
_ROUNDING = 1e-9
# Waiting is mostly other programs' turn. A wait that matters shows in its caller's total.
_WAITED = "[waiting] grew past the limit, which fails no gate; gate on total to catch that"


@dataclass(frozen=True)
class Gate:
    text: str
    metric: str
    unit: str | None
    limit: float
    is_relative: bool


@dataclass(frozen=True)
class Floors:
    """A frame below these fails no gate."""

    calls: int = 1000
    share: float = 0.01


def parse_gate(text: str) -> Gate:
    name, _, limit = (part.strip() for part in text.lower().partition(":"))
    if name not in _NAMES:
        raise InstrumentError(f"in --fail-on, {unknown('figure', name, _NAMES)}")
    if not (match := _LIMIT.fullmatch(limit)):
        raise InstrumentError(
            f"the gate '{text}' has no limit on growth", f"write it like {name}:+5%"
        )
    (metric, unit), suffix = _NAMES[name], match[2] or ""
    if suffix in _SECONDS and (metric == "calls" or unit not in (None, "s")):
        raise InstrumentError(f"the gate '{text}' gives {name} as a time", f"drop the '{suffix}'")
    size = float(match[1]) / 100 if suffix == "%" else float(match[1]) * _SECONDS.get(suffix, 1)
    unit = "s" if suffix in _SECONDS else unit
    return Gate(f"{name}:+{match[1]}{suffix}", metric, unit, size, suffix == "%")


def _applies(gate: Gate, change: Change) -> bool:
    return bool(change.pair(gate.metric)) and gate.unit in (None, change.frame.unit)


def _sampling_noise(change: Change, metric: str) -> float:
    """The counts of samples are Poisson's, and each stands for the same time."""
    sides = change.before, change.after
    samples = sum(side.samples for side in sides)
    if metric == "calls" or change.frame.timing != SAMPLED or not samples:
        return 0
    each = sum(side.figures["self"].middle for side in sides) / samples
    both = sum(side.figures[metric].middle for side in sides)
    return _SAMPLING_SIGMAS * math.sqrt(both * each / len(change.after.figures[metric].values))


def _breaks(gate: Gate, change: Change, floors: Floors, absorbed: float) -> bool:
    """Even the best usual run after must be over the limit from the worst usual run before."""
    before, after = (side.figures[gate.metric] for side in (change.before, change.after))
    floor = floors.calls if gate.metric == "calls" else floors.share * change.after.whole
    allowed = gate.limit * (before.middle if gate.is_relative else 1)
    growth = after.usual[0] - before.usual[1] - (absorbed if gate.metric == "self" else 0)
    least = max(allowed, _sampling_noise(change, gate.metric)) + _ROUNDING * after.middle
    return after.middle >= floor and growth > least


def _names_job(pattern: str, job: Job) -> bool:
    kind, _, glob = pattern.partition(":")
    name = {"label": job.label, "test": job.test}.get(kind)
    return bool(name) and (name == glob or fnmatchcase(name or "", glob))


def _judge_jobs(comparison: Comparison, accepted: Sequence[str]) -> set[str]:
    """A new test has nothing to be compared with. A new label may be a lost baseline."""
    used = set()
    if comparison.gates and comparison.before.complete and not comparison.after.complete:
        if _INCOMPLETE in accepted:
            used.add(_INCOMPLETE)
        else:
            comparison.failures.append(
                f"only the profile after is incomplete; rerun it, or pass --accept {_INCOMPLETE}"
            )
    labels = {job.label for job in comparison.jobs}
    for job, side in comparison.missing.items():
        matches = {pattern for pattern in accepted if _names_job(pattern, job)}
        used |= matches
        fact = (
            f"the job '{job}' is missing {side}"
            if str(job)
            else f"a job is unlabelled only {'before' if side == 'after' else 'after'}"
        )
        if matches or not comparison.gates or (side == "before" and job.label in labels):
            comparison.warnings.append(fact)
        else:
            name = f"test:{job.test}" if job.label in labels else f"label:{job.label}"
            comparison.failures.append(f"{fact}; run it, or pass --accept '{name}'")
    return used


def _absorbed_time(comparison: Comparison) -> dict[tuple[Job, str], float]:
    """The self time of functions that are now inlined, by their marks."""
    times: dict[tuple[Job, str], float] = {}
    for change in comparison.changes:
        if change.is_inlining and not change.after.is_present:
            key = change.job, inline_mark(change.frame.name, change.frame.file)
            times[key] = times.get(key, 0) + change.before.figures["self"].usual[1]
    return times


def judge(
    comparison: Comparison, gates: Sequence[Gate], floors: Floors, accepted: Sequence[str]
) -> None:
    comparison.gates = [gate.text for gate in gates]
    used = _judge_jobs(comparison, accepted)
    times = _absorbed_time(comparison)
    for gate in gates:
        changes = [change for change in comparison.changes if _applies(gate, change)]
        if not any(c.after.figures[gate.metric].middle for c in changes):
            comparison.failures.append(
                f"there is no data for the gate {gate.text}; gate on what both profiles measure"
            )
        for change in (change for change in changes if not change.is_inlining):
            absorbed = sum(times.get((change.job, mark), 0) for mark in change.frame.inlined)
            if not _breaks(gate, change, floors, absorbed):
                continue
            if change.frame != WAITING:
                change.failures.append(gate.text)
            elif gate.metric == "self" and _WAITED not in comparison.warnings:
                comparison.warnings.append(_WAITED)
    for change in (change for change in comparison.changes if change.failures):
        matches = {p for p in accepted if _names_job(p, change.job) or names_frame(p, change.frame)}
        change.is_accepted = bool(matches)
        used |= matches
    comparison.warnings += [f"--accept '{p}' accepts nothing" for p in accepted if p not in used]

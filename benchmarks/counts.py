"""Checks a workload's profile, because a low overhead means nothing if calls were lost."""

import json
from collections import Counter
from collections.abc import Mapping

from benchmarks import builds

_SHOWN_MISTAKES = 5


def require_exact(outcome: builds.Outcome, expected: Mapping[str, int]) -> Counter[str]:
    """Ends the benchmark unless the profile is complete and has the `expected` counts.

    Returns the calls of every function, by its name without parameters.
    """
    profiles = outcome.folder / builds.PROFILES
    report = json.loads(builds.call(*builds.INSTRUMENT, "report", profiles, "-f", "json"))
    if not report["complete"]:
        raise SystemExit(f"the profile is not complete: {' '.join(report['warnings'])}")

    calls: Counter[str] = Counter()
    for frame in report["frames"]:
        if frame["calls"]:
            calls[frame["name"].partition("(")[0]] += frame["calls"]

    mistakes = []
    for name, count in expected.items():
        if calls[name] != count:
            mistakes.append(f"{name} has {calls[name]:,} calls, not {count:,}")
    if mistakes:
        shown = "; ".join(mistakes[:_SHOWN_MISTAKES])
        raise SystemExit(f"{len(mistakes):,} of {len(expected):,} counts are wrong: {shown}")
    return calls

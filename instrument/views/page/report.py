"""The page for one profile."""

from typing import Any

from instrument.base.formatting import plural
from instrument.profile.accuracy import warnings_about_times
from instrument.profile.contention import deadlocks
from instrument.profile.metrics import on_cpu, warnings_about_metric
from instrument.profile.model import BLOCKED, CPU, Profile
from instrument.profile.totals import Summary, summarise
from instrument.profile.uncertainty import uncertain_frames
from instrument.views.heading import facts_of, title_of
from instrument.views.page.colours import legend
from instrument.views.page.columns import Numbers, frame_columns, frame_numbers, thread_columns
from instrument.views.page.document import page_with
from instrument.views.page.inlining import has_inlined_frames, without_and_with_inlined
from instrument.views.page.latency_tables import LatencyTables
from instrument.views.page.listings import costly_frames, excerpt_entries, listing_entries
from instrument.views.page.measures import WALL, is_cpu_time, measures_of
from instrument.views.page.module_tables import ModuleTables
from instrument.views.page.scopes import narrowed, scopes_of
from instrument.views.page.sources import Sources
from instrument.views.page.tables import tab_entries
from instrument.views.page.wait_tables import wait_tables
from instrument.views.text import Layout, column_metrics
from instrument.views.waits import MOSTLY_BLOCKED, waits_come_first

_WAITS_TAB = "Waits"
_LATENCY_TAB = "Latency"


def _cautions(summary: Summary, numbers: Numbers) -> dict[int, str]:
    cautions = {}
    for key, samples in uncertain_frames(summary.rows).items():
        cautions[numbers[key]] = f"Its time is uncertain, from only {plural(samples, 'sample')}."
    return cautions


class _Report:
    """Collects what the page says of each scope, besides its call tree."""

    def __init__(self, profile: Profile, numbers: Numbers, sources: Sources) -> None:
        self._profile = profile
        self._numbers = numbers
        self._sources = sources
        self.summary = summarise(on_cpu(profile))
        self.is_mostly_blocked = waits_come_first(self.summary)
        self.modules = ModuleTables(self.summary)

    def _summary_of(self, threads: tuple[int, ...]) -> tuple[Summary, bool]:
        """Also says whether its time is CPU time."""
        if len(threads) == len(self._profile.threads):
            return self.summary, is_cpu_time(self._profile)
        part = narrowed(self._profile, threads)
        return summarise(on_cpu(part)), is_cpu_time(part)

    def findings(self, threads: tuple[int, ...]) -> dict[str, Any]:
        """Returns the header, the tabs and the listings for some threads."""
        summary, is_cpu = self._summary_of(threads)
        latencies = LatencyTables(summary.profile)
        tabs = self.modules.tabs(set(threads), summary)
        tabs[_WAITS_TAB] = wait_tables(summary)
        tabs[_LATENCY_TAB] = latencies.tables()
        return {
            "threads": threads,
            "facts": facts_of(summary, is_cpu),
            "columns": [metric.name for metric in column_metrics(summary)],
            "tabs": tab_entries(tabs, self._numbers),
            "advice": self.modules.advice_entries(set(threads), self._numbers),
            "cautions": _cautions(summary, self._numbers),
            "latencies": latencies.detail_entries(self._numbers),
            "listings": listing_entries(summary, self._sources, self._numbers),
        }


def _opening(report: _Report, layout: Layout, numbers: Numbers) -> dict[str, Any]:
    """Says how the page opens, where the script's own defaults will not do."""
    profile = report.summary.profile
    opening: dict[str, Any] = {"inlined": has_inlined_frames(profile)}
    if layout.sort != "self":
        opening["sort"] = layout.sort
    lead = report.modules.lead()
    if layout.has_waiting:
        opening["measure"] = WALL
    elif layout.metric and layout.metric != CPU:
        opening["measure"] = layout.metric.name
    elif deadlocks(profile):
        opening["tab"] = _WAITS_TAB
    elif lead and layout.sort == "self":
        opening["tab"], opening["frame"] = lead[0], numbers[lead[1]]
    elif report.is_mostly_blocked and not layout.metric and layout.sort == "self":
        opening["tab"], opening["measure"] = _WAITS_TAB, BLOCKED.name
    return opening


def _warnings_about(summary: Summary, layout: Layout) -> list[str]:
    warnings = summary.profile.warnings + warnings_about_times(summary.profile, summary.rows)
    if layout.metric and layout.metric != CPU:
        warnings += warnings_about_metric(summary.profile, layout.metric)
    return warnings


def html_view(profile: Profile, layout: Layout) -> str:
    """Returns the page. It holds every metric, and opens with the layout's."""
    plain, inlined = without_and_with_inlined(profile)
    with_all_frames = inlined or plain
    numbers = frame_numbers(with_all_frames)
    sources = Sources(layout.has_source)
    report = _Report(profile, numbers, sources)

    scopes = []
    findings: list[dict[str, Any]] = []
    positions: dict[tuple[int, ...], int] = {}  # in `findings`, which scopes may share
    for scope in scopes_of(profile):
        if scope.threads not in positions:
            positions[scope.threads] = len(findings)
            findings.append(report.findings(scope.threads))
        scopes.append({"group": scope.group, "name": scope.name, "index": positions[scope.threads]})
    excerpted = costly_frames(report.summary) if layout.has_source else []

    data = {
        "title": title_of(profile),
        "warnings": _warnings_about(report.summary, layout),
        "frames": frame_columns(with_all_frames),
        "legend": legend(),
        "measures": measures_of(profile),
        "opening": _opening(report, layout, numbers),
        "scopes": scopes,
        "findings": findings,
        "threads": [thread_columns(thread, numbers) for thread in plain.threads],
        "hasSource": layout.has_source,
        "excerpts": excerpt_entries(excerpted, sources, numbers),
        "files": sources.files,
    }
    if report.is_mostly_blocked:
        data["notice"] = {"text": MOSTLY_BLOCKED, "tab": _WAITS_TAB}
    if inlined is None:
        return page_with(data)
    return page_with(data, [thread_columns(thread, numbers) for thread in inlined.threads])

"""A pipeline's record as tables for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from instrument.base.formatting import amount, byte_size, count, plural, share
from instrument.modules.api import Section
from instrument.profile.totals import Row

Record = Mapping[str, Any]


def _value(value: Any) -> str:
    return "x".join(map(str, value)) or "[]" if isinstance(value, list) else str(value)


def _runs(pipeline: Record) -> Section:
    title = f"{pipeline['signature']}: {plural(pipeline['runs'], 'run')}"
    if unfinished := pipeline["runs"] - pipeline["finished"]:
        title += f", {unfinished:,} of them not finished"
    if pipeline["peak_bytes"]:
        title += f", peak heap {byte_size(pipeline['peak_bytes'])}"
    if "overhead" in pipeline:
        hooks = pipeline["overhead"] + sum(site["overhead"] for site in pipeline["sites"])
        title += f", on the DSP, and {amount(hooks, pipeline['unit'])} in hooks"
    rows = [
        (count(row["runs"]), ", ".join(f"{k}={_value(v)}" for k, v in row["values"].items()))
        for row in pipeline["arguments"]
    ]
    if (others := pipeline["runs"] - sum(row["runs"] for row in pipeline["arguments"])) > 0:
        rows.append((count(others), "others"))
    return Section(title, ("runs", "called with"), rows)


def _funcs(pipeline: Record, frames: Mapping[str, Row]) -> Section:
    sites = (site for site in pipeline["sites"] if site["kind"] == "func")
    rows = {site["name"]: frames.get(site["frame"]) for site in sites}
    whole, unit = sum(func["time"] for func in pipeline["funcs"]), pipeline["unit"]
    table, owners = [], []
    for func in sorted(pipeline["funcs"], key=lambda f: (f["inlined"], -f["time"], f["name"])):
        name, recompute = func["name"], func["recompute"]
        first = rows.get(name)
        if not first and not func["computed"]:
            continue
        owners.append([first.frame.id] if first else [])
        time = (amount(func["time"], unit), share(func["time"], whole)) if first else "--"
        table.append(
            (
                *(*time, count(first.calls if first else None), count(func["computed"])),
                "-" if recompute is None else f"{recompute:,.2f}x",
                *(count(func["allocations"]), byte_size(func["peak_bytes"])),
                first.frame.timing if first else "inlined" if func["inlined"] else "-",
                name,
            )
        )
    heading = ("own", "%", "entries", "points", "recompute", "allocs", "peak", "timing", "Func")
    return Section("", heading, table, text_columns=2, row_frames=owners)


def _loops(pipeline: Record, frames: Mapping[str, Row]) -> Iterator[Section]:
    sites = [site for site in pipeline["sites"] if site["frame"] in frames]
    table, threads = [], []
    sites = [site for site in sites if site["kind"] in ("loop", "stage")]
    for site in sites:
        row = frames[site["frame"]]
        times = (amount(time, row.frame.unit) for time in (row.total, row.self_time))
        repeats = count(site.get("iterations", site.get("points")))
        table.append((*times, count(site["entries"]), repeats, row.frame.timing, site["name"]))
        threads += [
            (amount(t["time"], row.frame.unit), count(t["iterations"]), str(t["tid"]), site["name"])
            for t in site.get("threads", ())
        ]
    heading = ("total", "self", "entries", "iterations", "timing", "loop or update")
    owners = [[site["frame"]] for site in sites]
    yield Section("", heading, table, text_columns=2, is_brief=False, row_frames=owners)
    owners = [[site["frame"]] for site in sites for _ in site.get("threads", ())]
    heading_of_threads = ("busy", "iterations", "thread", "parallel loop")
    yield Section("", heading_of_threads, threads, is_brief=False, row_frames=owners)


def pipeline_sections(pipelines: Sequence[Record], frames: Mapping[str, Row]) -> Iterator[Section]:
    for pipeline in pipelines:
        about = {site["frame"] for site in pipeline["sites"]}
        about |= {
            key
            for key, row in frames.items()
            if row.frame.kind == "pipeline" and row.frame.name == pipeline["pipeline"]
        }
        yield replace(_runs(pipeline), about=about)
        yield _funcs(pipeline, frames)
        yield from _loops(pipeline, frames)
        nest = [(line,) for line in pipeline["loop_nest"]]
        yield Section(
            "", (f"loop nest, for {pipeline['target']}",), nest, is_brief=False, about=about
        )

"""The whole profile as JSON, which `report` reads back. docs/reports.md lists the keys."""

import json
from typing import Any

from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.profile.totals import Row, flat_rows, node_totals
from instrument.readers.stored_json import SCHEMA, SCHEMA_VERSION
from instrument.views.text import Layout


def row_fields(row: Row) -> dict[str, Any]:
    frame = row.frame
    return {
        "id": frame.id,
        "name": frame.name,
        "kind": frame.kind,
        "module": frame.module,
        "file": frame.file,
        "line": frame.line,
        "calls": row.calls,
        "self": row.self_time,
        "total": row.total,
        "unit": frame.unit,
        "clock": frame.clock,
        "timing": frame.timing,
        "samples": row.samples,
    }


def _if_set(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _frame(row: Row) -> dict[str, Any]:
    frame = row.frame
    more = {"linkage_name": frame.linkage_name, "path": frame.path, "targets": frame.targets}
    rare = _if_set(within=dict(frame.within), parallel=frame.is_parallel, inlined=frame.inlined)
    return row_fields(row) | more | rare


def _tree(profile: Profile, root: Node) -> list[dict[str, Any]]:
    """A flat list with parents first, so that no depth is too much for a JSON parser."""
    totals = node_totals(profile, root)
    index = {node: number for number, node in enumerate(totals)}
    return [
        {
            "frame": node.frame,
            "parent": index.get(parent),
            "calls": node.calls,
            "self": node.self_time,
            "total": totals[node],
            "samples": node.samples,
            **({"links": node.links} if node.links else {}),
        }
        for parent, node in root.descendants()
    ]


def _lines(value: Any) -> str:
    """One element to a line: readable by grep, and far quicker than indenting everything."""
    if isinstance(value, list) and value:
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
    return json.dumps(value)


def json_view(profile: Profile, layout: Layout) -> str:
    root = merged_tree(profile)
    document = {
        "schema": SCHEMA,
        "schema_version": SCHEMA_VERSION,
        "complete": profile.complete,
        "warnings": profile.warnings,
        "labels": profile.labels,
        "frames": [_frame(row) for row in flat_rows(profile, root)],
        "tree": _tree(profile, root),
        "threads": [
            {
                "name": thread.name,
                "program": thread.program,
                "pid": thread.pid,
                "tid": thread.tid,
                "members": thread.members,
                "label": thread.job.label,
                **_if_set(test=thread.job.test, repeats=sorted(thread.repeats)),
                **_if_set(
                    run=thread.run, link=thread.link, earlier_processes=thread.earlier_processes
                ),
                "calls": thread.calls,
                "tree": _tree(profile, thread.root),
            }
            for thread in profile.threads
        ],
        "details": profile.details,
    }
    return (
        "{\n"
        + ",\n".join(f' "{key}": {_lines(value)}' for key, value in document.items())
        + "\n}\n"
    )

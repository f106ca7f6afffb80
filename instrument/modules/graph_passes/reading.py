"""A script's records: see runtime_modules/graph_passes/recorder.py."""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from instrument.modules.api import Records
from instrument.modules.graph_passes.summary import FIGURES
from instrument.profile.model import Frame, Node, Thread


@cache
def _frame(kind: str, name: str, module: str, path: str, line: int) -> Frame:
    """Its file is named from the top of its package, which is the same in every environment."""
    depth = module.count(".") + 1 + path.endswith("__init__.py")
    file = os.sep.join(path.split(os.sep)[-depth:])
    return Frame(name, kind, module, file or None, line or None, path=path or None)


def _operator_rows(note: Mapping[str, Any]) -> list[dict[str, Any]]:
    keys = ("operator", "delegated", "decided_by", "patterns", "nodes")
    named = {"kind": "operator", "partitioner": note["partitioner"]}
    return [named | dict(zip(keys, row, strict=True)) for row in note["operators"]]


class ScriptRecords(Records):
    def __init__(self, records: Sequence[bytes]) -> None:
        super().__init__()
        self._paths: dict[tuple[Frame, ...], Counter[str]] = {}
        try:
            for content in map(json.loads, records):
                self._add(content)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from None
        self._details += (
            {"kind": "pass", "name": path[-1].name, "frame": path[-1].id}
            | {key: figures[key] for key in FIGURES}
            for path, figures in self._paths.items()
            if path[-1].kind == "pass"
        )

    def _add(self, content: Mapping[str, Any]) -> None:
        for keys, figures in (entry for entry in content["paths"] if entry[0]):
            path = tuple(_frame(*key) for key in keys)
            self._paths.setdefault(path, Counter()).update({k: int(n) for k, n in figures.items()})
        for note in content["notes"]:
            if "refusal" in note:
                self._details.append({"kind": "refusal", "text": note["refusal"]})
                self.warn(f"the script was stopped: {note['refusal']}")
            else:
                self._details += _operator_rows(note)

    def frames(self) -> dict[str, Frame]:
        return {frame.id: frame for path in self._paths for frame in path}

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        for path, figures in self._paths.items():
            node = thread.root
            for frame in path:
                node = node.child(frame.id)
            node.add(Node(calls=figures["calls"], self_time=figures["nanoseconds"] / 1e9))
            thread.calls[node.frame] = thread.calls.get(node.frame, 0) + figures["calls"]

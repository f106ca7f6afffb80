"""Reads an ETRecord's maps and graphs, which are JSON. Its pickles are never opened."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from instrument.base.errors import InstrumentError
from instrument.modules.etdump.events import (
    DELEGATE_CALL,
    KERNEL_PREFIX,
    OPERATOR_CALL,
    Event,
    Method,
)

_LARGEST_MEMBER = 1 << 30
_GRAPH = "edge_dialect_exported_program"
_PLACE = re.compile(r'File "([^"]+)", line (\d+)')
_LIBRARY = re.compile(r"(^|/)(torch|executorch|torchao)/|^<")


class Origin(NamedTuple):
    """A node of the exported graph."""

    operator: str
    module: str
    file: str | None
    line: int | None


def _origin(node: dict[str, Any]) -> Origin:
    facts = node["metadata"]
    places = _PLACE.findall(facts.get("stack_trace", ""))
    own = [place for place in places if not _LIBRARY.search(place[0])] or places
    _, _, module = facts.get("nn_module_stack", "").rpartition(";")[2].partition(",")
    path, _, kind = module.partition(",")
    return Origin(
        re.sub(r"^(executorch\.exir\.dialects\.\w+|torch)\.ops\.", "", node["target"]),
        f"{path} ({kind.rpartition('.')[2]})".lstrip() if kind else "",
        *((own[-1][0], int(own[-1][1])) if own else (None, None)),
    )


def _nodes(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """With those in the branches of control flow."""
    for node in graph["nodes"]:
        yield node
        for argument in node["inputs"]:
            if inner := argument["arg"].get("as_graph"):
                yield from _nodes(inner["graph"])


def _base_name(operator: str) -> str:
    """`relu`, of `aten.relu.default` or of `relu.out`."""
    return operator.split(".")[-2:][0].strip("_").removesuffix("_copy")


@dataclass
class RecordedMethod:
    name: str
    path: Path
    handles: dict[str, Any]  # by instruction
    delegates: dict[str, Any]  # likewise
    origins: dict[int, list[Origin]]  # by handle
    has_branches: bool  # whose instructions `handles` leaves out

    def backend_at(self, instruction: int) -> str:
        return str(self.delegates.get(str(instruction), {}).get("name", ""))

    def origins_of(self, event: Event) -> list[Origin]:
        """As the Inspector finds them."""
        instruction = str(event.place[1])
        handles = self.handles.get(instruction) if event.place[0] >= 0 else None
        if handles is not None and event.is_delegated and instruction in self.delegates:
            inner = self.delegates[instruction].get("delegate_map") or {}
            within = [inner[key] for key in inner if key in event.name]
            handles = inner.get(event.name, within[-1] if within else None)
        listed: list[Any] = handles if isinstance(handles, list) else [handles]
        return [origin for handle in listed for origin in self.origins.get(handle, ())]

    def fits(self, method: Method) -> bool:
        for event in (e for e in method.events if e.name in (OPERATOR_CALL, DELEGATE_CALL)):
            instruction = str(event.place[1])
            is_delegate = instruction in self.delegates
            if instruction not in self.handles:
                if not self.has_branches:
                    return False
            elif is_delegate != (event.name == DELEGATE_CALL):
                return False
        # Lowering adds and replaces some operators, but leaves most.
        kernels = [event for event in method.events if event.name.startswith(KERNEL_PREFIX)]
        known = [(event, self.origins_of(event)) for event in kernels]
        alike = [
            _base_name(event.name.removeprefix(KERNEL_PREFIX))
            in (_base_name(o.operator) for o in found)
            for event, found in known
            if found
        ]
        return 2 * sum(alike) >= len(alike)


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as stream:
        text = stream.read(_LARGEST_MEMBER)
    return json.loads(text)


def _recorded_methods(archive: zipfile.ZipFile, path: Path) -> Iterator[RecordedMethod]:
    names = archive.namelist()
    delegates = _member(archive, "delegate_map") if "delegate_map" in names else {}
    for name, handles in _member(archive, "debug_handle_map").items():
        origins: dict[int, list[Origin]] = {}
        member = next((m for m in (f"{_GRAPH}/{name}", _GRAPH) if m in names), None)
        graph = _member(archive, member)["graph_module"]["graph"] if member else {"nodes": []}
        nodes = [*_nodes(graph)]
        for node in nodes:
            if "debug_handle" in node["metadata"] and not node["target"].endswith("getitem"):
                origins.setdefault(int(node["metadata"]["debug_handle"]), []).append(_origin(node))
        by_place = {key: dict(value) for key, value in (delegates.get(name) or {}).items()}
        has_branches = len(nodes) > len(graph["nodes"])
        yield RecordedMethod(name, path, dict(handles), by_place, origins, has_branches)


@dataclass(frozen=True)
class Record:
    """Of one file, or of several."""

    methods: list[RecordedMethod]
    paths: list[Path]

    def __add__(self, other: "Record") -> "Record":
        added = [method for method in other.methods if method.path not in self.paths]
        return Record(self.methods + added, [*dict.fromkeys(self.paths + other.paths)])

    def candidates(self, method: Method) -> Sequence[RecordedMethod]:
        """The likeliest first. One with branches asks less of the events than one without."""
        named = (m for m in self.methods if m.name == method.name or not method.is_named)
        fitting = [recorded for recorded in named if recorded.fits(method)]
        words = "|".join(re.escape(m.name) for m in sorted(fitting, key=lambda m: -len(m.name)))
        hinted = re.findall(rf"(?<![^\W_])(?:{words})(?![^\W_])", method.hint)[-1:]
        fitting = [recorded for recorded in fitting if recorded.name in hinted] or fitting
        fitting = [recorded for recorded in fitting if not recorded.has_branches] or fitting
        return sorted(fitting, key=lambda recorded: recorded.name != "forward")


def read_etrecord(name: str) -> Record:
    path = Path(name)
    again = "write it again with generate_etrecord"
    with path.open("rb") as stream:
        if stream.read(2) != b"PK":
            raise InstrumentError(f"{path} is not an ETRecord", "name what generate_etrecord wrote")
        try:
            with zipfile.ZipFile(stream) as archive:
                if not any(name.startswith("ETRECORD_V") for name in archive.namelist()):
                    raise InstrumentError(f"{path} is a zip file, but not an ETRecord", again)
                return Record([*_recorded_methods(archive, path)], [path])
        except (zipfile.BadZipFile, EOFError, zlib.error, OSError, NotImplementedError):
            raise InstrumentError(f"{path} is truncated or damaged", again) from None
        except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
            cause = f"{type(error).__name__}: {error}"
            raise InstrumentError(
                f"{path} lacks a readable graph or map ({cause})", again
            ) from None

"""For the tests that need ExecuTorch, which has an environment of its own."""

import json
import sys
from pathlib import Path

import flatbuffers

from tests.support.tools import ON, PROJECTS, ROOT, once, run

SOURCE = PROJECTS / "executorch"
DATA = ROOT / "tests" / "data"
PYTHON = Path(sys.prefix, "executorch", "bin", "python")
PACKAGE = Path(
    sys.prefix,
    "executorch/lib",
    "python{}.{}".format(*sys.version_info),
    "site-packages/executorch",
)
FIGURES = ("min", "p50", "p90", "max", "mean")
WITH_EXECUTORCH = (f"-DCMAKE_PREFIX_PATH={PACKAGE}", "-DCMAKE_CXX_FLAGS=-O1")


def export_models(shared):
    """Returns the folder with the programs and ETRecords of export.py, which runs only once."""
    return once(shared / "models", lambda folder: run(PYTHON, SOURCE / "export.py", folder))


def build_runner(built):
    """Returns the profiled build of runners/runner.cpp."""
    return built("executorch", SOURCE / "runners", *WITH_EXECUTORCH, ON) / "runner"


def inspect(*pairs):
    """The Inspector's rows for each (dump, ETRecord or "")."""
    output = run(PYTHON, SOURCE / "inspect_dumps.py", *(p for pair in pairs for p in pair)).stdout
    return json.loads(output.splitlines()[-1])


def events(report):
    return report.data["details"]["etdump"]


def calls_of(report, kind):
    return sorted((f["name"], f["calls"]) for f in report.frames if f["kind"] == kind)


def make_dump(runs, has_size=True):
    """An event is (name, instruction, start, end). A delegate's name is a number, or a tuple of a
    name or number and metadata."""
    builder = flatbuffers.Builder()

    def table(size, offsets, numbers=()):
        builder.StartObject(size)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value, default in numbers:
            add = builder.PrependUint64Slot if slot >= 6 else builder.PrependInt32Slot
            add(slot, value, default)
        return builder.EndObject()

    def vector(items):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    def event(name, instruction, start, end):
        numbers = [(1, -(instruction < 0), 0), (2, max(instruction, 0), -1), (6, start, 0)]
        numbers.append((7, end, 0))
        if isinstance(name, str):
            offsets = {0: builder.CreateString(name)}
        else:
            offsets = {5: builder.CreateByteVector(name[1])}
            if isinstance(name[0], str):
                offsets[4] = builder.CreateString(name[0])
            else:
                numbers.append((3, name[0], -1))
        return table(3, {0: table(8, offsets, numbers)})

    tables = [
        table(4, {3: vector([event(*row) for row in rows]), 0: builder.CreateString("Execute")})
        for rows in runs
    ]
    finish = builder.FinishSizePrefixed if has_size else builder.Finish
    finish(table(2, {1: vector(tables)}), b"ED00")
    return bytes(builder.Output())

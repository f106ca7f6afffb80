"""The files in which the helper records whether it profiled each pipeline, and if not, why.

They let `instrument explain`, `report` and `run` tell the user later what happened in a generator.
Each is named after its pipeline. It is empty if the pipeline is profiled, and otherwise holds a
Problem as JSON.
"""

import json
from pathlib import Path

from instrument.base.errors import MALFORMED_DATA, Code, Problem
from instrument.base.folders import GENERATED

# The folder of a build tree that has the helper, and these files below it.
BUILD_FOLDER = GENERATED / "halide"
ALL_PIPELINES = "*"  # in place of a pipeline's name, when the pass itself cannot be built or loaded
_SUBFOLDER = "pipelines"


def write_status(folder: Path, pipeline: str, problem: Problem | None) -> None:
    """Records why a pipeline is not profiled, or with None that it is."""
    text = ""
    if problem:
        text = json.dumps({"code": problem.code.name, "cause": problem.cause, "fix": problem.fix})
    name_without_namespace = pipeline.rpartition("::")[2]
    file = folder / _SUBFOLDER / name_without_namespace.replace("/", "_")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _parse_status(text: str) -> Problem | None:
    if not text:
        return None
    try:
        fields = json.loads(text)
        return Problem(Code[fields["code"]], fields["cause"], fields["fix"])
    except MALFORMED_DATA:  # a tree that an earlier release built has the reason as plain text
        return Problem(Code.NOT_PROFILED, text)


def read_statuses(folder: Path) -> dict[str, Problem | None]:
    """Returns each pipeline that the pass met, with the reason if it is not profiled."""
    files = sorted((folder / _SUBFOLDER).glob("*"))
    return {file.name: _parse_status(file.read_text()) for file in files}


def not_profiled(pipeline: str, reason: Problem) -> Problem:
    """Returns the problem that tells the user why a pipeline is not profiled."""
    cause = f"the Halide pipeline '{pipeline}' is not profiled, because {reason.cause}"
    return Problem(Code.NOT_PROFILED, cause, reason.fix)

"""A matrix, as each CI system and CMake read it. Users' values stay text in all of them."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from instrument.base.errors import InstrumentError
from instrument.base.folders import short_hash
from instrument.base.templates import render
from instrument.generate.entry import entry_folder
from instrument.integrations.matrix import Matrix, MatrixJob

_TEMPLATES = Path(__file__).parent / "templates"
_GITHUB_JOBS = 256
_VENDOR = "cmake-instrument"
_PREFIX = "profile-"


def _yaml(text: str) -> str:
    """A quoted scalar."""
    plain = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in plain) + '"'


def _workflow_yaml(text: str) -> str:
    """GitHub evaluates ${{ }} inside any string of a workflow."""
    return _yaml(text.replace("${{", "${{ '${{' }}"))


def _within_githubs_limit(matrix: Matrix) -> list[MatrixJob]:
    if len(matrix.jobs) > _GITHUB_JOBS:
        raise InstrumentError(
            f"the matrix has {len(matrix.jobs)} jobs, and GitHub takes {_GITHUB_JOBS}",
            "exclude some",
        )
    return matrix.jobs


def github(matrix: Matrix) -> str:
    """One line, for fromJSON()."""
    jobs = [
        {
            "label": job.label,
            **{
                axis: job.choices[axis] for axis in ("compiler", "toolchain") if axis in job.choices
            },
            "variables": job.variables,
            "cmake_args": job.cmake_args,
        }
        for job in _within_githubs_limit(matrix)
    ]
    return json.dumps({"include": jobs}) + "\n"


def workflow(matrix: Matrix) -> str:
    _within_githubs_limit(matrix)
    return render(_TEMPLATES / "workflow.yml.j2", matrix=matrix, text=_workflow_yaml).decode()


def gitlab(matrix: Matrix) -> str:
    """Plain jobs: parallel:matrix has a limit, and GitLab expands $ in its values."""
    return render(
        _TEMPLATES / "gitlab.yml.j2", matrix=matrix, text=_yaml, quote=shlex.quote
    ).decode()


def _checksum(document: dict[str, Any]) -> str:
    return short_hash(
        json.dumps({k: v for k, v in document.items() if k != "vendor"}, sort_keys=True)
    )


def presets(matrix: Matrix) -> str:
    """They name this installation, so they belong in CMakeUserPresets.json."""
    switch = {
        "CMAKE_PROJECT_INCLUDE_BEFORE": str(entry_folder() / "instrument.cmake"),
        "INSTRUMENT_ENABLE": "ON",
    }
    document: dict[str, Any] = {"version": 3}
    document |= {f"{kind}Presets": [] for kind in ("configure", "build", "test")}
    for job in matrix.jobs:
        name = _PREFIX + job.label
        variables = {
            k: v.replace("$", "${dollar}") for k, v in (switch | {**job.variables}).items()
        }
        document["configurePresets"].append(
            {"name": name, "binaryDir": f"${{sourceDir}}/build/{name}", "cacheVariables": variables}
        )
        follower = {"name": name, "configurePreset": name}
        document["buildPresets"].append(follower)
        labelled = {"INSTRUMENT_LABEL": job.label, "INSTRUMENT_MODE": "on"}
        document["testPresets"].append({**follower, "environment": labelled})
    document["vendor"] = {_VENDOR: {"checksum": _checksum(document)}}
    return json.dumps(document, indent=2) + "\n"


def is_our_presets_file(path: Path) -> bool:
    """Whether `presets` wrote it, and nobody has changed it since."""
    try:
        document = json.loads(path.read_bytes())
        return bool(document["vendor"] == {_VENDOR: {"checksum": _checksum(document)}})
    except (ValueError, KeyError, TypeError):
        return False


FORMATS: dict[str, Callable[[Matrix], str]] = {
    "github": github,
    "workflow": workflow,
    "gitlab": gitlab,
    "presets": presets,
}

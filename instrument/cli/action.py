"""The steps of action.yml. Its inputs come through the environment, never through a shell."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from instrument.base.errors import InstrumentError
from instrument.base.settings import boolean, whole_number
from instrument.cli.commands import dispatch
from instrument.cli.options import say, warn
from instrument.integrations.github import LONGEST_SUMMARY, cut_to, keep_comment

_INSTRUMENT = (sys.executable, "-I", "-m", "instrument")


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def _input_words(name: str) -> list[str]:
    try:
        return shlex.split(_input(name))
    except ValueError as error:
        key = name.lower().replace("_", "-")
        raise InstrumentError(f"the input {key} is badly quoted ({error})", "correct it") from None


def _call(what: str, *command: str | Path, folder: Path | None = None) -> None:
    status = subprocess.run(command, cwd=folder).returncode
    if status:
        raise InstrumentError(f"{what} failed with the status {status}", "see its output above")


def _record(side: str, top: Path, work: Path, results: Path) -> None:
    """Builds, runs and reports on one side, base or head, whose checkout is `top`."""
    build, runs = work / f"{side}-build", work / f"{side}-runs"
    configure = [f"-S{top / _input('SOURCE')}", f"-B{build}", "-DINSTRUMENT_ENABLE=ON"]
    _call(f"configuring {side}", *_INSTRUMENT, "cmake", *configure, *_input_words("CMAKE_ARGS"))
    jobs = str(len(os.sched_getaffinity(0)))
    _call(f"building {side}", *_INSTRUMENT, "cmake", "--build", build, "--parallel", jobs)
    for _ in range(max(whole_number(_input("REPEATS")), 1)):
        command = ("run", "-o", str(runs), "--", "sh", "-c", _input("COMMAND"))
        _call(f"running {side}", *_INSTRUMENT, *command, folder=build)
    name = re.sub(r"[^\w.+-]", "_", _input("LABEL")) or "profile"
    options = (f"--set-label={_input('LABEL')}", f"--output={results / side / name}.json")
    _call(f"reporting on {side}", *_INSTRUMENT, "report", runs, *options)


def _check_out_base(folder: Path) -> None:
    commit = _input("BASE_REF")
    # GitHub gives a commit of all zeros for the first push of a branch.
    if not commit.strip("0") or commit.startswith("-"):
        raise InstrumentError("this event has no base commit", "set the input base-ref, or base")
    probe = ["git", "cat-file", "-e", f"{commit}^{{commit}}"]
    if subprocess.run(probe, stderr=subprocess.DEVNULL).returncode:
        _call("fetching base", "git", "fetch", "--quiet", "--depth=1", "origin", commit)
        commit = "FETCH_HEAD"
    _call("checking out base", "git", "worktree", "add", "--quiet", "--detach", folder, commit)
    update = ("git", "submodule", "update", "--quiet", "--init", "--recursive")
    _call("checking out base's submodules", *update, folder=folder)


@click.group()
def steps() -> None:
    """The steps of the GitHub Action."""


@steps.command()
def profile() -> None:
    """Profile the head and the base, unless the inputs name stored profiles for them."""
    work = Path(tempfile.mkdtemp(prefix="instrument-", dir=os.environ["RUNNER_TEMP"]))
    results = work / "results"
    results.mkdir()
    with open(os.environ["GITHUB_OUTPUT"], "a") as outputs:
        outputs.write(f"folder={results}\n")
    if not _input("HEAD"):
        _record("head", Path.cwd(), work, results)
    if not _input("BASE"):
        _check_out_base(work / "base")
        _record("base", work / "base", work, results)


@steps.command()
def compare() -> int:
    """Compare the two sides, and write the step's summary and the pull request's comment."""
    results = Path(_input("FOLDER"))
    sides = [Path(_input(side.upper()) or results / side).absolute() for side in ("base", "head")]
    options = [f"--fail-on={text}" for text in _input("FAIL_ON").split()]
    options += [f"--accept={line}" for line in _input("ACCEPT").splitlines()]
    outputs = [f"--output={results / f'diff.{ending}'}" for ending in ("md", "xml", "html")]
    command = [
        *_INSTRUMENT,
        "diff",
        *map(str, sides),
        *options,
        *_input_words("DIFF_ARGS"),
        *outputs,
    ]
    status = subprocess.run(command).returncode
    # A comment that an earlier push left must not go on saying that all is well.
    text = "### Profile: the comparison failed\n\nSee the job's log.\n"
    if (results / "diff.md").exists():
        text = (results / "diff.md").read_text("utf-8")
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8") as summary:
        summary.write(cut_to(LONGEST_SUMMARY, text))
    try:
        if boolean(_input("COMMENT")):
            say(keep_comment(_input("LABEL"), text, _input("TOKEN")))
    except InstrumentError as error:
        warn(str(error))
    return status


if __name__ == "__main__":
    dispatch(steps, "action")

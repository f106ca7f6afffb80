import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import plural, printable
from instrument.cli.options import say
from instrument.formats.iprof import SUFFIX
from instrument.modules.graph_passes.planning import hook_environment
from instrument.modules.graph_passes.search import smallest_failing
from instrument.readers.load import load

CHECK_FAILED = 1
_SHOWN_LINES = 15


class _Trials:
    """Runs the command with block lists, which leave the script's own choices in force."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._folder = command, folder
        self._count = 0
        self.rows: list[dict[str, Any]] = []  # of the latest

    def fails(self, what: str, blocked: Sequence[str]) -> bool:
        self._count += 1
        folder = self._folder / str(self._count)
        folder.mkdir()
        patterns = [os.environ.get("INSTRUMENT_BLOCK", ""), *(f"delegate:{g}" for g in blocked)]
        more = {"INSTRUMENT_OUTPUT": str(folder), "INSTRUMENT_MODE": "on"}
        more |= {"INSTRUMENT_BLOCK": ";".join(patterns), **hook_environment(os.environ)}
        try:
            with (self._folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    self._command,
                    env=os.environ | more,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
        except OSError as error:
            raise InstrumentError(
                f"cannot run '{self._command[0]}' ({error.strerror})", "check its path"
            ) from None
        click.echo(printable(f"instrument: run {self._count}, {what}: "), nl=False, err=True)
        status = process.wait()
        click.echo("fails" if status else "passes", err=True)
        files = sorted(folder.rglob(f"*{SUFFIX}"))
        self.rows = load([folder]).details.get("graph_passes", []) if files else []
        for row in (row for row in self.rows if row["kind"] == "refusal"):
            raise InstrumentError(row["text"])
        return status != 0

    def fails_with_only(self, names: Sequence[str]) -> bool:
        what = f"delegating {', '.join(names) or 'nothing'}"
        return self.fails(what, ["*", *(f"!{name}" for name in names)])

    def delegated(self) -> list[str]:
        """Quantisation goes with the operators that it serves."""
        names = (row["operator"] for row in self.rows if row.get("delegated"))
        return sorted({name.split(".")[-2:][0] for name in names if "quantized_dec" not in name})

    def show_output(self) -> None:
        lines = (self._folder / "log").read_text(errors="replace").splitlines()[-_SHOWN_LINES:]
        for line in lines or ["(it printed nothing)"]:
            click.echo(printable(f"  {line}"), err=True)


def _find_culprits(trials: _Trials, suspects: list[str]) -> None:
    """Until the command passes, since there may be several faults."""
    blocked: list[str] = []
    while suspects:
        culprits = smallest_failing(suspects, trials.fails_with_only)
        together = " together" * (len(culprits) > 1)
        click.echo(printable(f"It fails when it delegates {' and '.join(culprits)}{together}."))
        blocked += culprits
        suspects = [name for name in suspects if name not in culprits]
        if not trials.fails(f"blocking {', '.join(blocked)}", blocked):
            options = shlex.join(
                word for name in blocked for word in ("--block", f"delegate:{name}")
            )
            click.echo(printable(f"It passes with: {options}"))
            return
    raise InstrumentError(
        "the command fails even with every suspect blocked, though it passed before",
        "make its result repeatable, as with torch.manual_seed",
    )


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("arguments", nargs=-1, required=True, type=click.UNPROCESSED, metavar="-- COMMAND")
def command(arguments: tuple[str, ...]) -> int:
    """Find the operators whose delegation makes a command fail.

    COMMAND exports a model with ExecuTorch, and fails if its output is wrong.
    """
    if "delegate:" in os.environ.get("INSTRUMENT_ALLOW", "").lower():
        raise InstrumentError(
            "an allow list would win over bisect's blocks", "unset INSTRUMENT_ALLOW"
        )
    with tempfile.TemporaryDirectory(prefix="instrument-") as folder:
        trials = _Trials(arguments, Path(folder))
        if not trials.fails("as it is", []):
            say("the command never fails; make it exit with an error when its output is wrong")
            return CHECK_FAILED
        suspects = trials.delegated()
        if not suspects or trials.fails_with_only([]):
            trials.show_output()
            say("the command fails with nothing delegated, so no delegate is at fault; see above")
            return CHECK_FAILED
        say(f"{plural(len(suspects), 'suspect')}: {', '.join(suspects)}")
        _find_culprits(trials, suspects)
    return 0

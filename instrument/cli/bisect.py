"""`instrument bisect`: finds the operators whose delegation makes an ExecuTorch model wrong."""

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
from instrument.cli.options import CHECK_FAILED, say
from instrument.formats.iprof import SUFFIX
from instrument.modules.graph_passes.planning import hook_environment
from instrument.modules.graph_passes.search import smallest_failing
from instrument.readers.load import load

_SHOWN_LINES = 15


class _Trials:
    """Runs the command with block lists, which leave the script's own choices in force."""

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command = command
        self._folder = folder
        self._count = 0
        self._rows: list[dict[str, Any]] = []  # what the export hooks recorded in the latest run

    def _start(self, output: Path, blocked: Sequence[str]) -> "subprocess.Popen[bytes]":
        patterns = [os.environ.get("INSTRUMENT_BLOCK", "")]
        patterns += [f"delegate:{glob}" for glob in blocked]
        environment = {
            **os.environ,
            **hook_environment(os.environ),
            "INSTRUMENT_OUTPUT": str(output),
            "INSTRUMENT_MODE": "on",
            "INSTRUMENT_BLOCK": ";".join(patterns),
        }
        try:
            with (self._folder / "log").open("wb") as log:
                return subprocess.Popen(
                    self._command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
        except OSError as error:
            cause = f"cannot run '{self._command[0]}' ({error.strerror})"
            raise InstrumentError(cause, "check its path") from None

    def fails(self, what: str, blocked: Sequence[str]) -> bool:
        """Runs the command with the `blocked` operators kept on the CPU. `what` names the trial."""
        self._count += 1
        output = self._folder / str(self._count)
        output.mkdir()
        process = self._start(output, blocked)
        click.echo(printable(f"instrument: run {self._count}, {what}: "), nl=False, err=True)
        has_failed = process.wait() != 0
        click.echo("fails" if has_failed else "passes", err=True)

        self._rows = []
        if any(output.rglob(f"*{SUFFIX}")):
            self._rows = load([output]).details.get("graph_passes", [])
        for row in self._rows:
            if row["kind"] == "refusal":
                raise InstrumentError(row["text"])
        return has_failed

    def fails_with_only(self, names: Sequence[str]) -> bool:
        """Runs the command with every operator but `names` kept on the CPU."""
        exceptions = [f"!{name}" for name in names]
        return self.fails(f"delegating {', '.join(names) or 'nothing'}", ["*", *exceptions])

    def delegated(self) -> list[str]:
        """Returns the short names of the operators that the latest run delegated."""
        names = set()
        for row in self._rows:
            # Quantisation is left out, because it goes with the operators that it serves.
            if row.get("delegated") and "quantized_dec" not in row["operator"]:
                without_namespace = row["operator"].split(".")[-2:]  # as in add.Tensor
                names.add(without_namespace[0])
        return sorted(names)

    def show_output(self) -> None:
        """Prints the end of the latest run's output."""
        lines = (self._folder / "log").read_text(errors="replace").splitlines()[-_SHOWN_LINES:]
        for line in lines or ["(it printed nothing)"]:
            click.echo(printable(f"  {line}"), err=True)


def _find_culprits(trials: _Trials, suspects: list[str]) -> None:
    """Goes on until the command passes, because there may be several faults."""
    blocked: list[str] = []
    while suspects:
        culprits = smallest_failing(suspects, trials.fails_with_only)
        together = " together" if len(culprits) > 1 else ""
        click.echo(printable(f"It fails when it delegates {' and '.join(culprits)}{together}."))
        blocked += culprits
        suspects = [name for name in suspects if name not in culprits]
        if not trials.fails(f"blocking {', '.join(blocked)}", blocked):
            options = [shlex.join(["--block", f"delegate:{name}"]) for name in blocked]
            click.echo(printable(f"It passes with: {' '.join(options)}"))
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

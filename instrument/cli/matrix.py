"""`instrument matrix`: writes a matrix file's jobs for a CI system, or as CMake presets."""

from pathlib import Path

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import plural
from instrument.cli.options import PATH, choice, say
from instrument.cli.output import deliver
from instrument.integrations.ci_files import FORMATS, is_our_presets_file
from instrument.integrations.matrix_file import read_matrix


def _is_named_as_presets(path: Path) -> bool:
    return path.name.lower().endswith("presets.json")


def _refuse_to_overwrite(output: Path, matrix_file: Path, kind: str) -> None:
    """Raises InstrumentError if `output` holds something that the user wrote."""
    if not output.is_file() or not output.stat().st_size:
        return
    if output.samefile(matrix_file):
        raise InstrumentError(f"-o {output} is the matrix file itself", "choose another name")
    if kind == "presets" and is_our_presets_file(output):
        return
    if kind == "presets" or _is_named_as_presets(output):
        raise InstrumentError(
            f"{output} holds your own presets, and is left as it is",
            'write another file, and name it under "include" there',
        )


@click.command()
@click.argument("file", type=PATH, default="instrument-matrix.toml")
@choice("--format", FORMATS, "Default: presets for a presets file, else github.", "-f", "kind")
@click.option("-o", "--output", type=PATH, metavar="FILE", help="Write to FILE.")
def command(file: Path, kind: str | None, output: Path | None) -> None:
    """Expand feature flags, compilers and toolchains into CI jobs or CMake presets.

    FILE is instrument-matrix.toml unless you name another. `github` is a matrix for fromJSON(),
    `workflow` a whole GitHub workflow, and `gitlab` a child pipeline.
    """
    matrix = read_matrix(file)
    if not kind:
        kind = "presets" if output and _is_named_as_presets(output) else "github"
    text = FORMATS[kind](matrix)
    if output:
        _refuse_to_overwrite(output, file, kind)
    deliver(text, output)
    if output:
        say(f"wrote {plural(len(matrix.jobs), 'job')} to {output}")

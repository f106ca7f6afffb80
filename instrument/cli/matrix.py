from pathlib import Path

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import plural
from instrument.cli.options import PATH, choice, say
from instrument.cli.output import deliver
from instrument.integrations.ci_files import FORMATS, is_our_presets_file
from instrument.integrations.matrix import read_matrix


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
    is_presets = bool(output and output.name.lower().endswith("presets.json"))
    kind = kind or ("presets" if is_presets else "github")
    text = FORMATS[kind](matrix)
    if output and output.is_file() and output.stat().st_size:
        if output.samefile(file):
            raise InstrumentError(f"-o {output} is the matrix file itself", "choose another name")
        is_ours = kind == "presets" and is_our_presets_file(output)
        if (is_presets or kind == "presets") and not is_ours:
            raise InstrumentError(
                f"{output} holds your own presets, and is left as it is",
                'write another file, and name it under "include" there',
            )
    deliver(text, output)
    if output:
        say(f"wrote {plural(len(matrix.jobs), 'job')} to {output}")

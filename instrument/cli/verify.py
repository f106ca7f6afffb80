import json
from dataclasses import asdict
from pathlib import Path

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import align, printable
from instrument.cli.options import CHECK_FAILED, PATH, choice, say
from instrument.integrations.packages import elf_files
from instrument.integrations.verification import Finding, examine


def _cells(finding: Finding) -> list[str]:
    state = "instrumented" if finding.is_instrumented else "clean"
    settings = " ".join(f"{name}={value}" for name, value in finding.settings.items() if value)
    cells = (state, finding.machine, ",".join(finding.modules), finding.name, settings)
    return [printable(cell) for cell in cells]


def _failure(path: Path, findings: list[Finding], expected: str | None) -> str | None:
    instrumented = [finding.name for finding in findings if finding.is_instrumented]
    if not findings:
        return f"{path} holds no ELF binary, so nothing was checked; name a built file or package"
    if expected == "clean" and instrumented:
        return (
            f"{path} is not clean: {len(instrumented)} of {len(findings)} binaries are "
            f"instrumented, such as {instrumented[0]}; build it with the switch off"
        )
    if expected == "instrumented" and not instrumented:
        return (
            f"nothing in {path} is instrumented; its configure must load the plugin, and print "
            "`instrument: profiling is ON`"
        )
    return None


@click.command()
@click.argument("paths", nargs=-1, required=True, type=PATH)
@choice(
    "--expect",
    ("clean", "instrumented"),
    "clean: no binary is instrumented. instrumented: in each PATH, one is at least.",
)
@choice("--format", ("table", "json"), "Default: table.", "-f", "view")
def command(paths: tuple[Path, ...], expect: str | None, view: str | None) -> int:
    """Show which binaries carry instrumentation.

    A PATH is a binary, folder, static archive, wheel, APK, conda package, tarball, .deb or .rpm.
    The exit status is 1 if one holds no binary, or is not as expected.
    """
    for path in paths:
        if not path.exists():
            raise InstrumentError(f"{path} does not exist", "name a binary, a folder or a package")
    by_path = {path: [examine(*member) for member in elf_files(path)] for path in paths}
    findings = [finding for found in by_path.values() for finding in found]
    failures = [text for item in by_path.items() if (text := _failure(*item, expect))]
    if view == "json":
        binaries = [{**asdict(each), "instrumented": each.is_instrumented} for each in findings]
        document = {"schema": "instrument.verify", "schema_version": 1, "failures": failures}
        click.echo(json.dumps({**document, "binaries": binaries}, indent=1))
    elif findings:
        rows = [["state", "machine", "modules", "binary", "settings"], *map(_cells, findings)]
        click.echo("\n".join(line.rstrip() for line in align(rows, left=range(5))))
    for failure in failures:
        say(f"{failure}.")
    return CHECK_FAILED if failures else 0

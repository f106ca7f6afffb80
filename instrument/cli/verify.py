"""`instrument verify`: tells instrumented binaries from clean ones, inside packages too."""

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


def _as_table(findings: list[Finding]) -> str:
    heading = ["state", "machine", "modules", "binary", "settings"]
    lines = align([heading, *map(_cells, findings)], left=range(len(heading)))
    return "\n".join(line.rstrip() for line in lines)


def _as_json(findings: list[Finding], failures: list[str]) -> str:
    document = {
        "schema": "instrument.verify",
        "schema_version": 1,
        "failures": failures,
        "binaries": [{**asdict(each), "instrumented": each.is_instrumented} for each in findings],
    }
    return json.dumps(document, indent=1)


def _failure(path: Path, findings: list[Finding], expected: str | None) -> str | None:
    """Returns why one of the user's paths fails the check, or None."""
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
    A Debian .changes file stands for the packages that it lists. The exit status is 1 if a PATH
    holds no binary, or is not as expected.
    """
    for path in paths:
        if not path.exists():
            raise InstrumentError(f"{path} does not exist", "name a binary, a folder or a package")
    findings = []
    failures = []
    for path in paths:
        found = [examine(name, stream) for name, stream in elf_files(path)]
        findings += found
        failure = _failure(path, found, expect)
        if failure:
            failures.append(failure)

    if view == "json":
        click.echo(_as_json(findings, failures))
    elif findings:
        click.echo(_as_table(findings))
    for failure in failures:
        say(f"{failure}.")
    return CHECK_FAILED if failures else 0

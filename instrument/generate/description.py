"""Parses what cmake/describe.cmake wrote."""

import os
import re
from collections.abc import Iterator

from instrument.base.settings import Settings
from instrument.plan.build import LANGUAGES, Build, Compiler, Directory, Target, split_flags

_RECORD, _UNIT = "\x1e", "\x1f"
_COMMAND_LINE_HELP = "No help, variable specified on the command line"
# The plain path at the heart of a conditional source, as in $<$<CONFIG:Debug>:a.c>.
_CONDITIONAL_SOURCE = re.compile(r"(?:^|:)([^:<>$]+\.[\w+]+)>*$")

Fields = dict[str, str]


def _records(text: str) -> Iterator[tuple[str, Fields]]:
    for record in text.split(_RECORD)[1:]:
        kind, *cells = record.split(_UNIT)
        yield kind, dict(zip(cells[::2], cells[1::2], strict=True))


def parse_settings(text: str) -> Settings:
    rows = [fields for kind, fields in _records(text) if kind == "setting"]
    return Settings(
        {row["name"]: row["value"] for row in rows},
        frozenset(row["name"] for row in rows if row["help"].startswith(_COMMAND_LINE_HELP)),
    )


def format_variables(variables: dict[str, str]) -> str:
    """The way back, for cmake/inject.cmake."""
    return "".join(f"{name}{_UNIT}{value}{_RECORD}" for name, value in variables.items())


def _compiler(fields: Fields, language: str) -> Compiler:
    prefix = f"CMAKE_{language}_COMPILER"
    command = [fields[prefix], *split_flags(fields[f"{prefix}_ARG1"])]
    options = {"--sysroot": fields["CMAKE_SYSROOT"]}
    if fields[f"{prefix}_ID"] == "Clang":
        options["--target"] = fields[f"{prefix}_TARGET"]
        options["--gcc-toolchain"] = fields[f"{prefix}_EXTERNAL_TOOLCHAIN"]
    command += [f"{option}={value}" for option, value in options.items() if value]
    return Compiler(
        tuple(command),
        fields[f"{prefix}_ID"],
        fields[f"{prefix}_VERSION"],
        fields.get(f"{language}_MACHINE", "").strip(),
        fields.get(f"{language}_ASSEMBLER", "").strip(),
    )


def _directory(fields: Fields) -> Directory:
    compilers = {
        language: _compiler(fields, language)
        for language in LANGUAGES
        # The path alone may be a cache entry, for a language that this folder never enabled.
        if fields[f"CMAKE_{language}_COMPILER"]
        and (fields[f"CMAKE_{language}_COMPILER_ID"] or fields[f"CMAKE_{language}_COMPILER_LOADED"])
    }
    variables = {name: value for name, value in fields.items() if name.startswith("CMAKE_")}
    return Directory(fields["source_dir"], fields["binary_dir"], compilers, variables)


def _sources(text: str, directory: Directory) -> Iterator[str]:
    for item in filter(None, text.split(";")):
        if "$<" in item or item.endswith(">"):
            match = _CONDITIONAL_SOURCE.search(item)
            if not match or "TARGET_OBJECTS" in item:
                continue
            item = match[1]
        in_source = os.path.join(directory.source_dir, item)
        is_generated = not os.path.exists(in_source)
        yield os.path.normpath(
            os.path.join(directory.binary_dir, item) if is_generated else in_source
        )


def _target(fields: Fields, directory: Directory) -> Target:
    return Target(
        fields.pop("name"),
        fields.pop("type"),
        directory,
        tuple(_sources(fields.pop("SOURCES", ""), directory)),
        tuple(filter(None, fields.pop("uses", "").split(";"))),
        fields,
    )


def parse_build(text: str) -> Build:
    directories: list[Directory] = []
    targets = []
    externals = []
    owns_switch = is_external = False
    notes: dict[str, list[Fields]] = {}
    for kind, fields in _records(text):
        if kind == "directory":
            directories.append(_directory(fields))
        elif kind == "target" and fields["type"] != "UTILITY":
            targets.append(_target(fields, directories[-1]))
        elif kind == "switch":
            owns_switch = fields["help_before"] != fields["help_after"] and not fields["offered"]
            is_external = bool(fields["parent"])
        elif kind == "external":
            externals.append(fields)
        elif kind == "note":
            notes.setdefault(fields.pop("module"), []).append(fields)
    return Build(tuple(directories), tuple(targets), owns_switch, notes, externals, is_external)

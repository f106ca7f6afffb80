"""Parses the description of a build that cmake/describe.cmake writes.

It is a list of records. Each starts with the record separator and its kind, and then has the names
and values of its fields in turn. ASCII's separators are used, because no CMake value has them.
"""

import os
import re
from collections.abc import Iterator

from instrument.base.settings import Settings
from instrument.plan.build import LANGUAGES, Build, Compiler, Directory, Target, split_flags

_RECORD_SEPARATOR = "\x1e"
_UNIT_SEPARATOR = "\x1f"
# The help text that CMake gives a cache entry from -D, which nothing has declared yet.
_COMMAND_LINE_HELP = "No help, variable specified on the command line"
# The plain path inside a conditional source, as in $<$<CONFIG:Debug>:a.c>.
_CONDITIONAL_SOURCE = re.compile(r"(?:^|:)([^:<>$]+\.[\w+]+)>*$")

Fields = dict[str, str]


def _records(text: str) -> Iterator[tuple[str, Fields]]:
    for record in text.split(_RECORD_SEPARATOR)[1:]:
        kind, *cells = record.split(_UNIT_SEPARATOR)
        yield kind, dict(zip(cells[::2], cells[1::2], strict=True))


def parse_settings(text: str) -> Settings:
    """Returns the values of the INSTRUMENT_ variables in a description."""
    values = {}
    from_command_line = set()
    for kind, fields in _records(text):
        if kind == "setting":
            values[fields["name"]] = fields["value"]
            if fields["help"].startswith(_COMMAND_LINE_HELP):
                from_command_line.add(fields["name"])
    return Settings(values, frozenset(from_command_line))


def format_variables(variables: dict[str, str]) -> str:
    """Writes variables for cmake/inject.cmake to set."""
    text = ""
    for name, value in variables.items():
        text += name + _UNIT_SEPARATOR + value + _RECORD_SEPARATOR
    return text


def _compiler(fields: Fields, language: str) -> Compiler | None:
    """Returns None if the folder has not enabled the language."""
    prefix = f"CMAKE_{language}_COMPILER"
    # The path alone may be a cache entry, for a language that this folder never enabled.
    if not fields[prefix] or not (fields[f"{prefix}_ID"] or fields[f"{prefix}_LOADED"]):
        return None
    options = {"--sysroot": fields["CMAKE_SYSROOT"]}
    if fields[f"{prefix}_ID"] == "Clang":
        options["--target"] = fields[f"{language}_TARGET"]
        options["--gcc-toolchain"] = fields[f"{prefix}_EXTERNAL_TOOLCHAIN"]
    command = [fields[prefix], *split_flags(fields[f"{prefix}_ARG1"])]
    for option, value in options.items():
        if value:
            command.append(f"{option}={value}")
    return Compiler(
        tuple(command),
        id=fields[f"{prefix}_ID"],
        version=fields[f"{prefix}_VERSION"],
        machine=fields.get(f"{language}_MACHINE", "").strip(),
        assembler=fields.get(f"{language}_ASSEMBLER", "").strip(),
    )


def _directory(fields: Fields) -> Directory:
    compilers = {}
    for language in LANGUAGES:
        compiler = _compiler(fields, language)
        if compiler:
            compilers[language] = compiler
    variables = {name: value for name, value in fields.items() if name.startswith("CMAKE_")}
    return Directory(
        fields["source_dir"],
        fields["binary_dir"],
        compilers,
        variables,
        fields["imported_includes"],
    )


def _list_items(text: str) -> list[str]:
    return [item for item in text.split(";") if item]


def _sources(text: str, directory: Directory) -> Iterator[str]:
    """Yields the absolute path of each item of SOURCES that names a file."""
    for item in _list_items(text):
        if "$<" in item or item.endswith(">"):
            match = _CONDITIONAL_SOURCE.search(item)
            if not match or "TARGET_OBJECTS" in item:
                continue
            item = match[1]
        path = os.path.join(directory.source_dir, item)
        if not os.path.exists(path):  # then the build generates it
            path = os.path.join(directory.binary_dir, item)
        yield os.path.normpath(path)


def _target(fields: Fields, directory: Directory) -> Target:
    languages = _list_items(fields.pop("source_languages", ""))
    paths = map(os.path.normpath, languages[::2])
    return Target(
        fields.pop("name"),
        fields.pop("type"),
        directory,
        sources=tuple(_sources(fields.pop("SOURCES", ""), directory)),
        uses=tuple(_list_items(fields.pop("uses", ""))),
        properties=fields,
        source_languages=dict(zip(paths, languages[1::2], strict=True)),
    )


def parse_build(text: str) -> Build:
    """Returns the build that a description is of."""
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
            # The project's own option() changes the help text of the cache entry.
            owns_switch = fields["help_before"] != fields["help_after"] and not fields["offered"]
            is_external = bool(fields["parent"])
        elif kind == "external":
            externals.append(fields)
        elif kind == "note":
            notes.setdefault(fields.pop("module"), []).append(fields)
    return Build(tuple(directories), tuple(targets), owns_switch, notes, externals, is_external)

"""Reads a matrix file, and expands it into jobs. docs/ci.md describes the file."""

import itertools
import math
import re
import shlex
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from instrument.base.errors import InstrumentError, unknown
from instrument.base.folders import short_hash
from instrument.base.text import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MOST_COMBINATIONS = 100_000
LARGEST_FILE = 1 << 20
_COMPILER_KEYS = {"c": "CMAKE_C_COMPILER", "cxx": "CMAKE_CXX_COMPILER"}
_TOOLCHAIN_KEYS = {"file": "CMAKE_TOOLCHAIN_FILE"}
_TEXTS = ("source", "command", "action", "runner", "image")
_TOP_KEYS = (*_TEXTS, "setup", "fail_on", "cmake", "flags", "compilers", "toolchains", "exclude")
_VARIABLE = re.compile(r"[\w./+-]+", re.ASCII)
_LONGEST_LABEL = 80


@dataclass(frozen=True)
class MatrixJob:
    label: str  # fit to name a file, a preset or an artifact
    choices: Mapping[str, str]  # by axis: compiler, toolchain, or a flag
    variables: Mapping[str, str]

    @property
    def cmake_args(self) -> str:
        return shlex.join(f"-D{name}={value}" for name, value in self.variables.items())


@dataclass
class Matrix:
    jobs: list[MatrixJob] = field(default_factory=list)
    source: str = "."
    command: str = "ctest --output-on-failure --no-tests=error"
    setup: list[str] = field(default_factory=list)
    fail_on: list[str] = field(default_factory=lambda: ["calls:+5%"])
    action: str = "./.github/actions/instrument"
    runner: str = "ubuntu-latest"
    image: str = ""


def _spelt(value: object) -> str:
    return ("ON" if value else "OFF") if isinstance(value, bool) else str(value)


def _as_cmake_reads(value: str) -> str:
    words = dict.fromkeys(("on", "true", "yes"), "ON") | dict.fromkeys(
        ("off", "false", "no"), "OFF"
    )
    return words.get(value.lower(), value)


def _for_cxx(compiler: str) -> str:
    names = {"clang": "clang++", "gcc": "g++", "cc": "c++"}
    return re.sub(r"\b(clang|g?cc)\b(?!.*/)", lambda match: names[match[0]], compiler)


class _Parser:
    def __init__(self, path: Path) -> None:
        if path.stat().st_size > LARGEST_FILE:
            raise InstrumentError(
                f"{path} is over 1 MiB, too large for a matrix", "name a TOML file"
            )
        self._path, self._text = path, read_text(path)
        if not self._text.strip():
            raise InstrumentError(f"{path} is empty", "list some compilers, toolchains or flags")

    def _error(self, keys: tuple[str, ...], problem: object) -> InstrumentError:
        """The TOML library keeps no places, so each key is looked for after the one around it."""
        text, at = re.sub(r"(?m)^\s*#.*$", lambda m: "\n" * m[0].count("\n"), self._text), 0
        for key in keys:
            pattern = rf"""(?i)(?<![\w-]){re.escape(key)}["']?\s*[=.\]]"""
            if match := re.compile(pattern).search(text, at):
                at = match.end() - 1
        line = text.count("\n", 0, at) + 1
        return InstrumentError(f"{self._path}, line {line}: {problem}")

    def _table(
        self, keys: tuple[str, ...], value: Any, known: Collection[str] = ()
    ) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise self._error(keys, f"'{keys[-1]}' must be a table; write it as [{'.'.join(keys)}]")
        spellings = {name.lower(): name for name in known}
        table = {}
        for key, item in value.items():
            name = key if key in known else spellings.get(key.strip().lower().replace("-", "_"))
            if known and not name:
                raise self._error((*keys, key), unknown("key", key, known))
            if name in table:
                raise self._error((*keys, key), f"'{name}' is given twice; keep one")
            table[name or key] = item
        return table

    def _values(self, keys: tuple[str, ...], value: Any) -> list[str]:
        items = value if isinstance(value, list) else [value]
        if not items or not all(isinstance(item, str | int | float) for item in items):
            raise self._error(
                keys, f"'{keys[-1]}' needs text, numbers or true and false; list some"
            )
        return list(dict.fromkeys(map(_spelt, items)))

    def _one(self, keys: tuple[str, ...], value: Any) -> str:
        if isinstance(value, list):
            raise self._error(keys, f"'{keys[-1]}' takes one value; to try several, use [flags]")
        return self._values(keys, value)[0]

    def _variables(self, keys: tuple[str, ...], value: Any) -> dict[str, Any]:
        table = self._table(keys, value)
        for name in (name for name in table if not _VARIABLE.fullmatch(name)):
            raise self._error((*keys, name), f"'{name}' cannot name a CMake variable; rename it")
        return table

    def _fixed(self, keys: tuple[str, ...], value: Any) -> dict[str, str]:
        return {n: self._one((*keys, n), v) for n, v in self._variables(keys, value).items()}

    def _variants(self, key: str, value: Any, own: dict[str, str]) -> dict[str, dict[str, str]]:
        """Compilers or toolchains: the variables that each name stands for."""
        if isinstance(value, list) and key == "compilers":
            value = {
                name: {"c": name, "cxx": _for_cxx(name)} for name in self._values((key,), value)
            }
        variants = {}
        for name, entry in self._table((key,), value).items():
            table = self._table((key, name), entry, (*own, "cmake"))
            more = self._fixed((key, name, "cmake"), table.pop("cmake", {}))
            variants[name] = {own[k]: self._one((key, name, k), v) for k, v in table.items()} | more
        return variants

    def _exclusions(self, value: Any, axes: Mapping[str, Any]) -> Iterator[dict[str, set[str]]]:
        for number, entry in enumerate(value if isinstance(value, list) else [value]):
            keys = ("exclude",) * (number + 1)
            rule = {}
            for axis, given in self._table(keys, entry, axes or ["(nothing varies)"]).items():
                known = {_as_cmake_reads(choice): choice for choice in axes.get(axis, ())}
                choices = self._values((*keys, axis), given)
                for choice in (c for c in choices if _as_cmake_reads(c) not in known):
                    raise self._error((*keys, axis), unknown(axis, choice, known.values()))
                rule[axis] = {known[_as_cmake_reads(choice)] for choice in choices}
            yield rule

    def parse(self) -> Matrix:
        try:
            top = self._table((), tomllib.loads(self._text), _TOP_KEYS)
        except (ValueError, RecursionError) as error:
            raise InstrumentError(f"{self._path} is not TOML ({error})", "correct it") from None
        axes = {
            "compiler": self._variants("compilers", top.get("compilers", {}), _COMPILER_KEYS),
            "toolchain": self._variants("toolchains", top.get("toolchains", {}), _TOOLCHAIN_KEYS),
        }
        for name, values in self._variables(("flags",), top.get("flags", {})).items():
            if name in axes:
                raise self._error(("flags", name), f"'{name}' is no flag; move it to [{name}s]")
            axes[name] = {value: {name: value} for value in self._values(("flags", name), values)}
        axes = {name: choices for name, choices in axes.items() if choices}
        if math.prod(map(len, axes.values())) > MOST_COMBINATIONS:
            raise InstrumentError(
                f"{self._path} has over {MOST_COMBINATIONS:,} combinations", "list fewer flags"
            )
        rules = list(self._exclusions(top.get("exclude", []), axes))
        matrix = Matrix(_expand(axes, rules, self._fixed(("cmake",), top.get("cmake", {}))))
        if not matrix.jobs:
            raise self._error(("exclude",), "the exclusions leave no job; take one out")
        for key in top.keys() & _TEXTS:
            setattr(matrix, key, self._one((key,), top[key]))
        for key in top.keys() & {"setup", "fail_on"}:
            setattr(matrix, key, self._values((key,), top[key]) if top[key] else [])
        self._check_gates(matrix.fail_on)
        return matrix

    def _check_gates(self, gates: list[str]) -> None:
        from instrument.comparison.gates import parse_gate

        try:
            gates[:] = [parse_gate(gate).text for gate in gates]
        except InstrumentError as error:
            raise self._error(("fail_on",), error) from None


def _label(choices: Mapping[str, str]) -> str:
    parts = (
        c if axis in ("compiler", "toolchain") else f"{axis}_{c}" for axis, c in choices.items()
    )
    return re.sub(r"[^\w.+-]", "_", "-".join(parts), flags=re.ASCII).lstrip(".-") or "default"


def _expand(
    axes: Mapping[str, Mapping[str, Mapping[str, str]]],
    rules: list[dict[str, set[str]]],
    fixed: dict[str, str],
) -> list[MatrixJob]:
    """A job's label depends on its own choices alone, unless another's would be the same."""
    every = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    uses = Counter(_label(choices).lower() for choices in every)
    jobs = []
    for choices in every:
        if any(all(choices[axis] in values for axis, values in rule.items()) for rule in rules):
            continue
        label, variables = _label(choices), dict(fixed)
        if uses[label.lower()] > 1 or len(label) > _LONGEST_LABEL:
            label = f"{label[:_LONGEST_LABEL]}-{short_hash(choices)[:6]}"
        for axis, choice in choices.items():
            variables |= axes[axis][choice]
        jobs.append(MatrixJob(label, choices, variables))
    return jobs


def read_matrix(path: Path) -> Matrix:
    if not path.is_file():
        raise InstrumentError(f"{path} does not exist", "write it as docs/ci.md shows, or name one")
    return _Parser(path).parse()

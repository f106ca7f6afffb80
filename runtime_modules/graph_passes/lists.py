"""The `delegate:` patterns, and what they say about a graph's node.

A test holds these rules to those of instrument/selection.py, which this may not import.
"""

import functools
import operator
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

_KINDS = "target|file|function|pipeline|func|op|delegate"
_SEPARATOR = re.compile(rf"[;\n]|,\s*(?=!?(?:{_KINDS}):(?!:))")
_PATTERN = re.compile(r"\s*(!?)\s*delegate\s*:\s*(!?)(.+?)\s*", re.IGNORECASE)
_PREFIX = re.compile(
    r"^(torch\.ops\.|(exir_ops|executorch\.exir\.dialects)\.edge\.(_ops\.)?|torch\.)"
)
_OPERATOR = re.compile(r"(\w+)\.(\w+)\.(\w+)")
_QUANTISATION = re.compile(r"(de)?quantize_|choose_qparams")


class Pattern(NamedTuple):
    glob: str
    negated: bool

    def matches(self, names: Iterable[str]) -> bool:
        glob = _PREFIX.sub("", self.glob).replace("::", ".")
        return any(fnmatchcase(name, glob) for name in names)


class Verdict(NamedTuple):
    is_chosen: bool
    decided_by: str  # "allow", "block", or nothing if no list did
    globs: tuple[str, ...] = ()  # all that matched


def operator_of(node: Any) -> str:
    """Such as `aten.sigmoid.default`."""
    target = node.target
    if getattr(target, "__name__", "").startswith("auto_functionalized"):
        target = node.args[0]
    target = getattr(target, "_op", None) if type(target).__name__ == "EdgeOpOverload" else target
    return str(target) if hasattr(target, "_schema") else getattr(target, "__name__", str(target))


def _origins(sources: Sequence[Any]) -> Iterator[str]:
    pending, seen = list(sources), set()
    while pending:
        source = pending.pop()
        if id(source) not in seen:
            seen.add(id(source))
            yield str(getattr(source, "target", ""))
            pending += getattr(source, "from_node", ())


@functools.cache
def _spellings(name: str) -> tuple[str, ...]:
    if not (match := _OPERATOR.fullmatch(name)):
        return (name,)
    space, base, overload = match.groups()
    stems = dict.fromkeys((base, base.strip("_").removesuffix("_copy")))
    forms = ("{1}", "{1}.{2}", "{0}.{1}", "{0}.{1}.{2}")
    return tuple(form.format(space, stem, overload) for stem in stems for form in forms)


def names_of(node: Any) -> set[str]:
    """Its operator's, and those of the operators that it was lowered from."""
    origins = filter(_OPERATOR.fullmatch, _origins(node.meta.get("from_node") or ()))
    return {name for each in {operator_of(node), *origins} for name in _spellings(each)}


def is_operator(node: Any) -> bool:
    return bool(
        node.op == "call_function"
        and node.target is not operator.getitem
        and operator_of(node) != "executorch_call_delegate"
    )


def is_quantisation(node: Any) -> bool:
    return is_operator(node) and bool(_QUANTISATION.search(operator_of(node)))


def _lists(patterns: Sequence[Pattern], hits: Sequence[Pattern]) -> bool:
    if not patterns or any(hit.negated for hit in hits):
        return False
    return bool(hits) or all(pattern.negated for pattern in patterns)


class Lists(NamedTuple):
    allow: tuple[Pattern, ...]
    block: tuple[Pattern, ...]

    def __bool__(self) -> bool:
        return bool(self.allow or self.block)

    def judge(self, names: Iterable[str]) -> Verdict:
        allowing, blocking = ([p for p in each if p.matches(names)] for each in self)
        globs = tuple(pattern.glob for pattern in allowing + blocking)
        if self.allow:
            return Verdict(_lists(self.allow, allowing), "allow", globs)
        is_blocked = _lists(self.block, blocking)
        return Verdict(not is_blocked, "block" * is_blocked, globs)

    def _judge_quantisation(self, node: Any) -> Verdict:
        """It goes with the operators that it serves, unless a pattern is about quantisation."""
        about = ([p for p in each if "quant" in p.glob or "qparams" in p.glob] for each in self)
        named = Lists(*map(tuple, about)).judge(_spellings(operator_of(node)))
        if named.globs and (named.is_chosen or not self.allow):
            return named
        source = node.all_input_nodes[0]
        is_computed = source.op == "call_function" and not is_quantisation(source)
        serves_source = ".quantize_" in operator_of(node) and is_computed
        verdicts = [self.verdict(each) for each in ([source] if serves_source else node.users)]
        chosen = (verdict for verdict in verdicts if verdict.is_chosen)
        return next(chosen, next(iter(verdicts), Verdict(True, "")))._replace(globs=named.globs)

    def verdict(self, node: Any) -> Verdict:
        if node.op == "call_function" and node.target is operator.getitem:
            source = node.args[0]
            return Verdict(True, "") if is_quantisation(source) else self.verdict(source)
        if not self or not is_operator(node):
            return Verdict(True, "")
        if not is_quantisation(node):
            return self.judge(names_of(node))
        return self._judge_quantisation(node)

    def chooses(self, node: Any) -> bool:
        return self.verdict(node).is_chosen

    def refused(self, nodes: Iterable[Any]) -> list[Any]:
        """Among nodes that go together, with whatever quantisation they need."""
        return [
            n for n in nodes if is_operator(n) and not is_quantisation(n) and not self.chooses(n)
        ]


@functools.cache
def parse(text: str) -> tuple[Pattern, ...]:
    matches = filter(None, map(_PATTERN.fullmatch, _SEPARATOR.split(text)))
    return tuple(Pattern(match[3], bool(match[1] or match[2])) for match in matches)


def current() -> Lists:
    """Blocks add up, and the run's allow list replaces the build's."""
    allow, block, build_allow, build_block = (
        parse(os.environ.get(prefix + name, ""))
        for prefix in ("INSTRUMENT_", "_INSTRUMENT_BUILD_")
        for name in ("ALLOW", "BLOCK")
    )
    return Lists(allow or build_allow, build_block + block)

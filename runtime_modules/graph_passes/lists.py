"""Reads the `delegate:` patterns of the allow and block lists, and applies them to graph nodes.

A node is "chosen" if the lists let a backend take it. The rules are those of
instrument/base/selection.py, which this package may not import. A test keeps the two alike.
"""

import functools
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from .operators import is_getitem, is_operator, is_quantisation, names_of, operator_of, spellings

_KINDS = "target|file|function|pipeline|func|op|delegate"
# A comma separates patterns only if a kind follows it, because C++ names can have commas.
_SEPARATOR = re.compile(rf"[;\n]|,\s*(?=!?(?:{_KINDS}):(?!:))")
# The `!` that negates a pattern may come before the kind or after it.
_PATTERN = re.compile(
    r"\s*(?P<before>!?)\s*delegate\s*:\s*(?P<after>!?)(?P<glob>.+?)\s*", re.IGNORECASE
)
# What comes before an operator's name in Python code, such as `torch.ops.`.
_PYTHON_PREFIX = re.compile(
    r"^(torch\.ops\.|(exir_ops|executorch\.exir\.dialects)\.edge\.(_ops\.)?|torch\.)"
)


@dataclass(frozen=True)
class Pattern:
    """One `delegate:` pattern."""

    glob: str
    negated: bool

    def matches(self, names: Iterable[str]) -> bool:
        """Says whether the glob matches any of an operator's names."""
        glob = _PYTHON_PREFIX.sub("", self.glob).replace("::", ".")
        return any(fnmatchcase(name, glob) for name in names)


@dataclass(frozen=True)
class Decision:
    """What the lists say about a node."""

    is_chosen: bool
    decided_by: str = ""  # "allow", "block", or empty if neither list did
    globs: tuple[str, ...] = ()  # of all the patterns that matched


_NO_OBJECTION = Decision(is_chosen=True)


def _matching(patterns: Sequence[Pattern], names: Collection[str]) -> list[Pattern]:
    return [pattern for pattern in patterns if pattern.matches(names)]


def _is_listed(patterns: Sequence[Pattern], matching: Sequence[Pattern]) -> bool:
    """Says whether a list takes in an operator, given those of its patterns that match."""
    if not patterns:
        return False
    if matching:
        return not any(pattern.negated for pattern in matching)
    # A list of nothing but exceptions takes in everything else.
    return all(pattern.negated for pattern in patterns)


def _about_quantisation(patterns: Sequence[Pattern]) -> tuple[Pattern, ...]:
    return tuple(each for each in patterns if "quant" in each.glob or "qparams" in each.glob)


def _nodes_served_by(quantisation: Any) -> list[Any]:
    """Returns the operator whose result a node quantises, or else the nodes that use it."""
    source = quantisation.all_input_nodes[0]
    is_computed = source.op == "call_function" and not is_quantisation(source)
    if is_computed and ".quantize_" in operator_of(quantisation):
        return [source]
    return list(quantisation.users)


@dataclass(frozen=True)
class Lists:
    """The `delegate:` patterns of the two lists."""

    allow: tuple[Pattern, ...]
    block: tuple[Pattern, ...]

    @property
    def are_given(self) -> bool:
        """Says whether either list has a pattern."""
        return bool(self.allow or self.block)

    def decide_by_names(self, names: Collection[str]) -> Decision:
        """Decides about an operator that has these names. If there is an allow list, it wins."""
        allowing = _matching(self.allow, names)
        blocking = _matching(self.block, names)
        globs = tuple(pattern.glob for pattern in allowing + blocking)
        if self.allow:
            return Decision(_is_listed(self.allow, allowing), "allow", globs)
        if _is_listed(self.block, blocking):
            return Decision(False, "block", globs)
        return Decision(True, "", globs)

    def _decide_for_any(self, nodes: Iterable[Any]) -> Decision:
        """Returns the decision about the first node that is chosen, or else about the first."""
        decisions = [self.decide(node) for node in nodes]
        if not decisions:
            return _NO_OBJECTION
        for decision in decisions:
            if decision.is_chosen:
                return decision
        return decisions[0]

    def _decide_quantisation(self, node: Any) -> Decision:
        """Quantisation goes with the operators that it serves, unless a pattern is about it."""
        own_lists = Lists(_about_quantisation(self.allow), _about_quantisation(self.block))
        own = own_lists.decide_by_names(spellings(operator_of(node)))
        if own.globs and (own.is_chosen or not self.allow):
            return own
        return replace(self._decide_for_any(_nodes_served_by(node)), globs=own.globs)

    def decide(self, node: Any) -> Decision:
        """Decides about a node of a graph."""
        if is_getitem(node):  # it goes with the node whose result it picks
            source = node.args[0]
            if is_quantisation(source):
                return _NO_OBJECTION
            return self.decide(source)
        if not self.are_given or not is_operator(node):
            return _NO_OBJECTION
        if is_quantisation(node):
            return self._decide_quantisation(node)
        return self.decide_by_names(names_of(node))

    def chooses(self, node: Any) -> bool:
        """Says whether a backend may take a node."""
        return self.decide(node).is_chosen

    def refused(self, nodes: Iterable[Any]) -> list[Any]:
        """Returns the operators that are not chosen, among nodes that a backend takes together.

        Quantisation is never among them, because such a group takes whatever it needs of that.
        """
        refused = []
        for node in nodes:
            if is_operator(node) and not is_quantisation(node) and not self.chooses(node):
                refused.append(node)
        return refused


@functools.cache
def parse(text: str) -> tuple[Pattern, ...]:
    """Returns the `delegate:` patterns of a list. Patterns of other kinds are left out."""
    patterns = []
    for item in _SEPARATOR.split(text):
        match = _PATTERN.fullmatch(item)
        if match:
            patterns.append(Pattern(match["glob"], negated=bool(match["before"] or match["after"])))
    return tuple(patterns)


def _patterns_in(variable: str) -> tuple[Pattern, ...]:
    return parse(os.environ.get(variable, ""))


def current() -> Lists:
    """Returns the lists in the environment.

    The run's allow list replaces the build's, and their block lists add up.
    """
    allow = _patterns_in("INSTRUMENT_ALLOW") or _patterns_in("_INSTRUMENT_BUILD_ALLOW")
    block = _patterns_in("_INSTRUMENT_BUILD_BLOCK") + _patterns_in("INSTRUMENT_BLOCK")
    return Lists(allow, block)

"""Tells which operator a node of a torch.fx graph calls, and by which names a user may mean it."""

import functools
import operator
import re
from typing import Any

_FULL_NAME = re.compile(r"(?P<namespace>\w+)\.(?P<base>\w+)\.(?P<overload>\w+)")
_QUANTISATION = re.compile(r"(de)?quantize_|choose_qparams")


def operator_of(node: Any) -> str:
    """Returns the name of a node's operator, such as `aten.sigmoid.default`."""
    target = node.target
    if getattr(target, "__name__", "").startswith("auto_functionalized"):
        target = node.args[0]  # that is a wrapper, which gets the real operator first
    if type(target).__name__ == "EdgeOpOverload":
        target = getattr(target, "_op", None)  # the ATen operator behind ExecuTorch's
    if hasattr(target, "_schema"):
        return str(target)
    return getattr(target, "__name__", str(target))


def is_getitem(node: Any) -> bool:
    """Says whether a node only picks one of the results of another."""
    return bool(node.op == "call_function" and node.target is operator.getitem)


def is_operator(node: Any) -> bool:
    """Says whether a node computes something that a backend could take."""
    if node.op != "call_function" or is_getitem(node):
        return False
    return operator_of(node) != "executorch_call_delegate"


def is_quantisation(node: Any) -> bool:
    """Says whether a node quantises, dequantises, or chooses the parameters for that."""
    return is_operator(node) and bool(_QUANTISATION.search(operator_of(node)))


@functools.cache
def spellings(name: str) -> tuple[str, ...]:
    """Returns the ways to write an operator, from `relu` to `aten.relu.default`."""
    match = _FULL_NAME.fullmatch(name)
    if not match:
        return (name,)
    namespace, base, overload = match.groups()
    stems = [base]
    plain_base = base.strip("_").removesuffix("_copy")  # so `view` also means `view_copy`
    if plain_base != base:
        stems.append(plain_base)
    names = []
    for stem in stems:
        names += [
            stem,
            f"{stem}.{overload}",
            f"{namespace}.{stem}",
            f"{namespace}.{stem}.{overload}",
        ]
    return tuple(names)


def _source_operators(node: Any) -> set[str]:
    """Returns the operators that a node was lowered from, through any number of steps."""
    operators = set()
    seen = set()
    pending = list(node.meta.get("from_node") or ())
    while pending:
        source = pending.pop()
        if id(source) in seen:
            continue
        seen.add(id(source))
        name = str(getattr(source, "target", ""))
        if _FULL_NAME.fullmatch(name):
            operators.add(name)
        pending += getattr(source, "from_node", ())
    return operators


def names_of(node: Any) -> set[str]:
    """Returns every spelling of a node's operator, and of those that it was lowered from."""
    names = set(spellings(operator_of(node)))
    for source in _source_operators(node):
        names.update(spellings(source))
    return names

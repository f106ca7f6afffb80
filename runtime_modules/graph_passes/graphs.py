"""What a pass did to a graph, at a small share of what the pass costs."""

import sys
from typing import Any

Snapshot = list[tuple[Any, Any, Any, Any]]  # each node, with its target and its arguments


def nodes_of(subject: Any) -> list[Any]:
    """Of a graph module, a program or a pass's result, with the branches of control flow."""
    module = getattr(subject, "exported_program", subject)
    module = getattr(module, "graph_module", module)
    graph_module = sys.modules["torch.fx"].GraphModule
    if not isinstance(module, graph_module):
        return []
    branches = (child for child in module._modules.values() if isinstance(child, graph_module))
    return [*module.graph.nodes, *(node for branch in branches for node in nodes_of(branch))]


def snapshot(subject: Any) -> Snapshot:
    return [(node, node.target, node.args, node.kwargs) for node in nodes_of(subject)]


def is_unchanged(before: Snapshot, after: Snapshot) -> bool:
    """A re-trace makes new nodes with new names, so nodes are matched by their places."""
    if not before or len(before) != len(after):
        return False
    counterpart = {old[0]: new[0] for old, new in zip(before, after, strict=True)}
    map_arg = sys.modules["torch.fx"].map_arg
    try:
        return all(
            old[1] == new[1] and map_arg(old[2:], counterpart.get) == new[2:]
            for old, new in zip(before, after, strict=True)
        )
    except (RuntimeError, TypeError, ValueError):  # an argument, such as a tensor, has no plain ==
        return False

"""Takes snapshots of torch.fx graphs, to tell whether a pass changed anything.

A snapshot copies nothing, so it takes only a small share of the time that the pass takes.
"""

import sys
from typing import Any, NamedTuple


class NodeState(NamedTuple):
    """A node, with the operator that it called and the arguments that it had at one moment."""

    node: Any
    target: Any
    arguments: tuple[Any, Any]  # the positional ones, and those by keyword


Snapshot = list[NodeState]


def nodes_of(subject: Any) -> list[Any]:
    """Returns the nodes of a graph module, an exported program or a pass's result.

    The nodes in branches of control flow are included. Any other object has no nodes.
    """
    module = getattr(subject, "exported_program", subject)
    module = getattr(module, "graph_module", module)
    graph_module_class = sys.modules["torch.fx"].GraphModule
    if not isinstance(module, graph_module_class):
        return []
    nodes = list(module.graph.nodes)
    for child in module._modules.values():
        if isinstance(child, graph_module_class):
            nodes += nodes_of(child)
    return nodes


def snapshot(subject: Any) -> Snapshot:
    """Returns the present state of each node that `nodes_of` finds."""
    return [NodeState(node, node.target, (node.args, node.kwargs)) for node in nodes_of(subject)]


def is_unchanged(before: Snapshot, after: Snapshot) -> bool:
    """Says whether two snapshots have the same operators with the same arguments.

    A re-trace makes new nodes with new names, so nodes are matched by their positions.
    """
    if not before or len(before) != len(after):
        return False
    pairs = list(zip(before, after, strict=True))
    new_node_of = {old.node: new.node for old, new in pairs}
    replace_nodes = sys.modules["torch.fx"].map_arg
    try:
        for old, new in pairs:
            if old.target != new.target:
                return False
            if replace_nodes(old.arguments, new_node_of.get) != new.arguments:
                return False
    except (RuntimeError, TypeError, ValueError):  # an argument, such as a tensor, has no plain ==
        return False
    return True

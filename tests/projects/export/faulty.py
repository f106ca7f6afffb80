"""Fails if XNNPACK's result is wrong. Two faults are planted in its serialiser: tanh becomes a
sigmoid, and so does exp, but only where abs is delegated too."""

import sys

import torch
from executorch.backends.xnnpack.operators import node_visitor
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime

VISITORS = node_visitor._node_visitor_dict
WRONG, EXP = VISITORS["aten.sigmoid.default"].define_node, VISITORS["aten.exp.default"].define_node


def define_exp(self, node, *more):
    has_abs = any("abs" in other.name for other in node.graph.nodes if other.op == "call_function")
    return (WRONG if has_abs else EXP)(self, node, *more)


VISITORS["aten.tanh.default"].define_node = WRONG
VISITORS["aten.exp.default"].define_node = define_exp


class Chain(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(torch.neg(torch.sigmoid(torch.exp(torch.abs(x)))))


inputs = (torch.linspace(-1, 1, 8),)
edge = to_edge_transform_and_lower(
    torch.export.export(Chain(), inputs), partitioner=[XnnpackPartitioner()]
)
program = Runtime.get().load_program(edge.to_executorch().buffer)
(output,) = program.load_method("forward").execute(inputs)
sys.exit(not torch.allclose(output, Chain()(*inputs), atol=1e-4))

"""Runs passes whose waste is known, here and in two other processes."""

import multiprocessing
import subprocess
import sys

import no_gc  # noqa: F401
import torch
from executorch.exir import to_edge
from executorch.exir.dialects._ops import ops
from executorch.exir.pass_base import ExportPass, PassResult

VIEW = ops.edge.aten.view_copy.default


def fuse_views(graph):
    for node in graph.find_nodes(op="call_function", target=VIEW):
        if node.args[0].target == VIEW:
            node.args = (node.args[0].args[0], node.args[1])
    graph.eliminate_dead_code()


class FuseInTwoIterations(ExportPass):
    def call(self, module):
        for _ in range(2):
            fuse_views(module.graph)
            module.recompile()
            module = super().call(module).graph_module
        return PassResult(module, True)


class FuseInOne(ExportPass):
    def call(self, module):
        fuse_views(module.graph)
        module.recompile()
        return super().call(module)


class OnlyRetraces(ExportPass):
    pass


def leave_alone(module):
    return PassResult(module, False)


class Views(torch.nn.Module):
    def forward(self, x):
        return x.view(2, 6).view(3, 4).view(12) + 1


if len(sys.argv) == 1:
    for fuse in (FuseInTwoIterations(), FuseInOne()):
        edge = to_edge(torch.export.export(Views(), (torch.ones(4, 3),)))
        edge = edge.transform([fuse, leave_alone, OnlyRetraces()])
    graph = edge.exported_program().graph_module
    child = multiprocessing.get_context("fork").Process(target=OnlyRetraces(), args=(graph,))
    child.start()
    child.join()
    subprocess.run([sys.executable, __file__, "again"], check=True)
else:
    OnlyRetraces()(torch.export.export(Views(), (torch.ones(4, 3),)).graph_module)

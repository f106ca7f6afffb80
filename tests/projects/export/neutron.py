"""Prints what Neutron's partitioner would consider. Its other checks need NXP's SDK."""

import sys
from unittest.mock import MagicMock

import torch
from executorch.exir import to_edge

# Only so that the partitioner imports.
sys.modules["executorch.backends.nxp.backend.neutron_target_spec"] = MagicMock()
sys.modules["eiq_neutron_sdk"] = MagicMock()

from executorch.backends.nxp.neutron_partitioner import NeutronSupportedOperators  # noqa: E402

model = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Sigmoid(), torch.nn.Tanh())
graph = to_edge(torch.export.export(model, (torch.ones(2),))).exported_program().graph
support = NeutronSupportedOperators({}, None, ["sigmoid"], {}, None)
print([support.is_node_delegatable(node) for node in graph.nodes if node.op == "call_function"])

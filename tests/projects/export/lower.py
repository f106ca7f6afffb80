"""lower.py FOLDER JOB...: exports as a user's script does. A job is MODEL:BACKEND.

For each it writes a .pte, and the operators that stayed in that program and those in its delegates.
"""

import json
import sys
from pathlib import Path

import no_gc  # noqa: F401
import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.lowered_backend_module import get_lowered_backend_modules
from torch import nn


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.head = nn.Conv2d(3, 4, 3), nn.Linear(6, 5)

    def forward(self, x):
        return torch.tanh(self.head(torch.sigmoid(torch.relu(self.conv(x)))))


class Block(nn.Module):
    """As in MobileNetV2."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, 12, 1), nn.BatchNorm2d(12), nn.ReLU6()),
            *(nn.Conv2d(12, 12, 3, padding=1, groups=12), nn.BatchNorm2d(12), nn.ReLU6()),
            *(nn.Conv2d(12, 3, 1), nn.BatchNorm2d(3)),
        )

    def forward(self, x):
        return x + self.layers(x)


def quantised(model, inputs, backend):
    import executorch.kernels.quantized  # noqa: F401
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    if backend == "xnnpack":
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as theirs

        quantizer = theirs.XNNPACKQuantizer()
    else:
        from executorch.backends.arm import quantizer as theirs
        from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec

        quantizer = theirs.TOSAQuantizer(TosaCompileSpec("TOSA-1.0+INT"))
    quantizer.set_global(theirs.get_symmetric_quantization_config())
    prepared = prepare_pt2e(torch.export.export(model, inputs).module(), quantizer)
    prepared(*inputs)
    return convert_pt2e(prepared)


def make_model(name, backend):
    torch.manual_seed(0)
    picture = (torch.randn(1, 3, 8, 8),)
    if name == "transformer":
        return nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True).eval(), (
            torch.ones(1, 4, 8),
        )
    if name == "mobilenet":
        head = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 5))
        return nn.Sequential(Block(), Block(), *head).eval(), picture
    model = Mixed().eval()
    return quantised(model, picture, backend) if name == "quantised" else model, picture


def make_partitioner(backend):
    """The "own" ones have arguments that keep sigmoid from them."""
    if backend.startswith("vulkan"):
        from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
        from executorch.exir.dialects._ops import ops

        own = [ops.edge.aten.sigmoid.default] if backend.endswith("own") else None
        return VulkanPartitioner(operator_blocklist=own)
    if backend.startswith("xnnpack"):
        from executorch.backends.xnnpack.partition import config, xnnpack_partitioner

        own = [config.LinearConfig] if backend.endswith("own") else None
        return xnnpack_partitioner.XnnpackPartitioner(own)
    if backend == "everything":
        from executorch.exir.backend.canonical_partitioners import all_node_partitioner

        return all_node_partitioner.AllNodePartitioner("XnnpackBackend", [])
    from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
    from executorch.backends.arm.tosa.partitioner import TOSAPartitioner

    return TOSAPartitioner(TosaCompileSpec("TOSA-1.0+INT" if backend == "int" else "TOSA-1.0+FP"))


def lower(name, backend):
    edge = to_edge_transform_and_lower(
        torch.export.export(*make_model(name, backend)),
        partitioner=[make_partitioner(backend)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    delegates = get_lowered_backend_modules(edge.exported_program().graph_module)
    nodes = (node for each in delegates for node in each.original_module.graph.nodes)
    delegated = {n.target.__name__.split(".")[-2:][0] for n in nodes if n.op == "call_function"}
    data = edge.to_executorch().buffer
    (plan,) = deserialize_pte_binary(data).program.execution_plan
    cpu = {operator.name.partition("::")[2] for operator in plan.operators}
    return data, {"delegated": sorted(delegated), "cpu": sorted(cpu)}


if __name__ == "__main__":
    for job in sys.argv[2:]:
        data, operators = lower(*job.split(":"))
        Path(sys.argv[1], f"{job}.pte").write_bytes(data)
        Path(sys.argv[1], f"{job}.json").write_text(json.dumps(operators))

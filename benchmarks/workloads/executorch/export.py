"""export.py FOLDER: one network at sizes whose inferences take about 1 ms, and far less."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

SIZES = {"portable": 10, "portable-small": 3, "xnnpack": 64, "xnnpack-small": 16}

torch.manual_seed(0)
layers = [torch.nn.Conv2d(3, 8, 3, padding=1)]
for _ in range(4):
    layers += [torch.nn.Sigmoid(), torch.nn.Conv2d(8, 8, 3, padding=1)]
for name, size in SIZES.items():
    exported = torch.export.export(torch.nn.Sequential(*layers), (torch.ones(1, 3, size, size),))
    partitioners = [XnnpackPartitioner()] if name.startswith("xnnpack") else []
    program = to_edge_transform_and_lower(exported, partitioner=partitioners).to_executorch()
    Path(sys.argv[1], f"{name}.pte").write_bytes(program.buffer)

"""export.py FOLDER: writes a small network's programs and ETRecords, with XNNPACK and without."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower


class Classifier(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 16, 3, padding=1)
        self.body = torch.nn.Conv2d(16, 32, 3, padding=1)
        self.head = torch.nn.Linear(32, 10)

    def forward(self, picture):
        features = torch.max_pool2d(torch.relu(self.stem(picture)), 2)
        features = torch.erf(self.body(features))  # XNNPACK leaves this to the CPU
        return self.head(features.mean((2, 3)))


torch.manual_seed(0)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, partitioners in {"portable": [], "xnnpack": [XnnpackPartitioner()]}.items():
    exported = torch.export.export(Classifier().eval(), (torch.ones(1, 3, 64, 64),))
    lowered = to_edge_transform_and_lower(
        exported, partitioner=partitioners, generate_etrecord=True
    )
    program = lowered.to_executorch()
    (folder / f"{name}.pte").write_bytes(program.buffer)
    program.get_etrecord().save(str(folder / f"{name}.etrecord"))

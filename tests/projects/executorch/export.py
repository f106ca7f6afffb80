"""export.py FOLDER: the programs and ETRecords that the tests run."""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 4, 3)
        self.head = torch.nn.Linear(14, 5)

    def forward(self, picture):
        features = torch.relu(self.stem(picture))
        features = torch.erf(features)
        return self.head(features)


class Branches(torch.nn.Module):
    def forward(self, numbers):
        return torch.cond(numbers.sum() > 0, lambda x: x.erf(), lambda x: x.tan(), (numbers,))


def save(name, exported, partitioners=()):
    program = to_edge_transform_and_lower(
        exported, partitioner=list(partitioners), generate_etrecord=True
    ).to_executorch()
    Path(sys.argv[1], f"{name}.pte").write_bytes(program.buffer)
    program.get_etrecord().save(str(Path(sys.argv[1], f"{name}.etrecord")))


torch.manual_seed(0)
net, picture = Net().eval(), (torch.ones(1, 3, 16, 16),)
save("portable", torch.export.export(net, picture))
save("xnnpack", torch.export.export(net, picture), [XnnpackPartitioner()])
save("tiny", torch.export.export(torch.nn.Sigmoid(), (torch.ones(2),)))
save("branches", torch.export.export(Branches(), (torch.ones(2),)))
twins = {"forward": torch.nn.Sigmoid(), "decode": torch.nn.Tanh()}
twins = {name: torch.export.export(twin, (torch.ones(2),)) for name, twin in twins.items()}
save("twins", twins, [XnnpackPartitioner()])

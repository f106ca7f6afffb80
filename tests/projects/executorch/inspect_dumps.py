"""inspect_dumps.py DUMP ETRECORD...: the Inspector's figures for each pair, in seconds, as JSON."""

import json
import sys

from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale

FIGURES = {"min": "min", "p50": "p50", "p90": "p90", "max": "max", "mean": "avg"}

results = []
for dump, record in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    inspector = Inspector(dump, etrecord=record or None, target_time_scale=TimeScale.S)
    results.append(
        [
            {"event": event.name, "runs": len(event.perf_data.raw), "operators": event.op_types}
            | {ours: getattr(event.perf_data, theirs) for ours, theirs in FIGURES.items()}
            for block in inspector.event_blocks
            for event in block.events
            if event.perf_data
        ]
    )
print(json.dumps(results, default=float))

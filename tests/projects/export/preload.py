"""Exports once, so that a fork server has all that an export imports on demand."""

from executorch.backends.vulkan.patterns.pattern_registry import fusable_patterns
from lower import lower, make_partitioner

lower("mixed", "xnnpack")
make_partitioner("vulkan")
make_partitioner("tosa")

# The Vulkan backend means to cache its constant pattern graphs, which take ten seconds to make.
# But it registers the functions without their caches.
for pattern in fusable_patterns.values():
    if pattern.get_graphs_fn:
        pattern.get_graphs_fn = pattern.get_graphs_fn().copy

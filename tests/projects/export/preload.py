"""Exports once, so that a fork server has all that an export imports on demand."""

from lower import lower, make_partitioner

lower("mixed", "xnnpack")
make_partitioner("vulkan")
make_partitioner("tosa")

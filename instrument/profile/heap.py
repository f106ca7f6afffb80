"""What a profile says about the heap: its metrics, and the lines that allocate."""

from dataclasses import dataclass

from instrument.profile.lines import AtLine
from instrument.profile.model import Metric, Span

ALLOCATIONS = Metric("allocations", "count", "Calls of malloc, new or mmap that gave memory")
ALLOCATED_BYTES = Metric("allocated_bytes", "bytes", "What those calls asked for")
SHORT_LIVED = Metric("short_lived", "count", "Allocations freed before their thread's next one")
LIVE_BYTES = Metric("live_bytes", "bytes", "Not freed yet: after the end, the leaks", Span.NOW)
LIVE_BLOCKS = Metric("live_blocks", "count", "Allocations that are not freed yet", Span.NOW)
LIBRARY_BYTES = Metric(
    "library_bytes", "bytes", "What system libraries keep for themselves, such as buffers", Span.NOW
)
PEAK_BYTES = Metric(
    "peak_bytes", "bytes", "Held at the process's peak. With threads, an estimate", Span.RUN
)

# These are known even where frees cannot be seen.
HEAP_COUNTS = (ALLOCATIONS, ALLOCATED_BYTES)
FREED_METRICS = (LIVE_BYTES, PEAK_BYTES, LIVE_BLOCKS, SHORT_LIVED, LIBRARY_BYTES)
HEAP_METRICS = (*HEAP_COUNTS, *FREED_METRICS)
# These get no column in the terminal's tables, and no sum in their heading.
MINOR_METRICS = (LIVE_BLOCKS, SHORT_LIVED, LIBRARY_BYTES)


@dataclass(frozen=True)
class AllocationSite(AtLine):
    """A line on which a node's frame has allocated. Its tally is empty."""

"""A method's events, whether the tracer kept them or an ETDump lists them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

EXECUTE, STEP, LOAD = "Method::execute", "Method::step", "Program::load_method"
OPERATOR_CALL, DELEGATE_CALL = "OPERATOR_CALL", "DELEGATE_CALL"
KERNEL_PREFIX = "native_call_"

Place = tuple[int, int]  # a chain, and an instruction in it


@dataclass(eq=False)
class Event:
    """One of a method's events, over all its runs. Times are in the ticks of its source."""

    place: Place
    name: str  # a delegate's may be a number
    is_delegated: bool
    metadata: bytes = b""  # of its first run
    interval: tuple[int, int] = (0, 0)  # likewise
    values: Sequence[float] = ()  # of every run, or of a fair choice
    runs: int = 0
    total: float = 0
    least: float = 0
    most: float = 0
    latest_metadata: Sequence[bytes] = ()  # of a few later runs, in an ETDump
    is_in_nanoseconds: bool = False  # whatever unit the user names

    @property
    def is_method(self) -> bool:
        return not self.is_delegated and self.name in (EXECUTE, STEP, LOAD)

    @property
    def is_instruction(self) -> bool:
        return not self.is_delegated and self.place[0] >= 0 and self.name.endswith("_CALL")

    def contains(self, other: "Event") -> bool:
        return self.interval[0] <= other.interval[0] <= other.interval[1] <= self.interval[1]


@dataclass
class Method:
    name: str
    events: list[Event] = field(default_factory=list)
    backends: Sequence[str] = ()  # of its delegates, if they are known
    is_named: bool = False  # an ETDump does not say which method ran
    suffix: str = ""  # tells it from a method of that name in another program
    hint: str = ""  # text that may hold its name, if it has none

    @property
    def title(self) -> str:
        return self.name + self.suffix


def percentile(ordered: Sequence[float], share: float) -> float:
    """Between the nearest two, as the Inspector has it."""
    place = share * (len(ordered) - 1)
    low = int(place)
    high = min(low + 1, len(ordered) - 1)
    return ordered[low] + (ordered[high] - ordered[low]) * (place - low)

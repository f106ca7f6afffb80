"""Warns of whatever makes the state of a board's runtime incomplete or misleading."""

from typing import NamedTuple

from instrument.modules.etdump.events import NO_TRACING
from instrument.modules.etdump.settings import RUNS
from instrument.platforms.cortex_m.settings import CLOCK, ETDUMP_MEMORY, MEMORY, TASK
from instrument.platforms.cortex_m.state import SYSTICK_EXCEPTION, Clock, State
from instrument.profile.model import Profile

_LONGEST_SYSTICK_PERIOD = 2**24  # what the runtime sets, unless the program uses SysTick itself
_RAISE_MEMORY = f"raise {MEMORY.cmake}"


class _Warning(NamedTuple):
    text: str  # what follows "the firmware"
    loses_counts: bool = False


# These are the WARNING_ bits of runtime_modules/cortex_m/tracing.h.
_WARNINGS = {
    1 << 0: _Warning(f"lost calls, for want of memory; {_RAISE_MEMORY}", loses_counts=True),
    1 << 1: _Warning(
        f"had too many call paths; the rest are counted under [further paths]; {_RAISE_MEMORY}"
    ),
    1 << 2: _Warning(
        f"called too deeply, so some calls show nearer the root; counts are exact; {_RAISE_MEMORY}"
    ),
    1 << 3: _Warning(
        "switches between tasks that the hooks cannot tell apart, so the tree and its times may "
        f"be wrong; counts are exact; set {TASK.cmake}"
    ),
    1 << 4: _Warning(
        "ran unprivileged code, which cannot read the clock, so only interrupts timed it"
    ),
    1 << 5: _Warning(
        f"ran ExecuTorch methods more often than its ETDumps show; raise {RUNS.cmake}"
    ),
    1 << 6: _Warning(
        f"had no room for some of ExecuTorch's events; raise {ETDUMP_MEMORY.cmake}",
        loses_counts=True,
    ),
    1 << 7: _Warning(
        "gave a method a tracer of its own, so that method's events are only in its ETDump"
    ),
    1 << 8: _Warning(f"has no ExecuTorch events, because {NO_TRACING}"),
    1 << 9: _Warning(
        "lost calls that broke into a hook, as an NMI, a fault or an unprivileged task can",
        loses_counts=True,
    ),
    1 << 10: _Warning(
        "loaded more than 8 different ExecuTorch methods; the rest are not traced",
        loses_counts=True,
    ),
}


def _may_miss_systick_wraps(state: State) -> bool:
    """The runtime learns that SysTick has started again from a hook in SysTick's handler."""
    if state.clock != Clock.SYSTICK or state.systick_period >= _LONGEST_SYSTICK_PERIOD:
        return False
    thread_ids = {node.address for node in state.nodes.values() if node.is_root}
    return SYSTICK_EXCEPTION not in thread_ids


def add_warnings(profile: Profile, state: State) -> None:
    """Adds the warnings about one state to a profile, and marks it if counts are missing."""
    for bit, warning in _WARNINGS.items():
        if state.warnings & bit:
            profile.warn(f"the firmware {warning.text}")
            if warning.loses_counts:
                profile.complete = False
    has_calls = any(not node.is_root for node in state.nodes.values())
    if has_calls and not state.is_final:
        profile.warn("the firmware was still running; the profile holds what it had done by then")
        profile.complete = False
    if _may_miss_systick_wraps(state):
        profile.warn(
            f"SysTick starts again every {state.systick_period:,} ticks and no hook ran in its "
            f"handler, so longer stretches without a call read too short; see {CLOCK.cmake}"
        )
    if has_calls and state.clock != Clock.NONE and state.overhead == 0:
        profile.warn(f"the firmware's clock did not run; choose another with {CLOCK.cmake}")

"""Makes a Profile of the runtime's state."""

import math
from functools import cached_property
from pathlib import Path

from instrument.base.selection import Selection, parse_patterns
from instrument.formats.device_log import FIRMWARE, Stream
from instrument.formats.origin import origin_of
from instrument.formats.reader import Reading
from instrument.platforms.cortex_m import settings as options
from instrument.platforms.cortex_m.images import Image, find_images
from instrument.platforms.cortex_m.state import COUNTER, NO_CLOCK, SYSTICK, State, parse_snapshot
from instrument.profile.model import MEASURED, MERGED, Frame, Node, Profile, Thread
from instrument.symbols.resolve import Symbol, resolve

_MORE = f"raise {options.MEMORY.cmake}"
# By their bits in tracing.h, with whether counts are missing.
_DOUBTS = (
    (f"lost calls, for want of memory; {_MORE}", True),
    (f"had too many call paths; the rest are counted under [further paths]; {_MORE}", False),
    (f"called too deeply, so some calls show nearer the root; counts are exact; {_MORE}", False),
    (
        "switches between tasks that the hooks cannot tell apart, so the tree and its times may "
        f"be wrong; counts are exact; set {options.TASK.cmake}",
        False,
    ),
    ("ran unprivileged code, which cannot read the clock, so only interrupts timed it", False),
    (
        "ran ExecuTorch methods more often than its ETDumps show; raise INSTRUMENT_ETDUMP_RUNS",
        False,
    ),
    (f"had no room for some of ExecuTorch's events; raise {options.ETDUMP_MEMORY.cmake}", True),
    ("gave a method a tracer of its own, so that method's events are only in its ETDump", False),
    (
        "has no ExecuTorch events, because ExecuTorch was built without tracing; build it with "
        "-DEXECUTORCH_ENABLE_EVENT_TRACER=ON and -DEXECUTORCH_BUILD_DEVTOOLS=ON",
        False,
    ),
    ("lost calls that broke into a hook, as an NMI, a fault or an unprivileged task can", True),
    ("loaded more than 8 different ExecuTorch methods; the rest are not traced", True),
)
_EXCEPTIONS = {
    2: "NMI",
    3: "HardFault",
    4: "MemManage",
    5: "BusFault",
    6: "UsageFault",
    7: "SecureFault",
    11: "SVCall",
    12: "DebugMonitor",
    14: "PendSV",
    15: "SysTick",
}
_SYSTICK_LANE, _FIRST_IRQ, _FIRST_TASK = 15, 16, 512
_OWN_PERIOD = 2**24
_FIX = "give --symbols a folder with the ELF file that ran"


def unit_of(clock: int, hertz: float | None) -> tuple[str, float]:
    """And the size of a tick in it."""
    return ("s", 1 / hertz) if hertz else ("ticks" if clock == COUNTER else "cycles", 1)


def _lane_name(address: int, first_function: str) -> str:
    if address >= _FIRST_TASK:
        return f"task {first_function}"
    if address >= _FIRST_IRQ:
        return f"IRQ {address - _FIRST_IRQ}"
    return {0: "main", 1: "tasks", **_EXCEPTIONS}.get(address, f"exception {address}")


def _own_ticks(state: State) -> dict[int, float]:
    """Without the part of the hooks that they cannot time themselves."""
    ticks = {link: n.ticks - n.calls * state.cost_to_callee for link, n in state.nodes.items()}
    for node in (node for node in state.nodes.values() if node.parent):
        ticks[node.parent] -= node.calls * state.cost_to_caller
    return {link: max(round(value), 0) for link, value in ticks.items()}


def _note_doubts(profile: Profile, state: State) -> None:
    for bit, (warning, loses_counts) in enumerate(_DOUBTS):
        if state.doubts >> bit & 1:
            profile.warn(f"the firmware {warning}")
            profile.complete &= not loses_counts
    has_calls = any(node.parent for node in state.nodes.values())
    if has_calls and not state.is_final:
        profile.warn("the firmware was still running; the profile holds what it had done by then")
        profile.complete = False
    lanes = {node.address for node in state.nodes.values() if not node.parent}
    if state.clock == SYSTICK and state.systick_period < _OWN_PERIOD and _SYSTICK_LANE not in lanes:
        profile.warn(
            f"SysTick starts again every {state.systick_period:,} ticks and no hook ran in its "
            f"handler, so longer stretches without a call read too short; see {options.CLOCK.cmake}"
        )
    if has_calls and state.clock != NO_CLOCK and not state.overhead:
        profile.warn(f"the firmware's clock did not run; choose another with {options.CLOCK.cmake}")


class FirmwareReader:
    """For the boots in one input."""

    def __init__(self, reading: Reading, source: Path) -> None:
        self._reading, self._source = reading, source

    @cached_property
    def _images(self) -> list[Image]:
        return find_images(self._reading, self._source)

    def _image(self, profile: Profile, addresses: list[int], fingerprint: int) -> Image | None:
        image = next((i for i in self._images if i.has_code(addresses, fingerprint)), None)
        if not image:
            likeliest = [i for i in self._images if i.binary.runtime] or self._images
            other = likeliest[0].binary.path if likeliest else None
            cause = f"{other} is not the firmware that ran" if other else "no ELF file was found"
            profile.warn(f"{cause}, so functions show as addresses; {_FIX}")
        elif not image.binary.has_symbols:
            profile.warn(f"{image.binary.path} is stripped, so functions show as addresses; {_FIX}")
        return image

    def _frames(
        self, image: Image | None, addresses: set[int], unit: str, timing: str
    ) -> dict[int, Frame]:
        path = image.binary.path if image else Path("firmware")
        looked_into = addresses if self._reading.wants_inlined else ()
        symbols = resolve(path, "", math.inf, addresses, (), looked_into).symbols if image else {}
        origin = origin_of(path, self._reading.build_trees)
        frames = {0: Frame("[further paths]", "marker", unit=unit, clock="device", timing=timing)}
        for address in addresses:
            symbol = symbols.get(address) or Symbol(f"{address - 1:#010x}")
            file, full = origin.paths_of(symbol.file)
            frames[address] = Frame(
                *(symbol.name, "function", path.name, file, symbol.line, symbol.linkage_name),
                *(unit, "device", timing, full, origin.targets_of(symbol.file, True)),
                inlined=symbol.inlined,
            )
        return frames

    def add_stream(self, profile: Profile, run: str, stream: Stream) -> None:
        snapshot = stream.pipelines[FIRMWARE].snapshot
        try:
            if not snapshot:
                raise ValueError("its figures never arrived whole")
            self.add(profile, parse_snapshot(snapshot), run)
        except ValueError as error:
            profile.warn(f"a boot of the firmware is left out, because {error}")
            profile.complete = False

    def add(self, profile: Profile, state: State, run: str) -> None:
        _note_doubts(profile, state)
        addresses = [raw.address for raw in state.nodes.values() if raw.parent and raw.address]
        if not addresses:
            return
        image = self._image(profile, addresses, state.fingerprint)
        if note := image and image.binary.runtime:
            profile.selection = Selection(*map(parse_patterns, (note["allow"], note["block"])))
        hertz = self._reading.options.get(options.CPU_FREQUENCY.name) or state.hertz
        unit, tick = unit_of(state.clock, hertz)
        timing = MERGED if state.clock == NO_CLOCK else MEASURED
        frames = self._frames(image, set(addresses), unit, timing)
        program = image.binary.path.name if image else "firmware"
        own = _own_ticks(state)
        places: dict[int, tuple[Thread, Node]] = {}
        for link, raw in state.nodes.items():
            if not raw.parent:
                thread = Thread("", program, 0, raw.address, run=run, repeats=frozenset([run]))
                places[link] = thread, thread.root
                continue
            thread, parent = places[raw.parent]
            frame = profile.add_frame(frames[raw.address])
            if not thread.name:
                thread.name = _lane_name(thread.tid, frames[raw.address].name)
                profile.threads.append(thread)
            places[link] = thread, parent.child(frame)
            places[link][1].add(Node("", raw.calls if raw.address else None, own[link] * tick))
            if raw.address:
                thread.calls[frame] = thread.calls.get(frame, 0) + raw.calls

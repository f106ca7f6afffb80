"""Makes a Profile of what a log holds."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from instrument.base.errors import MALFORMED_DATA
from instrument.formats.device_log import Received, Stream
from instrument.modules.halide.description import Description, parse_description
from instrument.modules.halide.figures import (
    Share,
    count_entries,
    pipeline_record,
    site_frame,
    with_timing,
)
from instrument.modules.hexagon.snapshot import (
    CYCLES,
    PACKETS,
    TIMER,
    Context,
    Snapshot,
    parse_snapshot,
)
from instrument.profile.model import MEASURED, Frame, Profile, Thread

TIMER_HERTZ = 19.2e6
_NO_HOST = 1  # as a link


@lru_cache(maxsize=256)
def _description(data: bytes) -> Description:
    return parse_description(data.decode(errors="replace"))


def _unit(clock: int, hertz: float | None) -> tuple[str, float]:
    """And the size of a tick in it. Packets are not cycles, so no rate makes time of them."""
    if clock == PACKETS:
        return "packets", 1
    rate = TIMER_HERTZ if clock == TIMER else hertz
    return ("s", 1 / rate) if rate else ("cycles", 1)


@dataclass
class _Run:
    """Builds the threads of one stream."""

    profile: Profile
    name: str
    hertz: float | None

    def __post_init__(self) -> None:
        self._threads: dict[tuple[int, str], Thread] = {}

    def _thread(self, lane: int, link: str) -> Thread:
        """Each place in the host that the DSP was called from needs a tree of its own."""
        if (lane, link) not in self._threads:
            is_first = all(known != lane for known, _ in self._threads)
            pid = int(self.name, 16) % 2**31
            thread = Thread(f"DSP {lane}", "hexagon", pid, lane, int(is_first), link=link)
            thread.run, thread.repeats = self.name, frozenset([self.name])
            self._threads[lane, link] = thread
            self.profile.threads.append(thread)
        return self._threads[lane, link]

    def _share(self, description: Description, frames: list[Frame], context: Context) -> Share:
        """Offloaded code hangs directly under the pipeline, without the host's sites between."""
        tops = [0] if description.sites[0].is_on_dsp else []
        tops += [
            site.parent
            for number, site in enumerate(description.sites)
            if site.is_on_dsp
            and not description.sites[site.parent].is_on_dsp
            and any(
                description.has_run(below, context.words) for below in description.under(number)
            )
        ]
        threads = {
            top: self._thread(context.lane, f"{context.link}:{top}" * (context.link != _NO_HOST))
            for top in tops or [0]
        }
        nodes = {top: thread.root.child(frames[0].id) for top, thread in threads.items()}
        first = next(iter(threads))
        return Share(context.words, threads[first], {0: nodes[first], **nodes})

    def add(self, description: Description, snapshot: Snapshot) -> None:
        unit, tick = _unit(snapshot.clock, self.hertz)
        words = [context.words for context in snapshot.contexts]
        suffix = "" if description.sites[0].is_on_dsp else " (Hexagon)"
        frames = [
            with_timing(site_frame(description, site, unit), site, words, can_sample=False)
            for site in description.sites
        ]
        frames = [replace(f, module=f.module + suffix, clock="device") for f in frames]
        shares = [self._share(description, frames, context) for context in snapshot.contexts]
        overheads: Counter[str] = Counter()
        for share in shares:
            count_entries(description, frames, share)
            for number in share.nodes:
                own, overhead = description.times(number, share.words)
                overheads[frames[number].id] += overhead
                while number and frames[number].timing != MEASURED:
                    number = description.sites[number].parent
                share.nodes[number].self_time += own * tick
            for number, node in share.nodes.items():
                if node.frame == frames[number].id or frames[number].id in share.thread.calls:
                    self.profile.add_frame(frames[number])
        record = pipeline_record(description, frames, shares, is_on_dsp=True)
        for row in record["sites"]:
            row["overhead"] = overheads.pop(row["frame"], 0) * tick
        record["overhead"] = overheads[frames[0].id] * tick
        self.profile.details.setdefault("hexagon", []).append(record)


def _doubt(profile: Profile, warning: str) -> None:
    profile.warn(warning)
    profile.complete = False


def _add_pipeline(run: _Run, received: Received) -> None:
    profile = run.profile
    try:
        if not received.description or not received.snapshot:
            raise ValueError(
                f"its {'figures' if received.description else 'description'} never arrived whole"
            )
        description, snapshot = (
            _description(received.description),
            parse_snapshot(received.snapshot),
        )
    except ValueError as error:
        _doubt(profile, f"a pipeline is left out, because {error}")
        return
    try:  # on a profile of its own first, so that a failure leaves no half of it behind
        _Run(Profile(), run.name, run.hertz).add(description, snapshot)
    except MALFORMED_DATA:
        _doubt(profile, "a pipeline is left out, because its figures do not fit its description")
        return
    run.add(description, snapshot)
    if not snapshot.is_final:
        _doubt(
            profile,
            f"the log ends before {description.name} was unloaded, so its latest runs may be "
            "missing",
        )
    if snapshot.tasks_lost:
        _doubt(
            profile, "the DSP's hooks ran out of memory or lanes; raise INSTRUMENT_HEXAGON_MEMORY"
        )
    if run.hertz and snapshot.clock != CYCLES:
        profile.warn("--dsp-frequency is ignored where the clock does not count cycles")


def add_stream(profile: Profile, name: str, stream: Stream, hertz: float | None) -> None:
    """Adds what one load of the DSP's hooks printed. `hertz` is the rate of its cycles."""
    run = _Run(profile, name, hertz)
    for _, received in sorted(stream.pipelines.items()):
        _add_pipeline(run, received)

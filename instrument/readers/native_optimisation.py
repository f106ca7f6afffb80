"""Warns if a recording's time was spent in code that was compiled without optimisation."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from instrument.formats.recording import RawObject, Recording
from instrument.symbols.optimisation import Optimisation, RanFunction, optimisation_warnings
from instrument.symbols.resolve import Resolved

_Source = tuple[str, bool | None]  # a source file, and whether it was optimised


def _cpu_ticks(recording: Recording) -> dict[int, float]:
    """Returns each frame's own time on a processor, by its number."""
    ticks: dict[int, float] = defaultdict(float)
    for thread in recording.threads.values():
        nodes = {}
        for index, (_, frame, _, own, waiting) in thread.nodes():
            nodes[index] = frame, max(own - waiting, 0)
        samples = [sample for sample in thread.samples() if {*sample[:2]} <= nodes.keys()]
        samples_under: Counter[int] = Counter()
        for timed, _, count in samples:
            samples_under[timed] += count
        for timed, leaf, count in samples:
            ticks[nodes[leaf][0]] += nodes[timed][1] * count / samples_under[timed]
        for index in nodes.keys() - samples_under.keys():
            frame, own = nodes[index]
            ticks[frame] += own
    return ticks


class OptimisationCheck:
    """Reads each binary once, for all recordings."""

    def __init__(self, resolved: Mapping[RawObject, Resolved]) -> None:
        self._resolved = resolved
        self._optimisations: dict[RawObject, Optimisation] = {}

    def _read_binaries(self, recording: Recording) -> list[Optimisation]:
        binaries = recording.profiled_objects() & self._resolved.keys()
        for binary in binaries - self._optimisations.keys():
            self._optimisations[binary] = Optimisation(self._resolved[binary].debug_file)
        return [self._optimisations[binary] for binary in binaries]

    def _frames_by_source(self, recording: Recording) -> dict[_Source, list[int]]:
        """Returns the numbers of the frames that have hooks."""
        by_object: dict[int, list[int]] = defaultdict(list)
        for number, frame in recording.frames.items():
            if frame.is_counted:
                by_object[frame.object].append(number)
        found: dict[_Source, list[int]] = defaultdict(list)
        for object_number, binary in recording.objects.items():
            if binary not in self._optimisations:
                continue
            symbols = self._resolved[binary].symbols
            is_optimised = cache(self._optimisations[binary].of)
            for number in by_object[object_number]:
                symbol = symbols.get(recording.frames[number].address)
                if symbol and symbol.file:
                    found[symbol.file, is_optimised(symbol.file)].append(number)
        return found

    def warnings(self, recording: Recording) -> list[str]:
        """Returns at most one warning."""
        if not any(found.is_lacking_anywhere for found in self._read_binaries(recording)):
            return []
        frames_by_source = self._frames_by_source(recording)

        # Times matter only if there is code of both kinds, and adding them up is slow.
        is_mixed = {True, False} <= {is_optimised for _, is_optimised in frames_by_source}
        ticks = _cpu_ticks(recording) if is_mixed else {}
        functions = []
        for (file, is_optimised), frames in frames_by_source.items():
            time = sum(ticks.get(number, 0) for number in frames)
            functions.append(RanFunction(file, is_optimised, time))
        return optimisation_warnings(functions)

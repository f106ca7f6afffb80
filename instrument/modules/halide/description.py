"""What a pipeline says about itself: see runtime_modules/halide/pass/description.cpp."""

import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

VERSION = 1
# As in runtime_modules/halide/task.h.
ARGUMENT_SETS = 8
_LAYOUT_USED = 5  # from the word count on

Words = Mapping[int, int]  # by place; absent ones are zero
Sum = Sequence[int]  # each word's place, then its factor


def evaluate(terms: Sum, words: Words) -> int:
    pairs = zip(terms[::2], terms[1::2], strict=True)
    return sum(words.get(place, 0) * factor for place, factor in pairs)


def _is_sum(terms: Sum) -> bool:
    return len(terms) % 2 == 0 and all(isinstance(term, int) for term in terms)


class Site(NamedTuple):
    parent: int
    kind: str
    name: str
    func: str
    traits: str
    entries: Sum
    untimed_entries: Sum
    repeats: Sum  # a loop's iterations, or the points that an update stores
    switches: Sequence[int]

    @property
    def is_parallel(self) -> bool:
        return "p" in self.traits

    @property
    def is_marked(self) -> bool:
        return "m" in self.traits

    @property
    def is_on_dsp(self) -> bool:
        return "d" in self.traits

    def was_always_timed(self, words: Words) -> bool:
        return not evaluate(self.untimed_entries, words) and not any(map(words.get, self.switches))


class Func(NamedTuple):
    name: str
    memory_slot: int  # negative if it is inlined
    places: str  # where it is computed: h for the host, d for a DSP
    computed: Sum | None
    needed: Sum | None
    stack_bytes: int


class Argument(NamedTuple):
    name: str
    role: str
    type: str
    dimensions: int

    def __str__(self) -> str:
        shape = "" if self.role == "scalar" else f"[{self.dimensions}D]"
        return f"{self.name}: {self.type}{shape}"

    def take_value(self, words: Iterator[int]) -> Any:
        if self.role != "scalar":
            return [next(words) for _ in range(self.dimensions)]
        bits = struct.pack("<Q", next(words))
        if "float" in self.type:
            # Short enough for 0.1f to read as 0.1. Text for what JSON has no number for.
            text = f"{struct.unpack('<d', bits)[0]:.{17 if '64' in self.type else 7}g}"
            return text if "n" in text else float(text)
        return struct.unpack("<q" if self.type.startswith("int") else "<Q", bits)[0]


class Memory(NamedTuple):
    allocations: int
    allocated_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class Description:
    name: str
    target: str
    arguments: list[Argument]
    sites: list[Site]
    funcs: list[Func]
    loop_nest: list[str]
    finished: Sum
    word_count: int
    value_count: int
    values_at: int
    func_count: int
    memory_at: int

    @property
    def signature(self) -> str:
        inputs = ", ".join(str(a) for a in self.arguments if a.role != "output")
        outputs = ", ".join(str(a) for a in self.arguments if a.role == "output")
        return f"{self.name}({inputs}) -> {outputs}"

    def under(self, top: int) -> set[int]:
        """A site with all that lie in it. Parents come first."""
        found = {top}
        for number, site in enumerate(self.sites):
            if number and site.parent in found:
                found.add(number)
        return found

    def has_run(self, number: int, words: Words) -> bool:
        """A thread of the pool may have only iterations, or only time."""
        site = self.sites[number]
        counts = (evaluate(site.entries, words), evaluate(site.repeats, words))
        return any((*counts, *self.times(number, words)))

    def times(self, number: int, words: Words) -> tuple[int, int]:
        """A site's self time and its hooks' overhead. Only a DSP keeps them in its words."""
        place = self.word_count + 2 * number
        return words.get(place, 0), words.get(place + 1, 0)

    def argument_sets(self, words: Words) -> Iterator[tuple[dict[str, Any], int]]:
        """Each with its number of runs."""
        size = 1 + self.value_count
        for start in range(self.values_at, self.values_at + ARGUMENT_SETS * size, size):
            if runs := words.get(start, 0):
                row = (words.get(place, 0) for place in range(start + 1, start + size))
                valued = (argument for argument in self.arguments if argument.type != "pointer")
                yield {argument.name: argument.take_value(row) for argument in valued}, runs

    def memory(self, slot: int, words: Words) -> Memory:
        size = len(Memory._fields)
        return Memory(*(words.get(self.memory_at + slot * size + i, 0) for i in range(size)))


def _sums_in(description: Description) -> Iterator[Sum]:
    yield description.finished
    for site in description.sites:
        yield from (site.entries, site.untimed_entries, site.repeats)
    for func in description.funcs:
        yield from filter(None, (func.computed, func.needed))


def parse_description(text: str) -> Description:
    """Raises ValueError if it is damaged, or from a later release."""
    try:
        heading, numbers, facts_text = text.split("\n", 2)
        _, version, name = heading.split(" ", 2)
        if int(version) > VERSION:
            raise ValueError("a pipeline is described in a newer way")
        _, _, *layout = map(int, numbers.split())
        layout, parents = layout[:_LAYOUT_USED], layout[_LAYOUT_USED:]
        facts = json.loads(facts_text)
        if any(parent >= max(site, 1) or parent < 0 for site, parent in enumerate(parents)):
            raise ValueError("a pipeline's sites form no tree")
        description = Description(
            name,
            facts["target"],
            [Argument(*row) for row in facts["arguments"]],
            [Site(parent, *row) for parent, row in zip(parents, facts["sites"], strict=True)],
            [Func(*row) for row in facts["funcs"]],
            facts["loop_nest"],
            facts["finished"],
            *layout,
        )
        if not all(map(_is_sum, _sums_in(description))) or not description.sites:
            raise ValueError("a pipeline's counts are described wrongly")
        return description
    except (KeyError, TypeError) as error:
        raise ValueError("a pipeline's description is incomplete") from error

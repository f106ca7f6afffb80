"""What the host's hooks stored in a process's profile file."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from instrument.modules.api import Records
from instrument.modules.halide.description import Description, Words, parse_description
from instrument.modules.halide.figures import (
    Share,
    count_entries,
    pipeline_record,
    site_frame,
    with_timing,
)
from instrument.profile.model import Frame, Node, Thread

# runtime_modules/halide/halide.h
_PIPELINE = struct.Struct("<5xQ")
_CONTEXT = struct.Struct("<5xQQII")


class _Context(NamedTuple):
    pipeline: int
    link: int
    thread: int
    node: int
    words: Words


def _context(data: bytes) -> _Context:
    words = enumerate(struct.iter_unpack("<Q", data[_CONTEXT.size :]))
    return _Context._make([*_CONTEXT.unpack_from(data), {at: w for at, (w,) in words if w}])


class HostRecords(Records):
    def __init__(self, records: Sequence[bytes], can_sample: bool) -> None:
        super().__init__()
        self._descriptions: dict[int, Description] = {
            _PIPELINE.unpack_from(data)[0]: parse_description(
                data[_PIPELINE.size :].decode(errors="replace")
            )
            for data in records
            if data.startswith(b"P")
        }
        self._contexts: dict[int, list[_Context]] = {}
        words: dict[int, list[Words]] = {pipeline: [] for pipeline in self._descriptions}
        for context in (_context(data) for data in records if data.startswith(b"C")):
            if context.pipeline in words:
                self._contexts.setdefault(context.thread, []).append(context)
                words[context.pipeline].append(context.words)
        self._frames = {
            pipeline: [
                with_timing(site_frame(description, site), site, words[pipeline], can_sample)
                for site in description.sites
            ]
            for pipeline, description in self._descriptions.items()
        }
        self._shares: dict[int, list[Share]] = {pipeline: [] for pipeline in self._descriptions}

    def frames(self) -> dict[str, Frame]:
        return {
            f"{pipeline} {site}": frame
            for pipeline, frames in self._frames.items()
            for site, frame in enumerate(frames)
        }

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        for context in self._contexts.get(number, ()):
            if context.node in nodes:
                share = Share(context.words, thread, {0: nodes[context.node]})
                pipeline = context.pipeline
                count_entries(self._descriptions[pipeline], self._frames[pipeline], share)
                self._shares[pipeline].append(share)
                for site, node in share.nodes.items():
                    if self._descriptions[pipeline].sites[site].kind == "offload":
                        node.links += (f"{context.link}:{site}",)

    def details(self) -> list[Any]:
        return [
            pipeline_record(self._descriptions[pipeline], self._frames[pipeline], shares)
            for pipeline, shares in self._shares.items()
            if shares
        ]

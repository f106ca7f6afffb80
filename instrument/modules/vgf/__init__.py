"""Vulkan data graphs, through a layer: device times, and Arm's neural statistics."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.base.errors import Code, InstrumentError, Problem
from instrument.base.settings import Setting, Settings, boolean, one_of, whole_number
from instrument.modules.api import Diagnosis, Module, Records, RunSetup
from instrument.modules.vgf.planning import (
    layer_compiler,
    megabytes_flag,
    switch_layer_on,
    vulkan_users,
)
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution

if TYPE_CHECKING:
    from instrument.base.selection import Chooser
    from instrument.formats.reader import Reading
    from instrument.modules.api import Section
    from instrument.profile.totals import Row

STATISTICS = Setting(
    boolean,
    "The gate for Arm's neural statistics",
    environment="EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS",
)
MODE = Setting(
    one_of("0", "1"),
    "Which statistics the driver collects: 0 for statistics0, or 1 for statistics1",
    "0",
    environment="INSTRUMENT_VGF_STATISTICS_MODE",
)
MEGABYTES = Setting(
    whole_number,
    "The most that a process keeps of neural statistics",
    "64",
    "INSTRUMENT_VGF_MEGABYTES",
    "INSTRUMENT_VGF_MEGABYTES",
)
DISABLE = Setting(
    str, "If set, Vulkan does not load the layer", environment="INSTRUMENT_VGF_DISABLE"
)


def _header_flags(environment: Mapping[str, str]) -> list[str]:
    return [f"-I{sdk}/include" for sdk in filter(None, [environment.get("VULKAN_SDK")])]


class Vgf(Module):
    name = "vgf"
    settings = (STATISTICS, MODE, MEGABYTES, DISABLE)
    frame_kinds = MappingProxyType({"dispatch": "", "kernel": "op"})

    def problem_with(self, build: Build) -> Problem | None:
        if not vulkan_users(build):
            return Problem(Code.NOT_APPLICABLE, "no program or shared library links Vulkan")
        if not layer_compiler(build):
            return Problem(Code.UNSUPPORTED, "there is no C++ compiler for its layer")
        return None

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.plan.runtime import SAMPLER

        result = switch_layer_on(build, targets, settings[MEGABYTES])
        result.required = [SAMPLER]
        result.skipped = {target.name: "it does not link Vulkan" for target in targets}
        if build.system != "Android":
            result.footprint = ["a Vulkan layer, which the program names in XDG_CONFIG_DIRS"]
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.base.tools import find_tool
        from instrument.modules.vgf.building import header_version

        try:
            header_version(
                [find_tool("c++", "g++", "clang++") or "c++", *_header_flags(os.environ)]
            )
        except InstrumentError as error:
            return [Diagnosis(self.name, False, str(error))]
        return [Diagnosis(self.name, True, "for programs that use VK_ARM_data_graph")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[RunSetup]:
        from instrument.base.folders import state_folder
        from instrument.base.tools import require_tool
        from instrument.modules.vgf.building import layer_environment, layer_folder

        for setting in (MODE, MEGABYTES):
            setting.read(setting.environment, environment)
        flags = [megabytes_flag(int(MEGABYTES.default)), *_header_flags(environment)]
        compiler = [require_tool("c++", "g++", "clang++")]
        folder = layer_folder(compiler, flags, state_folder() / "cache")
        yield RunSetup(layer_environment(folder, environment))

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.modules.vgf.reading import LayerRecords

        return LayerRecords(self.without_padding(records))

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.modules.vgf.summary import summarise

        return summarise(records)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.modules.vgf.summary import sections

        return sections(records)

    def files(self, records: Sequence[Any]) -> Iterable[tuple[str, bytes]]:
        from instrument.modules.vgf.summary import files

        return files(records)


MODULE = Vgf()

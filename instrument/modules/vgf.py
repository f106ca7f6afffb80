"""Vulkan data graphs, through a layer: device times, and Arm's neural statistics."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from instrument.errors import InstrumentError
from instrument.generate.build import Build, Target
from instrument.generate.plan import Contribution
from instrument.modules.interface import Addition, Diagnosis, Module, Records
from instrument.settings import Setting, Settings, gate, one_of, whole_number
from instrument.vgf.planning import layer_compiler, megabytes_flag, switch_layer_on, vulkan_users

if TYPE_CHECKING:
    from instrument.profile.totals import Row
    from instrument.readers.interface import Reading
    from instrument.selection import Chooser
    from instrument.views.section import Section

STATISTICS = Setting(
    gate,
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

    def obstacle(self, build: Build) -> str | None:
        if not vulkan_users(build):
            return "no program or shared library links Vulkan"
        return None if layer_compiler(build) else "there is no C++ compiler for its layer"

    def plan(self, build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
        from instrument.modules.functions import SAMPLER

        result = switch_layer_on(build, targets, settings[MEGABYTES])
        result.required = [SAMPLER]
        result.skipped = {target.name: "it does not link Vulkan" for target in targets}
        if build.system != "Android":
            result.footprint = ["a Vulkan layer, which the program names in XDG_CONFIG_DIRS"]
        return result

    def diagnose(self) -> list[Diagnosis]:
        from instrument.host import find_tool
        from instrument.vgf.building import header_version

        try:
            header_version(
                [find_tool("c++", "g++", "clang++") or "c++", *_header_flags(os.environ)]
            )
        except InstrumentError as error:
            return [Diagnosis(self.name, False, str(error))]
        return [Diagnosis(self.name, True, "for programs that use VK_ARM_data_graph")]

    @contextmanager
    def added_to_run(self, environment: Mapping[str, str]) -> Iterator[Addition]:
        from instrument.locations import state_folder
        from instrument.toolbox import find_program
        from instrument.vgf.building import layer_environment, layer_folder

        for setting in (MODE, MEGABYTES):
            setting.read(setting.environment, environment)
        flags = [megabytes_flag(int(MEGABYTES.default)), *_header_flags(environment)]
        compiler = [find_program("c++", "g++", "clang++")]
        folder = layer_folder(compiler, flags, state_folder() / "cache")
        yield Addition(layer_environment(folder, environment))

    def open_records(self, records: Sequence[bytes], reading: Reading, can_sample: bool) -> Records:
        from instrument.vgf.records import LayerRecords

        return LayerRecords(self.kept(records))

    def summarise(self, records: list[Any], chooser: Chooser) -> list[Any]:
        from instrument.vgf.summary import summarise

        return summarise(records)

    def sections(self, records: Sequence[Any], frames: Mapping[str, Row]) -> Iterable[Section]:
        from instrument.vgf.summary import sections

        return sections(records)

    def files(self, records: Sequence[Any]) -> Iterable[tuple[str, bytes]]:
        from instrument.vgf.summary import files

        return files(records)


MODULE = Vgf()

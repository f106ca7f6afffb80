"""Builds the layer: as a step of the project's build, or for `instrument run`."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from instrument.base.cache import cached, compiler_key, sources_key, writable_cache
from instrument.base.errors import InstrumentError
from instrument.base.tools import listed_flags, run_tool
from instrument.modules.vgf.planning import FOLDER, LOCATOR
from instrument.plan.runtime import runtime_object

LIBRARY = "libVkLayer_instrument.so"
FLAGS = ("-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE")
# The loader unloads a layer with the last instance, but the runtime inside must stay.
_LINK = ("-shared", "-pthread", "-Wl,-z,nodelete,--build-id,--eh-frame-hdr")
_MANIFESTS = "vulkan/implicit_layer.d"
_ALREADY_FOUND = "_INSTRUMENT_VGF_LAYER"  # as in locator.c


def header_version(command: Sequence[str]) -> list[str]:
    try:
        macros = run_tool(*command, "-dM", "-E", "-xc++", "-includevulkan/vk_layer.h", os.devnull)
    except InstrumentError:
        raise InstrumentError(
            f"{command[0]} finds no Vulkan headers", "install libvulkan-dev or the like"
        ) from None
    return sorted(line for line in macros.splitlines() if " VK_HEADER_VERSION" in line)


def layer_folder(compiler: Sequence[str], flags: Sequence[str], fallback: Path) -> Path:
    """In the cache, with the library and its manifest."""
    command, cache = [*compiler, *FLAGS, *flags], writable_cache("vgf", fallback)
    key = compiler_key(compiler), flags, header_version(command), sources_key(FOLDER)
    runtime = runtime_object(compiler, cache, "vgf")

    def make(folder: Path) -> None:
        (folder / _MANIFESTS).mkdir(parents=True)
        shutil.copyfile(FOLDER / "manifest.json", folder / _MANIFESTS / "instrument.json")
        inputs = (FOLDER / "layer.cpp", runtime, f"-Wl,--version-script={FOLDER / 'exports.map'}")
        # An app need not carry the shared C++ library.
        own = ["-static-libstdc++"] * ("android" in run_tool(*compiler, "-dumpmachine"))
        run_tool(*command, "-std=c++17", *_LINK, *own, *inputs, "-ldl", "-o", folder / LIBRARY)

    return cached(cache, "layer", (key, runtime.name), make)


def layer_environment(folder: Path, before: Mapping[str, str]) -> dict[str, str]:
    if ":" in str(folder):
        raise InstrumentError(
            f"a search path cannot hold the colon in {folder}", "set XDG_CACHE_HOME elsewhere"
        )
    usual, only = before.get("XDG_CONFIG_DIRS") or "/etc/xdg", before.get("VK_IMPLICIT_LAYER_PATH")
    more = {} if only is None else {"VK_IMPLICIT_LAYER_PATH": f"{only}:{folder / _MANIFESTS}"}
    return {"XDG_CONFIG_DIRS": f"{usual}:{folder}", _ALREADY_FOUND: str(folder), **more}


def main() -> int:
    """If the layer does not compile, the build goes on, and reports say that it is missing."""
    name, megabytes, *compiler, includes = sys.argv[1:]
    folder = Path(name)
    flags = [megabytes, *listed_flags("-I", includes)]
    (folder / _MANIFESTS / "instrument.json").unlink(missing_ok=True)
    try:
        shutil.copytree(layer_folder(compiler, flags, folder / "cache"), folder, dirs_exist_ok=True)
    except InstrumentError as error:
        print(InstrumentError(f"graphs are not timed, because {error}").sentence(), file=sys.stderr)
    run_tool(*compiler, *FLAGS, "-c", "-xc", FOLDER / "locator.c", "-o", folder / LOCATOR)
    return 0

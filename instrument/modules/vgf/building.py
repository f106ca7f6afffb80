"""Compiles the Vulkan layer: as a step of the project's build, or for `instrument run`."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from instrument.base.cache import cached, compiler_key, sources_key, writable_cache
from instrument.base.errors import InstrumentError
from instrument.base.folders import state_folder
from instrument.base.tools import find_tool, listed_flags, require_tool, run_tool
from instrument.modules.vgf.planning import LOCATOR_OBJECT, SOURCES, megabytes_flag
from instrument.modules.vgf.settings import MEGABYTES
from instrument.plan.runtime import runtime_object

FLAGS = ("-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE")

# Vulkan unloads a layer with the last instance, but the runtime inside must stay: hence nodelete.
_LINK_FLAGS = ("-shared", "-pthread", "-Wl,-z,nodelete,--build-id,--eh-frame-hdr")
_COMPILER_NAMES = ("c++", "g++", "clang++")
_LIBRARY = "libVkLayer_instrument.so"  # manifest.json names it too

# These are the same as in runtime_modules/vgf/locator.c.
_MANIFEST_FOLDER = "vulkan/implicit_layer.d"
_MANIFEST = f"{_MANIFEST_FOLDER}/instrument.json"
_DEFAULT_CONFIG_DIRS = "/etc/xdg"
_ALREADY_FOUND = "_INSTRUMENT_VGF_LAYER"


def _sdk_flags(environment: Mapping[str, str]) -> list[str]:
    sdk = environment.get("VULKAN_SDK")
    if not sdk:
        return []
    return [f"-I{sdk}/include"]


def _header_version(command: Sequence[str]) -> list[str]:
    """Returns the macros that give the version of the Vulkan headers which a compiler finds."""
    try:
        macros = run_tool(*command, "-dM", "-E", "-xc++", "-includevulkan/vk_layer.h", os.devnull)
    except InstrumentError:
        raise InstrumentError(
            f"{command[0]} finds no Vulkan headers", "install libvulkan-dev or the like"
        ) from None
    return sorted(line for line in macros.splitlines() if " VK_HEADER_VERSION" in line)


def check_headers(environment: Mapping[str, str]) -> None:
    """Raises InstrumentError unless this machine's C++ compiler finds Vulkan's headers."""
    compiler = find_tool(*_COMPILER_NAMES) or _COMPILER_NAMES[0]
    _header_version([compiler, *_sdk_flags(environment)])


def _build_layer(compiler: Sequence[str], flags: Sequence[str], fallback_cache: Path) -> Path:
    """Returns a folder in the cache that holds the layer's library and its manifest."""
    command = [*compiler, *FLAGS, *flags]
    cache = writable_cache("vgf", fallback_cache)
    headers = _header_version(command)
    runtime = runtime_object(compiler, cache, "vgf")

    def make(folder: Path) -> None:
        (folder / _MANIFEST_FOLDER).mkdir(parents=True)
        shutil.copyfile(SOURCES / "manifest.json", folder / _MANIFEST)
        options = ["-std=c++17", *_LINK_FLAGS, f"-Wl,--version-script={SOURCES / 'exports.map'}"]
        if "android" in run_tool(*compiler, "-dumpmachine"):
            options.append("-static-libstdc++")  # an app need not carry the shared C++ library
        inputs = (SOURCES / "layer.cpp", runtime, "-ldl")
        run_tool(*command, *options, *inputs, "-o", folder / _LIBRARY)

    key = (compiler_key(compiler), flags, headers, sources_key(SOURCES), runtime.name)
    return cached(cache, "layer", key, make)


def build_for_run(environment: Mapping[str, str]) -> Path:
    """Builds the layer with this machine's compiler and headers, and returns its folder."""
    compiler = [require_tool(*_COMPILER_NAMES)]
    flags = [megabytes_flag(int(MEGABYTES.default)), *_sdk_flags(environment)]
    return _build_layer(compiler, flags, state_folder() / "cache")


def loader_environment(folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables to set so that Vulkan's loader finds the layer in `folder`."""
    if ":" in str(folder):
        raise InstrumentError(
            f"a search path cannot hold the colon in {folder}", "set XDG_CACHE_HOME elsewhere"
        )
    config_dirs = environment.get("XDG_CONFIG_DIRS") or _DEFAULT_CONFIG_DIRS
    variables = {"XDG_CONFIG_DIRS": f"{config_dirs}:{folder}", _ALREADY_FOUND: str(folder)}
    # If this variable is set, the loader looks for implicit layers nowhere else.
    layer_path = environment.get("VK_IMPLICIT_LAYER_PATH")
    if layer_path is not None:
        variables["VK_IMPLICIT_LAYER_PATH"] = f"{layer_path}:{folder / _MANIFEST_FOLDER}"
    return variables


def main() -> int:
    """Runs the build step that planning.py plans. It makes the layer and the locator.

    If the layer does not compile, the build goes on, and reports say that the layer is missing.
    """
    folder_name, budget_flag, *compiler, includes = sys.argv[1:]
    folder = Path(folder_name)
    flags = [budget_flag, *listed_flags("-I", includes)]
    (folder / _MANIFEST).unlink(missing_ok=True)  # so that an older layer is not found instead
    try:
        layer = _build_layer(compiler, flags, folder / "cache")
        shutil.copytree(layer, folder, dirs_exist_ok=True)
    except InstrumentError as error:
        print(error.with_prefix("graphs are not timed, because ").sentence(), file=sys.stderr)
    run_tool(*compiler, *FLAGS, "-c", "-xc", SOURCES / "locator.c", "-o", folder / LOCATOR_OBJECT)
    return 0

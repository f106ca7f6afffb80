"""Which targets use Vulkan, and what switches the layer on in them."""

import re
import shutil
from collections.abc import Sequence

from instrument.base.folders import GENERATED, RUNTIME_MODULES
from instrument.plan.build import LINKED_TYPES, Build, Target
from instrument.plan.files import step_script
from instrument.plan.model import Contribution, Step, TargetChange

FOLDER = RUNTIME_MODULES / "vgf"
LOCATOR = "locator.o"
_STEP = "instrument_vgf"
# ExecuTorch's backend loads Vulkan by itself.
_LIBRARY = re.compile(
    r"(?<![\w/.])(Vulkan::\w+|(-l)?vulkan|volk(::\w+|_headers)?|vgf_backend)(?![\w/.-])"
    r"|/lib(vulkan\.so|vgf_backend\.)"
)


def _links_it_directly(target: Target) -> bool:
    return bool(_LIBRARY.search(target.properties.get("LINK_LIBRARIES", "")))


def vulkan_users(build: Build) -> list[Target]:
    names = ("LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES")
    if not any(_LIBRARY.search(t.properties.get(n, "")) for t in build.targets for n in names):
        return []
    linked = (target for target in build.targets if target.type in LINKED_TYPES)
    return [target for target in linked if _LIBRARY.search(build.links_of(target))]


def layer_compiler(build: Build) -> Sequence[str]:
    """The layer is C++, though the project may not be."""
    if "CXX" in build.compilers:
        return build.compilers["CXX"].command
    is_cross = build.directories[0].variables.get("CMAKE_CROSSCOMPILING", "").upper() == "TRUE"
    return [] if is_cross else [*filter(None, [shutil.which("c++")])]


def megabytes_flag(megabytes: int) -> str:
    return f"-DINSTRUMENT_VGF_MEGABYTES={megabytes}"


def switch_layer_on(build: Build, chosen: Sequence[Target], megabytes: int) -> Contribution:
    users = vulkan_users(build)
    compiled = [target for target in build.targets if target.type != "INTERFACE_LIBRARY"]
    # The backend has headers of its own, which it does not pass on.
    donors = [t for t in compiled if t.name == "vgf_backend"]
    donor = (donors or [*filter(_links_it_directly, compiled), *users])[0]

    folder = build.binary_dir / GENERATED / "vgf"
    code, script = str(folder / LOCATOR), str(folder / "build")
    arguments = [str(folder), megabytes_flag(megabytes), *layer_compiler(build)]
    includes = f"=$<JOIN:$<TARGET_PROPERTY:{donor.name},INCLUDE_DIRECTORIES>,|>"
    result = Contribution(
        files=[step_script("vgf/build", "instrument.modules.vgf.building", arguments, FOLDER)],
        steps=[Step(_STEP, code, (script, includes), (script,), "the Vulkan layer")],
    )
    for target in (target for target in chosen if target in users):
        result.injected[target.name] = TargetChange(
            link_options={"": [code]}, dependencies=[_STEP], link_depends=[code]
        )
    return result

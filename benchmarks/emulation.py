"""Arm's emulation layer on lavapipe, and tiny.vgf for its scenario-runner. Tests use it too."""

import json
import struct
import sys
import sysconfig
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "examples" / "vgf"
MODEL = EXAMPLE / "tiny.vgf"
HEADERS = Path(sys.prefix, "vulkan-headers", "include")
_PACKAGES = Path(sysconfig.get_path("platlib"))
_LAYERS = _PACKAGES / "emulation_layer" / "deploy"
RUNNER = _PACKAGES / "scenario_runner" / "binaries" / "bin" / "scenario-runner"
EXAMPLE_OPTIONS = (f"-DVulkan_INCLUDE_DIR={HEADERS}", f"-DVGF_ROOT={_PACKAGES}/vgf_lib/binaries")

LAVAPIPE = {"VK_ICD_FILENAMES": "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json"}
ENVIRONMENT = {
    **LAVAPIPE,
    "LD_LIBRARY_PATH": str(_LAYERS / "lib"),
    # Debian's loader takes the order of layers from here.
    "VK_LAYER_PATH": ":".join(
        f"{_LAYERS}/share/vulkan/explicit_layer.d/VkLayer_{name}.json"
        for name in ("Graph", "Tensor")
    ),
    "VK_INSTANCE_LAYERS": "VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation",
}


def write_scenario(folder: Path) -> Path:
    """An input of ones goes in, and output.npy comes out."""
    head = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 16, 16), }".ljust(117) + "\n"
    ones = struct.pack("<f", 1) * (3 * 16 * 16)
    (folder / "input.npy").write_bytes(
        b"\x93NUMPY\1\0" + bytes([len(head), 0]) + head.encode() + ones
    )
    tensors = [
        {"uid": "in", "dims": [1, 3, 16, 16], "shader_access": "readonly", "src": "input.npy"},
        {"uid": "out", "dims": [1, 10], "shader_access": "writeonly", "dst": "output.npy"},
    ]
    bindings = [{"set": 0, "id": n, "resource_ref": t["uid"]} for n, t in enumerate(tensors)]
    resources = [{"tensor": {**tensor, "format": "VK_FORMAT_R32_SFLOAT"}} for tensor in tensors]
    scenario = {
        "commands": [{"dispatch_graph": {"graph_ref": "graph", "bindings": bindings}}],
        "resources": [{"graph": {"uid": "graph", "src": str(MODEL)}}, *resources],
    }
    (folder / "scenario.json").write_text(json.dumps(scenario))
    return folder / "scenario.json"

"""Hooks for ExecuTorch's export scripts. They use only the standard library.

Each of ExecuTorch's modules is patched as soon as it has run, before others import names from it.
"""

import sys
from collections.abc import Callable
from typing import Any

from . import lists, recorder, steering, timing

_PATCHES: dict[str, Callable[[Any], None]] = {
    "executorch.exir.pass_base": timing.patch_passes,
    "executorch.exir.program._program": timing.patch_stages,
    "executorch.exir.backend.backend_details": steering.patch_backends,
    "executorch.exir.backend.partitioner": steering.patch_partitioners,
    "executorch.backends.vulkan.partitioner.vulkan_partitioner": steering.patch_vulkan,
    "executorch.backends.nxp.neutron_partitioner": steering.patch_neutron,
}


def _patch(module: Any) -> None:
    try:
        _PATCHES[module.__name__](module)
    except (AttributeError, ImportError, KeyError) as error:
        cause = f"{module.__name__} is not as in ExecuTorch 1.5 ({error})"
        if lists.current():
            steering.refuse(f"cannot apply the delegate lists, because {cause}; use that release")
        recorder.complain(f"the profile is incomplete, because {cause}")


def find_spec(watcher: object, name: str, path: Any, target: Any) -> Any:
    if name not in _PATCHES:
        return None
    others = (f for f in sys.meta_path if f is not watcher and hasattr(f, "find_spec"))
    spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
    if spec is None or not hasattr(spec.loader, "exec_module"):
        return spec
    run = spec.loader.exec_module

    def run_and_patch(module: Any) -> None:
        run(module)
        if module.__name__ == name:  # a loader may serve several modules
            _patch(module)

    spec.loader.exec_module = run_and_patch
    return spec

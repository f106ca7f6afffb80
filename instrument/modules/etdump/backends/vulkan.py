"""Interprets the events of the Vulkan backend.

It reports its own work on the host, and each shader's dispatch in nanoseconds of the GPU's clock.
"""

import re
from collections.abc import Sequence

from instrument.modules.etdump.backends import Backend, Kernel, Options, Warn
from instrument.modules.etdump.events import Event

_HOST_EVENT_PREFIX = "ETVK_"
_EXECUTE_EVENT = "ETVK_COMPUTE_GRAPH_EXECUTE"  # the host's event during which the shaders run
# A dispatch's name is either JSON, or the shader's name with a number after it.
_JSON_NAME = re.compile(r'^\{.*"kernel_name": *"([^"]*)"', re.DOTALL)
_NUMBERED_NAME = re.compile(r"^([a-z]\w*)_\d+$")


def _shader_name(event: Event) -> str | None:
    match = _JSON_NAME.match(event.name) or _NUMBERED_NAME.match(event.name)
    return match[1] if match else None


def _kernel(event: Event) -> Kernel:
    shader = _shader_name(event)
    if not shader:
        return Kernel(event.name)
    return Kernel(shader, seconds_per_tick=1e-9, is_on_device=True, parent_event=_EXECUTE_EVENT)


class Vulkan(Backend):
    """ExecuTorch's Vulkan backend. The dispatches of one shader are added up."""

    name = "VulkanBackend"

    def recognises(self, events: Sequence[Event]) -> bool:
        for event in events:
            if not event.name.startswith(_HOST_EVENT_PREFIX) and not _shader_name(event):
                return False
        return True

    def kernels(self, events: Sequence[Event], options: Options, warn: Warn) -> list[Kernel]:
        return [_kernel(event) for event in events]


BACKEND = Vulkan()

"""The Vulkan backend logs each dispatch of a shader, in nanoseconds of the GPU's clock."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from instrument.modules.etdump.backends import Backend, Kernel
from instrument.modules.etdump.events import Event

_HOST_PREFIX = "ETVK_"
_IN_JSON = re.compile(r'^\{.*"kernel_name": *"([^"]*)"', re.DOTALL)
_NUMBERED = re.compile(r"^([a-z]\w*)_\d+$")


def _shader(event: Event) -> str | None:
    match = _IN_JSON.match(event.name) or _NUMBERED.match(event.name)
    return match[1] if match else None


class Vulkan(Backend):
    name = "VulkanBackend"

    def recognises(self, events: Sequence[Event]) -> bool:
        return all(event.name.startswith(_HOST_PREFIX) or _shader(event) for event in events)

    def kernels(
        self, events: Sequence[Event], options: Mapping[str, Any], warn: Callable[[str], None]
    ) -> list[Kernel]:
        return [
            Kernel(shader, 1e-9, is_on_device=True, within="ETVK_COMPUTE_GRAPH_EXECUTE")
            if (shader := _shader(event))
            else Kernel(event.name)
            for event in events
        ]


BACKEND = Vulkan()

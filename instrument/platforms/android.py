"""Android, which is Linux where a program may not change its own code."""

from collections.abc import Sequence

from instrument.base.settings import Settings
from instrument.modules.api import Module
from instrument.modules.functions.settings import PATCHING
from instrument.plan.build import Build, Target
from instrument.plan.model import Contribution
from instrument.platforms.linux import Linux


class Android(Linux):
    """The platform of builds with the NDK's toolchain."""

    name = "android"

    def recognises(self, build: Build) -> bool:
        return build.system == "Android"

    def plan_module(
        self, module: Module, build: Build, targets: Sequence[Target], settings: Settings
    ) -> Contribution:
        return module.plan(build, targets, settings.with_value(PATCHING, "OFF"))


PLATFORM = Android()

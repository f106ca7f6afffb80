"""The `instrument` command."""

import gc
import sys
from typing import NoReturn


def main() -> NoReturn:
    """Runs the command line."""
    if sys.argv[1:2] == ["cmake"]:
        # Every argument is cmake's, and the time before it starts is added to each configure.
        from instrument.base.shim import become_cmake

        become_cmake(sys.argv[2:])
    gc.disable()  # as dispatch() does, but already for the imports
    from instrument.cli.commands import dispatch

    dispatch()

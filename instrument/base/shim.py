"""Runs cmake/bin/cmake, the shell script that stands in for cmake and loads this package."""

import os
import signal
import sys
from typing import NoReturn

from instrument.base.folders import SHIM

SHIM_COMMAND = ("/bin/sh", str(SHIM))  # in case an installer dropped the file's permissions


def shim_environment() -> dict[str, str]:
    """Returns the environment for the shim, which tells it about this Python."""
    return {"INSTRUMENT_PYTHON": sys.executable, **os.environ}


def become_cmake(arguments: list[str]) -> NoReturn:
    """Replaces this process with the shim."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores them, which cmake would inherit
    os.execve(SHIM_COMMAND[0], [*SHIM_COMMAND, *arguments], shim_environment())

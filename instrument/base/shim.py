"""Runs cmake/bin/cmake."""

import os
import signal
import sys
from typing import NoReturn

from instrument.base.folders import SHIM

SHIM_COMMAND = ("/bin/sh", str(SHIM))  # in case an installer dropped the file's permissions


def shim_environment() -> dict[str, str]:
    return {"INSTRUMENT_PYTHON": sys.executable, **os.environ}


def become_cmake(arguments: list[str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores them, which cmake would inherit
    os.execve(SHIM_COMMAND[0], [*SHIM_COMMAND, *arguments], shim_environment())

"""Runs the user's command as one run, and passes its fate on."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from instrument.base import settings
from instrument.base.errors import InstrumentError
from instrument.formats.runs import process_key

# A terminal sends these to the whole group, so the command gets them without help.
_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_FORWARDED = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def run_name() -> str:
    return process_key(os.getpid()) or f"-0-{os.getpid()}"


def run_profiled(
    command: Sequence[str],
    more: Mapping[str, str],
    folder: Path | None = None,
    stdout: int | None = None,
) -> int:
    """The exit status, or minus the signal that ended the command."""
    environment = {**os.environ, "INSTRUMENT_RUN": run_name(), **more}
    settings.MODE.read(settings.MODE.environment, environment)
    environment["INSTRUMENT_MODE"] = environment.get("INSTRUMENT_MODE") or "on"
    try:
        child = subprocess.Popen(
            command, env=environment, cwd=folder, stdout=stdout, close_fds=False
        )
    except OSError as error:
        raise InstrumentError(
            f"cannot run '{command[0]}' ({error.strerror})", "check its path, and that it is built"
        ) from None
    before = {number: signal.signal(number, signal.SIG_IGN) for number in _FROM_TERMINAL}
    for number in _FORWARDED:
        before[number] = signal.signal(number, lambda received, _: child.send_signal(received))
    status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status


def exit_like(status: int) -> NoReturn:
    if status < 0:
        import resource

        sys.stdout.flush()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command's core is the one to keep
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)

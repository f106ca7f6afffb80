"""The tests' side of fork_server.py."""

import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support import fork_server


@dataclass(frozen=True)
class ForkServer:
    """A running server, and the start-up variables that all of its forks have."""

    python: str
    address: str
    startup_variables: dict[str, str]

    @property
    def command(self):
        """A command that can stand in for `python`."""
        return (self.python, "-I", "-S", fork_server.__file__, "run", self.address)

    def can_run(self, environment):
        """Tells whether a fork would behave as a new process with this environment does."""
        return fork_server.startup_variables(environment) == self.startup_variables

    def run(self, arguments, environment, folder):
        """Runs `python ARGUMENTS` with no input, and returns what subprocess.run would."""
        with (
            open(os.devnull) as stdin,
            tempfile.TemporaryFile("w+", errors="replace") as stdout,
            tempfile.TemporaryFile("w+", errors="replace") as stderr,
        ):
            streams = [stdin.fileno(), stdout.fileno(), stderr.fileno()]
            status = fork_server.request_run(self.address, arguments, environment, folder, streams)
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(arguments, status, stdout.read(), stderr.read())


@contextmanager
def serving(python, preload, environment):
    """Runs a server that imports what the script `preload` imports. It takes requests at once."""
    with tempfile.TemporaryDirectory() as folder:  # Pytest's paths can be too long for a socket.
        address = os.path.join(folder, "socket")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen()
            command = [python, fork_server.__file__, "serve", preload]
            process = subprocess.Popen(
                command, stdin=listener, stdout=subprocess.DEVNULL, env=environment, cwd=folder
            )
        try:
            yield ForkServer(str(python), address, fork_server.startup_variables(environment))
        finally:
            process.kill()
            process.wait()

"""Downloads debug files from the servers in DEBUGINFOD_URLS, with elfutils' debuginfod-find.

That client has the cache, which GDB and perf share, and it knows the other DEBUGINFOD_ variables.
"""

import errno
import os
import subprocess
from pathlib import Path

from instrument.base.errors import Code, Problem
from instrument.base.tools import find_tool
from instrument.symbols.elf import Binary, read_binary

URLS = "DEBUGINFOD_URLS"
NO_CLIENT = Problem(
    Code.TOOL_FAILED,
    "DEBUGINFOD_URLS is set, but debuginfod-find is not installed, so no debug file was fetched",
    "install the package debuginfod (Debian) or elfutils-debuginfod-client (Fedora)",
)

# By itself, the client waits 90 s for a silent server, three times over. The user's values win.
_DEFAULT_LIMITS = {
    "DEBUGINFOD_TIMEOUT": "10",
    "DEBUGINFOD_RETRY_LIMIT": "0",
    "DEBUGINFOD_MAXTIME": "300",
}
# With a list that names no server, the client looks only in its cache. With none, it looks nowhere.
_ONLY_THE_CACHE = " "


def is_wanted() -> bool:
    """Says whether the user has named any server."""
    return bool(os.environ.get(URLS, "").strip())


def find_client() -> str | None:
    """Returns the program that talks to the servers."""
    return find_tool("debuginfod-find")


class Debuginfod:
    """Fetches the debug files of one report. Several threads may use it at once.

    After the servers have failed once, they are not asked again, so a dead one costs one wait.
    """

    def __init__(self) -> None:
        self.problem: Problem | None = None  # why files may be missing

    def debug_file(self, build_id: str) -> Binary | None:
        """Returns the debug file with this build id, if the user named a server that has it."""
        if not is_wanted():
            return None
        client = find_client()
        if not client:
            self.problem = NO_CLIENT
            return None
        path = self._download(client, build_id)
        if path is None:
            return None
        binary = read_binary(path)
        if binary and binary.build_id == build_id:
            return binary
        cause = f"debuginfod gave {path}, which is not the debug file that was asked for"
        self.problem = Problem(Code.TOOL_FAILED, cause, "delete it, and check DEBUGINFOD_URLS")
        return None

    def _download(self, client: str, build_id: str) -> Path | None:
        environment = {**_DEFAULT_LIMITS, **os.environ, "LC_ALL": "C"}
        if self.problem:
            environment[URLS] = _ONLY_THE_CACHE
        try:
            result = subprocess.run(
                [client, "debuginfo", build_id],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
            )
        except OSError as error:
            self._note_failure(f"cannot run {client}: {error.strerror}")
            return None
        if result.returncode == 0:
            return Path(os.fsdecode(result.stdout.removesuffix(b"\n")))
        # Its exit status is the same for every failure. Its last line ends with the error's name.
        last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        reason = last_line.rpartition(": ")[2]
        if reason != os.strerror(errno.ENOENT):  # It is usual that no server has a file.
            self._note_failure(reason or f"exit status {result.returncode}")
        return None

    def _note_failure(self, reason: str) -> None:
        if self.problem is None:
            cause = f"debuginfod failed ({reason}), so some names and lines may be missing"
            self.problem = Problem(Code.TOOL_FAILED, cause, "check DEBUGINFOD_URLS, or unset it")

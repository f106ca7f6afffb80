"""Runs Python programs in forks of a process that has already imported what they need.

Imports take most of the time of `instrument report`, which the tests run thousands of times, and
of an export script. A fork has its own arguments, environment, working folder, umask and standard
streams, so the program behaves as in a new process.

This file is also a script. It uses only the standard library, so that any Python can run it.

    fork_server.py serve PRELOAD       runs the script PRELOAD, then serves the socket on its input
    fork_server.py run SOCKET ARGS...  does what `python ARGS...` does, through that server
"""

import atexit
import gc
import marshal  # Importing json would double the time that `run` takes.
import os
import runpy
import socket
import sys

# Python or the loader reads these as a process starts, which is too early for a fork to change.
_STARTUP_VARIABLES = ("PYTHON", "LD_", "LC_", "LANG", "TZ")
_STANDARD_STREAMS = (0, 1, 2)
_TIMEOUT_SECONDS = 600
_PARENT_CHECK_SECONDS = 5


def startup_variables(environment):
    """Returns the part of an environment that a fork must have in common with its server."""
    found = {}
    for name, value in environment.items():
        if value and name.startswith(_STARTUP_VARIABLES):
            found[name] = value
    return found


def request_run(address, arguments, environment, folder, streams):
    """Has the server at `address` run `python ARGUMENTS`, and returns the exit status."""
    umask = os.umask(0o077)
    os.umask(umask)
    request = {"arguments": arguments, "environment": environment, "folder": folder, "umask": umask}
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.settimeout(_TIMEOUT_SECONDS)
        socket.send_fds(connection, [b"\0"], streams)
        connection.sendall(marshal.dumps(request))
        return int(connection.makefile().readline())


def _fork_for_each_request(listener):
    """Serves one request at a time, until the parent is gone. This returns only in the forks."""
    parent = os.getppid()
    listener.settimeout(_PARENT_CHECK_SECONDS)
    while os.getppid() == parent:
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        with connection, connection.makefile("rb") as incoming:
            _, streams, _, _ = socket.recv_fds(connection, 1, len(_STANDARD_STREAMS))
            request = marshal.load(incoming)
            child = os.fork()
            if child == 0:
                return request, streams
            for stream in streams:
                os.close(stream)
            _, status = os.waitpid(child, 0)
            connection.sendall(f"{os.waitstatus_to_exitcode(status)}\n".encode())
    sys.exit()


def _run_as_main(arguments):
    """Does what Python does with `-m MODULE ...` or `SCRIPT ...`."""
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, os.path.dirname(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


def _exit(status):
    """Ends as Python does, but frees no object: that would copy most of the server's memory."""
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _serve(preload):
    started_with = startup_variables(os.environ)
    listener = socket.socket(fileno=os.dup(0))
    sys.path[0] = os.path.dirname(preload)
    gc.disable()
    runpy.run_path(preload)
    gc.freeze()  # A collection in a fork would copy every page that these objects are on.
    gc.enable()
    sys.stdout.flush()

    with listener:
        request, streams = _fork_for_each_request(listener)
    for stream, number in zip(streams, _STANDARD_STREAMS, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    wanted = startup_variables(request["environment"])
    assert wanted == started_with, f"the server has {started_with}, but the program needs {wanted}"
    os.environ.clear()
    os.environ.update(request["environment"])
    os.chdir(request["folder"])
    os.umask(request["umask"])
    try:
        _run_as_main(request["arguments"])
    except SystemExit as request_to_exit:
        _exit(int(request_to_exit.code or 0))
    _exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        _serve(sys.argv[2])
    else:
        here = os.getcwd()
        sys.exit(request_run(sys.argv[2], sys.argv[3:], dict(os.environ), here, _STANDARD_STREAMS))

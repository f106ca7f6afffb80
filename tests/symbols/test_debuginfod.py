"""Debug files come from a debuginfod server, but only if DEBUGINFOD_URLS names one."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from instrument.readers.load import load
from instrument.symbols import search
from instrument.symbols.debuginfod import Debuginfod
from instrument.symbols.elf import read_binary
from tests.support.tools import PROJECTS, Report, instrument, refusal, run, write_project

SORTS = """
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void) {
    int numbers[] = {2, 1};
    qsort(numbers, 2, sizeof *numbers, compare);
}
"""


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def wait_until(is_ready, server):
    deadline = time.monotonic() + 300
    while not is_ready():
        assert server.poll() is None, Path("server.log").read_text()
        assert time.monotonic() < deadline, Path("server.log").read_text()
        time.sleep(0.05)


@contextmanager
def serving(*files):
    """Runs debuginfod on the loopback address with copies of the files, and yields its URL."""
    Path("served").mkdir()
    for file in files:
        shutil.copy(file, "served")
    run("gcc", "-shared", "-fPIC", PROJECTS / "loopback_only.c", "-o", "loopback_only.so")
    port = Path("port")
    port.touch()
    variables = {"LD_PRELOAD": os.path.abspath("loopback_only.so"), "PORT_FILE": str(port)}
    command = ["debuginfod", "--database=:memory:", "--concurrency=1", "-F", "served"]
    with open("server.log", "w") as log:
        server = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
    try:
        wait_until(lambda: port.read_text().endswith("\n"), server)
        url = f"http://127.0.0.1:{port.read_text().strip()}"
        wait_until(lambda: all(is_served(url, file) for file in files), server)
        yield url
    finally:
        server.kill()
        server.wait()


def is_served(url, file):
    shutil.rmtree("probe", ignore_errors=True)  # The client remembers that a file was not there.
    variables = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": os.path.abspath("probe")}
    return run("debuginfod-find", "debuginfo", file, env=variables, status=None).returncode == 0


@contextmanager
def dead_server(is_listening):
    """Yields a socket that refuses connections, or takes them and never answers, and its URL."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        if is_listening:
            listener.listen()
        listener.setblocking(False)
        yield listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def stripped(calls, out):
    """A stripped program, which has left a profile in `out`."""
    run("strip", "-o", "stripped", calls)
    run("./stripped", "few", env={"INSTRUMENT_OUTPUT": out})
    return Path("stripped")


def test_names_and_lines_of_libc(built, out, tmp_path, monkeypatch):
    source = write_project(tmp_path / "source", "target_compile_options(app PRIVATE -O1)")
    (source / "main.c").write_text(SORTS)
    run(built("sorts", source, "-DENABLE_PROFILING=ON") / "app", env={"INSTRUMENT_OUTPUT": out})
    libc = read_binary(Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()))
    (debug_file,) = search.SYSTEM_DEBUG_FOLDER.glob(f".build-id/*/{libc.build_id[2:]}.debug")
    monkeypatch.setattr(search, "SYSTEM_DEBUG_FOLDER", tmp_path / "no-debug-packages")

    def frames_of_libc():
        profile = load([out])
        assert profile.warnings == []
        return [frame for frame in profile.frames.values() if frame.module == "libc.so.6"]

    assert {frame.line for frame in frames_of_libc()} == {None}
    with serving(debug_file) as url:
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        frames = frames_of_libc()
    merge = next(frame for frame in frames if frame.name.startswith("msort_with_tmp"))
    assert merge.file == "stdlib/msort.c"
    assert merge.line


def test_stripped_or_deleted_program(calls, stripped, out):
    with serving(calls) as url:
        server = {"DEBUGINFOD_URLS": url}
        assert "leaf" not in Report(out).calls
        report = Report(out, env=server)
        assert (report["leaf"]["calls"], report["leaf"]["line"], report.warnings) == (8, 6, "")
        assert "leaf" not in Report(out).calls
    stripped.unlink()
    assert Report(out, env=server)["leaf"]["line"] == 6  # from the client's cache


def test_a_file_that_no_server_has_is_no_failure(stripped, out):
    with serving() as url:
        warnings = Report(out, env={"DEBUGINFOD_URLS": url}).warnings
    assert "no readable symbols" in warnings
    assert "debuginfod" not in warnings


def test_nothing_is_requested_unless_the_variable_names_a_server(stripped, out, tmp_path):
    spy = tmp_path / "debuginfod-find"
    spy.write_text(f"#!/bin/sh\n: >{tmp_path}/asked\nexit 1\n")
    spy.chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    for variables in ({}, {"DEBUGINFOD_URLS": ""}, {"DEBUGINFOD_URLS": " "}):
        assert "debuginfod" not in Report(out, env=path | variables).warnings
    assert not Path("asked").exists()
    with dead_server(is_listening=False) as (_, url):
        Report(out, env=path | {"DEBUGINFOD_URLS": url})
    assert Path("asked").exists()


@pytest.mark.parametrize("is_listening", [False, True], ids=["refuses", "silent"])
def test_dead_server_costs_only_the_names(stripped, out, is_listening):
    with dead_server(is_listening) as (_, url):
        variables = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": 1}
        report = Report(out, env=variables)
        assert sorted(report.calls.values()) == [1, 1, 2, 8]
        assert report.complete
        assert report.warnings.count("debuginfod failed") == 1
        stripped.unlink()
        assert "debuginfod failed" in refusal("report", out, env=variables)


def test_dead_server_is_asked_once_and_the_cache_still_serves(calls, monkeypatch):
    cached = read_binary(calls).build_id
    with serving(calls) as url:
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        assert Debuginfod().debug_file(cached)
    with dead_server(is_listening=True) as (listener, url):
        monkeypatch.setenv("DEBUGINFOD_URLS", url)
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        client = Debuginfod()
        assert [client.debug_file(digit * 40) for digit in "123"] == [None] * 3
        assert client.debug_file(cached).has_lines
        with suppress(BlockingIOError):  # On a busy machine, the client may give up sooner.
            listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_file_with_another_build_id_gives_no_names(calls, stripped, out, tmp_path):
    cached = tmp_path / "client" / read_binary(calls).build_id / "debuginfo"
    cached.parent.mkdir(parents=True)
    shutil.copy(calls.with_name("processes"), cached)
    with dead_server(is_listening=False) as (_, url):
        report = Report(out, env={"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": "client"})
    assert all(name.startswith("stripped+0x") for name in report.calls)
    assert "not the debug file that was asked for" in report.warnings


def test_missing_client_is_named(stripped, out, tmp_path):
    with dead_server(is_listening=False) as (_, url):
        variables = {"DEBUGINFOD_URLS": url, "PATH": tmp_path}
        assert "debuginfod-find is not installed" in Report(out, env=variables).warnings
        assert "needs debuginfod-find" in instrument("doctor", env=variables, status=None).stdout

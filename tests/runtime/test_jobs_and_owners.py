"""Which processes form one run, and who may read what they leave."""

import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest

from tests.support.server_tools import HOT, NOBODY, needs_root
from tests.support.tools import Report, instrument, run

# Open MPI stays on this machine, and listens on the loopback interface only.
LOCAL_MPI = {"OMPI_MCA_plm": "isolated", "OMPI_MCA_oob_tcp_if_include": "lo"}
LAUNCHERS = {
    # mpirun can crash while it passes its input to a rank that has already ended.
    "mpirun": ("mpirun", "--allow-run-as-root", "--oversubscribe", "--stdin", "none", "-n", 3),
    "xargs": ("xargs", "-P", 3, "-n", 1),
}


@pytest.fixture
def installed(servers, tmp_path):
    """A profiled program outside its build tree, whose profiles go to the user's own folder."""
    return Path(shutil.copy(servers.on / "confined", tmp_path))


def permissions(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_latest_run_has_all_the_processes_of_a_job(installed, launcher):
    run(installed, "fresh")  # an earlier run, which is no part of the job
    run(*LAUNCHERS[launcher], installed, "heat", input="a b c", env=LOCAL_MPI)
    calls = Report().calls
    assert (calls["main"], calls["tiny"]) == (3, 3 * HOT)


def test_only_its_owner_can_read_a_run(servers):
    servers.run(servers.on / "confined", "workers", "heat", umask=0o022)
    (folder,) = servers.out.iterdir()
    assert permissions(folder) == 0o700
    assert {permissions(file) for file in folder.iterdir()} == {0o600}


def test_kept_copy_of_a_binary_is_no_more_open_than_the_binary(installed, out):
    installed.chmod(0o700)
    instrument("run", "-o", out, "--", installed, "heat", umask=0o022)
    copies = [path for path in (out / ".symbols").rglob("*") if path.is_file()]
    assert {permissions(copy) & 0o077 for copy in copies} == {0}


@needs_root
def test_root_leaves_another_users_home_to_that_user(installed, monkeypatch):
    monkeypatch.delenv("XDG_STATE_HOME")
    # Not under tmp_path, which that user cannot enter.
    with tempfile.TemporaryDirectory() as home:
        os.chown(home, NOBODY, NOBODY)
        assert run(installed, "workers", "heat", env={"HOME": home}).stderr == ""
        made = list(Path(home).rglob("*"))
        assert any(path.suffix == ".iprof" for path in made)
        assert {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(NOBODY, NOBODY)}

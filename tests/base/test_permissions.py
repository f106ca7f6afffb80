"""Who owns, and who may read, what the Python and the ExecuTorch tracer write."""

import os
import re
import shutil
import stat
import sys
import tempfile
from pathlib import Path

import pytest

from instrument.base.permissions import hand_over
from tests.support.executorch_tools import build_runner, export_models
from tests.support.tools import INSTRUMENT, ROOT, Report, instrument, run, write_project

USER = (4321, 8765)  # a user and a group that are not root's, and need not exist
RECORD_A_PASS = """
from runtime_modules.graph_passes.recorder import RECORDER
RECORDER.enter(("pass", "Fuse", "passes", "passes.py", 1))
RECORDER.leave()
"""

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


@pytest.fixture(autouse=True)
def open_umask():
    """So that nothing is private merely because the umask made it so."""
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder. For root it is another user's, as under `sudo -E`."""
    folder = tmp_path / "home"
    folder.mkdir()
    if os.geteuid() == 0:
        os.chown(folder, *USER)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_STATE_HOME")
    monkeypatch.delenv("XDG_CACHE_HOME")
    return folder


@pytest.fixture
def public_folder():
    """A folder that every user can reach, which pytest's own are not."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def mode_of(path):
    return stat.S_IMODE(path.lstat().st_mode)


def owner_of(path):
    status = path.lstat()
    return status.st_uid, status.st_gid


def strangers_in(folder):
    """What has another owner than the folder itself."""
    return [path for path in folder.rglob("*") if owner_of(path) != owner_of(folder)]


def record_a_pass(**environment):
    result = run(sys.executable, "-c", RECORD_A_PASS, env={"PYTHONPATH": ROOT, **environment})
    assert result.stderr == ""


def test_an_export_scripts_profile_is_private_and_the_users(home):
    record_a_pass()
    (profile,) = home.rglob("*.iprof")
    folders = [path for path in home.rglob("*") if path.is_dir()]
    assert mode_of(profile) == 0o600
    assert [mode_of(folder) for folder in folders] == [0o700] * 4  # .local/state/instrument/RUN
    assert strangers_in(home) == []
    assert Report(profile).calls == {"Fuse": 1}


@needs_root
def test_a_folder_that_exists_keeps_its_mode_and_owner(home):
    (home / "roots").mkdir()
    record_a_pass(INSTRUMENT_OUTPUT=home / "roots")
    (profile,) = home.rglob("*.iprof")
    assert (mode_of(home / "roots"), owner_of(home / "roots")) == (0o755, (0, 0))
    assert owner_of(profile) == (0, 0)


@pytest.fixture
def runner(built):
    return build_runner(built)


@pytest.fixture
def models(shared):
    return export_models(shared)


@pytest.mark.slow
def test_an_etdump_is_private_and_the_users(runner, models, home):
    (home / "run").mkdir()
    os.chown(home / "run", *owner_of(home))
    environment = {"INSTRUMENT_OUTPUT": home, "INSTRUMENT_RUN": "run"}
    run(runner, "module", models / "portable.pte", 3, env=environment)
    (dump,) = home.rglob("*.etdump")
    assert (mode_of(dump), owner_of(dump)) == (0o600, owner_of(home))
    assert Report(dump)["erf.out"]["calls"] == 3


def test_the_copy_of_a_binary_is_never_open_to_others(calls, out):
    program = Path(shutil.copy(calls, "private")).absolute()
    program.chmod(0o500)
    trace = ("strace", "-o", "trace", "-e", "trace=%file,fchmod")
    run(*trace, *INSTRUMENT, "run", "-o", out, "--", program)

    (copy,) = out.rglob("*.debug")
    assert copy.read_bytes() == program.read_bytes()
    assert mode_of(copy) == 0o400
    assert mode_of(out / ".symbols") == 0o700
    made = re.search(
        rf"{copy.stem}.*O_CREAT.*, (0\d+)\) += \d+\n(.*)", Path("trace").read_text(), re.DOTALL
    )
    assert made, "the copy was not made under its build id"
    assert int(made[1], 8) == 0o400
    assert "chmod" not in made[2]


@needs_root
@pytest.mark.parametrize(
    ("folder_mode", "mode", "owner", "is_copied"),
    [
        (0o755, 0o755, (0, 0), True),
        (0o755, 0o700, USER, True),
        (0o755, 0o700, (0, 0), False),
        (0o700, 0o755, (0, 0), False),
    ],
)
def test_root_gives_a_copy_only_to_a_user_who_may_read_the_binary(
    calls, home, public_folder, folder_mode, mode, owner, is_copied
):
    program = Path(shutil.copy(calls, public_folder))
    os.chown(program, *owner)
    program.chmod(mode)
    public_folder.chmod(folder_mode)
    instrument("run", "-o", home, "--", program)
    copies = [path for path in (home / ".symbols").rglob("*") if path.is_file()]
    assert len(copies) == int(is_copied)
    assert owner_of(home / ".symbols") == USER
    assert strangers_in(home / ".symbols") == []


def test_entry_files_in_the_cache_are_the_users(home):
    entry = Path(instrument("path").stdout.strip())
    assert entry.is_relative_to(home / ".cache")
    assert mode_of(home / ".cache") == 0o700
    assert strangers_in(home) == []


@pytest.mark.slow
def test_what_is_built_into_the_cache_is_the_users(home):
    headers = {"VULKAN_SDK": Path(sys.prefix, "vulkan-headers")}
    instrument("run", "--module", "vgf", "--", "true", env=headers)
    assert list(home.glob(".cache/instrument/vgf/*-layer/*.so"))
    assert mode_of(home / ".cache") == 0o700
    assert strangers_in(home) == []


@pytest.mark.slow
@needs_root
@pytest.mark.parametrize(("body", "status"), [("", 0), ('message(FATAL_ERROR "broken")', 1)])
def test_the_default_build_tree_is_the_users(home, tmp_path, body, status):
    instrument("profile", write_project(tmp_path / "source", body), status=status)
    assert list(home.glob(".cache/instrument/builds/*/CMakeCache.txt"))
    assert strangers_in(home) == []


@needs_root
def test_handing_over_leaves_what_links_lead_to(home, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "pointed_at").touch()
    (elsewhere / "named_twice").touch()
    tree = home / "tree"
    tree.mkdir()
    (tree / "own").touch()
    (tree / "to_folder").symlink_to(elsewhere)
    (tree / "to_file").symlink_to(elsewhere / "pointed_at")
    (tree / "second_name").hardlink_to(elsewhere / "named_twice")
    hand_over(tree)
    assert owner_of(tree / "own") == USER
    assert owner_of(elsewhere) == (0, 0)
    assert strangers_in(elsewhere) == []


def test_a_report_that_is_asked_for_follows_the_umask(out, tmp_path):
    record_a_pass(INSTRUMENT_OUTPUT=out)
    instrument("report", out, "-o", "reports/passes.html")
    assert mode_of(tmp_path / "reports") == 0o755
    assert mode_of(tmp_path / "reports" / "passes.html") == 0o644

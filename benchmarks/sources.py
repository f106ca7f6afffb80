"""Real projects, from Debian's source packages, cached outside the repository. Tests use it too."""

import fcntl
import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from instrument.base.folders import cache_folder

CACHE = cache_folder() / "development"


def _write_source_lists(parts: Path, suite: str | None) -> None:
    """The machine's own package sources, as sources of source code."""
    apt = Path("/etc/apt")
    own = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    for path in (apt / "sources.list", *(apt / "sources.list.d").glob("*")):
        text = path.read_text() if path.is_file() else ""
        text = text.replace(own, suite) if own and suite else text
        if path.suffix == ".sources" and path.stem in ("debian", "ubuntu"):
            (parts / path.name).write_text(re.sub(r"(?m)^Types:.*$", "Types: deb-src", text))
        elif path.name == "sources.list":
            (parts / path.name).write_text(re.sub(r"(?m)^deb\s", "deb-src ", text))


def _download(request: Sequence[str], suite: str | None, folder: Path) -> None:
    state = CACHE / f"apt-{suite or 'own'}"
    for name in ("parts", "lists/partial"):
        (state / name).mkdir(parents=True, exist_ok=True)
    _write_source_lists(state / "parts", suite)
    settings = {
        "Dir::Etc::SourceParts": state / "parts",
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
        "APT::Sandbox::User": "root",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", *request], check=True, cwd=folder)


def _unpacked(
    name: str, request: Sequence[str], suite: str | None, unpack: Callable[[Path], object]
) -> Path:
    """`unpack` makes the folder `tree` from the downloads beside it."""
    folder = CACHE / "sources" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (CACHE / "sources.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _download(request, suite, Path(scratch))
                unpack(Path(scratch))
                Path(scratch, "tree").rename(folder)
    return folder


def upstream(package: str, suite: str | None = None) -> Path:
    """The unpacked upstream tarball, without Debian's patches. `suite` is the machine's own."""

    def unpack(scratch: Path) -> None:
        (scratch / "tree").mkdir()
        command = ["tar", "xf", str(min(scratch.glob("*.orig.tar.*"))), "--strip-components=1"]
        subprocess.run(command, check=True, cwd=scratch / "tree")

    return _unpacked(package, ["--tar-only", package], suite, unpack)


def debian_package(package: str) -> Path:
    """The source package, with its patches and its debian/ folder."""

    def unpack(scratch: Path) -> None:
        command = ["dpkg-source", "--no-check", "-x", str(min(scratch.glob("*.dsc"))), "tree"]
        subprocess.run(command, check=True, cwd=scratch, capture_output=True)

    return _unpacked(f"{package}-debian", [package], None, unpack)

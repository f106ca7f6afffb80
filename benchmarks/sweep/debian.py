"""Gets a Debian source package ready to build."""

import fcntl
import os
import re
import subprocess
from pathlib import Path

from benchmarks.sources import CACHE

_PLAIN_OPTION = re.compile(r"""(?<!\S)-D[\w:]+="?[\w./-]+"?(?!\S)""")
_NOT_FOR_CMAKE = re.compile(r"\s*#|(?!.*CMAKE).*(C|CPP|CXX)FLAGS")
# debian/rules has these for cross builds, and for builds without tests.
_ONLY_SOMETIMES = re.compile(r"TOOLCHAIN|CROSS|TEST\w*(:BOOL)?=(OFF|FALSE|NO|0)", re.IGNORECASE)
_TEST_SWITCH = re.compile(
    r"option\s*\(\s*((?:\w+_)?(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?|UNIT_TESTING)\s",
    re.IGNORECASE,
)


def listed_packages() -> dict[str, list[str]]:
    """Returns the packages of the sweep, each with the options that packages.txt gives it."""
    packages = {}
    for line in (Path(__file__).parent / "packages.txt").read_text().splitlines():
        if not line.startswith("#"):
            name, *options = line.split()
            packages[name] = options
    return packages


def _debians_options(source: Path) -> list[str]:
    """Returns the -D options of debian/rules, apart from those that need a make variable."""
    options = []
    for line in (source / "debian" / "rules").read_text(errors="replace").splitlines():
        if not _NOT_FOR_CMAKE.match(line):
            options += [option.replace('"', "") for option in _PLAIN_OPTION.findall(line)]
    return [option for option in options if not _ONLY_SOMETIMES.search(option)]


def cmake_options(source: Path) -> list[str]:
    """Returns Debian's options, and those that turn on the package's tests."""
    names = _TEST_SWITCH.findall((source / "CMakeLists.txt").read_text(errors="replace"))
    return _debians_options(source) + [f"-D{name}=ON" for name in ("BUILD_TESTING", *names)]


def build_environment(source: Path) -> dict[str, str]:
    """Returns the variables that debian/rules exports, and that some packages read."""
    command = ["dpkg-parsechangelog", "--show-field", "Version"]
    version = subprocess.run(command, cwd=source, capture_output=True, text=True).stdout.strip()
    return {"DEB_VERSION_UPSTREAM": re.sub(r"^\d+:|[+~].*|-[^-]*$", "", version)}


def install_dependencies(source: Path) -> None:
    """Installs the package's build dependencies on this machine, if apt can."""
    check = ["dpkg-checkbuilddeps", "-B", str(source / "debian" / "control")]
    if subprocess.run(check, capture_output=True).returncode == 0:
        return
    command = ["apt-get", "-qq", "build-dep", "--arch-only", "--no-install-recommends"]
    command += ["--no-remove", "-oDPkg::Lock::Timeout=600", str(source)]
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    with (CACHE / "apt.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(command, env=environment, capture_output=True)

"""Shared code knows no module and no platform by name. import-linter checks the imports."""

import re

import pytest

from tests.support.tools import ROOT

SHARED = ("instrument", "cmake", "runtime_modules/core", "runtime_modules/log")
OWN_FOLDERS = ("instrument/modules/*/**/*", "instrument/platforms/*/**/*")


def shared_files():
    own = set()
    for pattern in OWN_FOLDERS:
        own.update(ROOT.glob(pattern))
    for folder in SHARED:
        for path in (ROOT / folder).rglob("*"):
            if path.is_file() and path not in own and "__pycache__" not in path.parts:
                yield path


@pytest.mark.parametrize("name", ["cortex", "halide"])
def test_only_the_registry_names_it(name):
    pattern = re.compile(name.encode(), re.IGNORECASE)
    naming = [path for path in shared_files() if pattern.search(path.read_bytes())]
    assert naming == [ROOT / "instrument" / "registry.py"]

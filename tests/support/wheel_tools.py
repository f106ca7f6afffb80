"""Makes a Python project out of tests/projects/wheel, whose extension module is `adder`."""

import shutil
from pathlib import Path

from tests.support.tools import PROJECTS

CORE = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "adder"
version = "1"
"""
USE = "import adder; [adder.add_one(n) for n in range(7)]"


def project(description):
    """Copies the project into the working folder, with this text as its pyproject.toml."""
    source = shutil.copytree(PROJECTS / "wheel", Path("source").absolute())
    (source / "pyproject.toml").write_text(description)
    return source

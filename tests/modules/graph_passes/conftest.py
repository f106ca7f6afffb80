"""What the tests of export scripts share."""

import os

import pytest

from tests.support import forks
from tests.support.executorch_tools import PYTHON
from tests.support.tools import PROJECTS, instrument

SOURCE = PROJECTS / "export"


@pytest.fixture(scope="session")
def warm_python(tmp_path_factory):
    """A command like ExecuTorch's Python, which saves the ten seconds that its imports take.

    Its server has the hooks, and refuses a run whose own PYTHONPATH would not have brought them.
    """
    unused = tmp_path_factory.mktemp("unused")
    hooks = instrument("run", "-o", unused, "--", "printenv", "PYTHONPATH").stdout.strip()
    environment = {**os.environ, "PYTHONPATH": hooks, "INSTRUMENT_OUTPUT": str(unused)}
    environment["OMP_NUM_THREADS"] = "1"  # A fork would wait for the server's threads.
    with forks.serving(PYTHON, SOURCE / "preload.py", environment) as server:
        yield server.command

"""Gets the lowering pass into a command that `instrument run --module halide` starts."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from instrument.base.errors import Problem
from instrument.base.settings import Settings
from instrument.modules.api import RunSetup
from instrument.modules.halide.dsp_toolchain import toolchain_from_settings
from instrument.modules.halide.helper_config import HelperConfig
from instrument.modules.halide.settings import THRESHOLD
from instrument.modules.halide.status_files import ALL_PIPELINES, not_profiled, read_statuses
from instrument.plan.files import write_generated


def _add_notes(setup: RunSetup, statuses: Mapping[str, Problem | None]) -> None:
    """Tells the user what became of the pipelines that the command wrote to files."""
    profiled = []
    for pipeline, problem in statuses.items():
        if not problem:
            profiled.append(pipeline)
        elif pipeline != ALL_PIPELINES:
            setup.notes.append(str(not_profiled(pipeline, problem)))
    if profiled:
        setup.notes.append(
            f"programs that link the object or archive of {', '.join(profiled)} will write profiles"
        )
        setup.only_builds = True


@contextmanager
def pass_preloaded(environment: Mapping[str, str]) -> Iterator[RunSetup]:
    """Yields the setup that preloads the pass, and adds notes to it once the command has ended."""
    settings = Settings(environment)
    with tempfile.TemporaryDirectory(prefix="instrument-") as folder:
        config = HelperConfig(
            folder,
            settings[THRESHOLD],
            dsp_toolchain=toolchain_from_settings(settings),
            with_runtime=True,
        )
        helper = write_generated(Path(folder), config.script("helper"))
        setup = RunSetup(config.preload_environment(helper, environment))
        yield setup
        _add_notes(setup, read_statuses(Path(folder)))

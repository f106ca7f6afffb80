"""A wrong command line gets one sentence with the cause and the fix."""

import pytest

from instrument.cli.reference import settings_page
from tests.support.tools import ROOT, instrument, refusal, run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["reprot"], "did you mean 'report'?"),
        (["--verison"], "did you mean --version?"),
        (["report", "--fromat", "json"], "did you mean --format?"),
        (["report", "--format", "tabel"], "did you mean 'table'?"),
        (["report", "--top", "many"], "--help"),
        (["report", "--allow", "main"], "'function:main'"),
        (["report", "nowhere"], "nowhere does not exist"),
        (["report", "."], "no profile in ."),
        (["report"], "found no profile"),
        (["run"], "missing argument"),
        (["run", "--", "./nowhere"], "cannot run './nowhere'"),
        (["run", "--module", "function", "true"], "did you mean 'functions'?"),
        (["run", "--module", "functions", "true"], "-DENABLE_PROFILING=ON"),
        (["explain", "."], "not a build tree"),
        (["profile", "."], "no CMakeLists.txt"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in refusal(*arguments)


def test_misspelt_mode_stops_run():
    assert "did you mean 'exact'?" in refusal("run", "true", env={"INSTRUMENT_MODE": "exakt"})


def test_doctor():
    assert "ok  functions" in instrument("doctor").stdout
    result = instrument("doctor", env={"PATH": "/nowhere"}, status=1)
    assert "install GCC or Clang" in result.stdout


def test_settings_page_is_current():
    assert (ROOT / "docs" / "settings.md").read_text() == settings_page()


def test_output_that_cannot_be_written(calls, out):
    run(calls, "few", env={"INSTRUMENT_OUTPUT": out})
    (recording,) = out.rglob("*.iprof")
    assert "cannot use" in refusal("report", recording, "-o", recording / "x.json")

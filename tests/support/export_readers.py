"""Runs the real readers of our exports."""

import re
from pathlib import Path

from tests.support.tools import run

PPROF = next(Path("/usr/lib/go-1.19/pkg/tool").glob("*/pprof"), "pprof")


def pprof_top(index, *options):
    """Returns the self and the total values that pprof finds in out.pb.gz, each by name."""
    command = (PPROF, "-symbolize=none", "-top", "-nodefraction=0", f"-sample_index={index}")
    text = run(*command, *options, "out.pb.gz").stdout
    rows = re.findall(r"(?m)^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)", text)
    return [{row[2]: int(row[column]) for row in rows} for column in (0, 1)]


def annotated(event, inclusive):
    """Returns the (cost, place) rows that callgrind_annotate finds in callgrind.out.1."""
    options = ("--auto=no", "--threshold=100", "--show-percs=no", f"--inclusive={inclusive}")
    result = run(
        "callgrind_annotate", *options, f"--show={event}", f"--sort={event}", "callgrind.out.1"
    )
    assert result.stderr == ""
    return re.findall(r"(?m)^ *([\d,]+) +(.*:.*)", result.stdout.partition("file:function")[2])

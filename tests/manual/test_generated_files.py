"""The man pages and shell completions are current, and work in the real programs."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from instrument.cli.commands import COMMANDS
from tests.support.tools import ROOT, run

SHARE = ROOT / "share"
SECONDS_TO_WAIT = 120

# Each interactive shell finds the completion files by its own usual search.
BASH_START_UP = f"""
XDG_DATA_DIRS={SHARE}
source /usr/share/bash-completion/bash_completion
"""
ZSH_START_UP = f"""
fpath=({SHARE}/zsh/site-functions $fpath)
autoload -U compinit
compinit -u -D
"""

# What is typed before the Tab key, and the word that the shell must make of the last one.
COMPLETIONS = {
    "instrument rep": "report",
    "instrument report --cal": "--callers",
    "instrument report -f sp": "speedscope",
    "instrument report my-pro": "my-profile.json",
    "logcat2json --dsp": "--dsp-frequency",
}


def files_under(folder):
    """Returns the text of each file under a folder, by its path from there."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def test_the_files_are_current(tmp_path):
    """If this fails, run `scripts/lint --fix`."""
    run(sys.executable, ROOT / "scripts" / "generate_cli_docs.py", tmp_path)
    assert files_under(SHARE) == files_under(tmp_path / "share")
    page = "docs/reference/commands.md"
    assert (ROOT / page).read_text() == (tmp_path / page).read_text()


def rendered(name):
    """Returns a man page as `man` shows it, which must draw no warning from groff."""
    result = run("man", "--warnings", name, env={"MANPATH": SHARE / "man", "MANWIDTH": 200})
    assert result.stderr == ""
    return " ".join(result.stdout.split())


def test_man_renders_a_page_for_every_command():
    main_page = rendered("instrument")
    assert "-DENABLE_PROFILING=ON" in main_page
    for command in COMMANDS:
        assert f"instrument-{command}(1)" in main_page
        assert f"SYNOPSIS instrument {command} " in rendered(f"instrument-{command}")
    assert "--callers FRAME Show who calls FRAME." in rendered("instrument-report")
    assert "--dsp-frequency RATE" in rendered("logcat2json")


def type_into(shell_command, keys):
    """Types keys into an interactive shell on a terminal, and waits until the shell exits."""
    keyboard, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "HOME": os.getcwd(), "ZDOTDIR": os.getcwd()}
    with subprocess.Popen(
        ["setsid", "--ctty", "--wait", *shell_command],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env=environment,
    ):
        os.close(terminal)
        try:
            os.write(keyboard, keys.encode())
            while select.select([keyboard], [], [], SECONDS_TO_WAIT)[0]:
                os.read(keyboard, 4096)
        except OSError:
            pass  # Reading fails once the shell has exited.
        finally:
            os.close(keyboard)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_the_tab_key_completes(shell):
    Path("my-profile.json").touch()
    Path(".bashrc").write_text(BASH_START_UP)
    Path(".zshrc").write_text(ZSH_START_UP)

    # After each Tab, Ctrl-A goes to the start of the line, to make it print its own words.
    keys = ""
    for typed in COMPLETIONS:
        keys += f"{typed}\t\x01echo >>lines \n"
    type_into([shell, "-i"], keys + "exit\n")

    last_words = [line.split()[-1] for line in Path("lines").read_text().splitlines()]
    assert last_words == list(COMPLETIONS.values())


def test_fish_completes():
    Path("my-profile.json").touch()
    script = "".join(f"complete --do-complete '{typed}'\n" for typed in COMPLETIONS)
    result = run("fish", "-c", script, env={"XDG_DATA_DIRS": SHARE, "HOME": os.getcwd()})
    offered = [line.partition("\t")[0] for line in result.stdout.splitlines()]
    assert offered == list(COMPLETIONS.values())

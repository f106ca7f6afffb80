"""The runtime's own build."""

import json
import re

import pytest

from tests.tools import COMPILERS, ON, compiler_options, configure, run, write_project

# Used only by an image's constructor, which never runs from the resident copy.
CONSTRUCTOR_ONLY = {
    *("_GLOBAL_OFFSET_TABLE_", "__ehdr_start", "__start_xray_instr_map", "__stop_xray_instr_map"),
    *("__register_atfork", "dl_iterate_phdr", "environ", "getauxval", "pthread_create"),
}


@pytest.mark.parametrize("name", COMPILERS)
def test_builds_without_warnings_and_stands_alone(tmp_path, tree, name):
    configure(write_project(tmp_path / "s"), tree, ON, *compiler_options(name))
    plan = json.loads((tree / "instrument" / "plan.json").read_text())
    (folder,) = tree.glob("CMakeFiles/instrument-*")
    for command in (c for commands in plan["runtime_commands"].values() for c in commands):
        run(*command, "-Wall", "-Wextra", "-Werror", "-Wshadow", cwd=folder)
    runtime = folder / "instrument_runtime.o"

    assert set(run("nm", "-u", "--format=just-symbols", runtime).stdout.split()) <= CONSTRUCTOR_ONLY
    assert not re.search(r"%[xyz]mm|%st", run("objdump", "-d", runtime).stdout)
    assert str(tmp_path).encode() not in runtime.read_bytes()
    # The resident copy takes along one section and one variable.
    sizes = dict(re.findall(r"(?m)^(\.\S+) +(\d+)", run("size", "-A", runtime).stdout))
    stray = [s for s in sizes if s.startswith((".text", ".rodata", ".data")) and int(sizes[s])]
    assert stray == [".text.instrument", ".text.instrument_hooks"]
    variables = re.findall(r"(?m)^\S+ [bBV] (\S+)", run("nm", runtime).stdout)
    assert variables == ["__instrument_image"]

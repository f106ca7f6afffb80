"""The Vulkan layer on Arm's real emulation layer, and its declarations against the registry."""

import json
import re

import pytest
from vulkan_object import get_vulkan_object

from benchmarks import emulation
from instrument.modules.vgf.building import FLAGS
from tests.support.executorch_tools import calls_of
from tests.support.tools import COMPILERS, ON, ROOT, Report, instrument, run

pytestmark = pytest.mark.usefixtures("shared_cache")

LAYER = ROOT / "runtime_modules" / "vgf"


def check_operators(report, runs):
    assert calls_of(report, "dispatch") == [("graph_partition_0", runs)]
    kernels = calls_of(report, "kernel")
    assert kernels.count(("CONV2D", runs)) == 3
    assert {calls for _, calls in kernels} == {runs}
    assert any(path.endswith("/graph_partition_0/MAX_POOL2D") for path in report.paths)


@pytest.mark.slow
def test_an_untouched_app(built, out):
    """ExecuTorch's own backend gives this output too."""
    tree = built("vgf-example", emulation.EXAMPLE, ON, *emulation.EXAMPLE_OPTIONS)
    gate = {"EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS": "1", "INSTRUMENT_OUTPUT": out}
    result = run(tree / "run_graph", emulation.MODEL, 20, env=emulation.ENVIRONMENT | gate)
    assert result.stdout == "-0.0354828\n"
    check_operators(Report(out), 20)
    assert "not available: the driver lacks" in instrument("report", out).stdout


@pytest.mark.slow
def test_the_scenario_runner_without_a_rebuild(out, tmp_path):
    command = (emulation.RUNNER, "--scenario", emulation.write_scenario(tmp_path), "--repeat", 12)
    run(*command, env=emulation.ENVIRONMENT)
    expected = (tmp_path / "output.npy").read_bytes()
    (tmp_path / "output.npy").unlink()
    command += ("--profiling-dump-path", tmp_path / "theirs.json")

    def ratio_to_theirs(folder):
        arguments = ("-o", folder, "--module", "vgf", "--", *command)
        instrument("run", *arguments, env=emulation.ENVIRONMENT)
        assert (tmp_path / "output.npy").read_bytes() == expected
        report = Report(folder)
        check_operators(report, 12)
        theirs = json.loads((tmp_path / "theirs.json").read_text())["Timestamps"]
        seconds = sum(row["Time for command [ms]"] for row in theirs) / 1e3
        return report["graph_partition_0"]["total"] / seconds

    # Another program may get the CPU between their timestamp and ours, though not in every run.
    assert any(abs(ratio_to_theirs(out / str(attempt)) - 1) <= 0.05 for attempt in range(6))


@pytest.mark.parametrize("headers", [[], [f"-isystem{emulation.HEADERS}"]], ids=["239", "341"])
def test_it_builds_without_warnings(compiler, headers):
    command = (COMPILERS[compiler][1], *FLAGS, *headers, "-Wall", "-Wextra", "-Werror")
    command += ("-fsyntax-only", "-DINSTRUMENT_VGF_MEGABYTES=1")
    assert run(*command, "-std=c++17", LAYER / "layer.cpp").stderr == ""
    assert run(*command, "-xc", LAYER / "locator.c").stderr == ""


def test_declarations_equal_the_registrys():
    registry, text = get_vulkan_object(), (LAYER / "declarations.h").read_text()
    structs = re.findall(r"(?s)struct (\w+) \{(.*?)\};", text)
    assert len(structs) == text.count("sType;") > 0
    for name, body in structs:
        members = registry.structs[name].members
        assert body.split() == " ".join(f"{member.cDeclaration};" for member in members).split()

    functions = re.findall(r"typedef (\w+) \(VKAPI_PTR \*PFN_(\w+)\)\((.*)\);", text)
    assert len(functions) == text.count("PFN_")
    for result, name, parameters in functions:
        command = registry.commands[name]
        types = (" ".join(parameter.cDeclaration.split()[:-1]) for parameter in command.params)
        assert (result, parameters) == (command.returnType, ", ".join(types))

    fields = [field for enum in registry.enums.values() for field in enum.fields]
    fields += [flag for bitmask in registry.bitmasks.values() for flag in bitmask.flags]
    values = {name: field.value for field in fields for name in (field.name, *field.aliases)}
    values |= {each.nameString: each.name for each in registry.extensions.values()}
    constants = re.findall(r'#define (\w+) (?:\w+\((\w+)\)|"(\w+)")', text)
    assert len(constants) == text.count("#define")
    for name, number, string in constants:
        assert values[name] == (string or int(number, 0)), name
    for name in re.findall(r"enum (\w+) : int32_t", text):
        assert registry.enums[name].bitWidth == 32
    for name in re.findall(r"typedef VkFlags64 (\w+)", text):
        assert registry.flags[name].bitWidth == 64
    assert not registry.handles["VkDataGraphPipelineSessionARM"].dispatchable

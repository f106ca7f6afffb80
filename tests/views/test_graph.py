"""The call tree through the real Graphviz."""

import json
from xml.etree import ElementTree

from tests.support.hexagon_tools import emulate
from tests.support.tools import instrument, profile, refusal, run


def drawn(*arguments):
    """Graphviz's own reading of our dot: the nodes by the first line of their labels."""
    source = instrument("report", *arguments, "-f", "dot").stdout
    graph = json.loads(run("dot", "-Tjson", input=source).stdout)
    return {node["label"].partition("\\n")[0]: node for node in graph["objects"]}, graph


def test_loops_and_forks_are_told_apart(dsp, tmp_path):
    (tmp_path / "log").write_text(emulate(dsp / "camera.elf", 3))
    nodes, _ = drawn("log")
    assert nodes["mixed"]["shape"] == "box"
    assert nodes["blur_y.s0.y.y"]["shape"] == "ellipse"
    assert nodes["blur_y.s0.y.strip"]["shape"] == "hexagon"
    assert "dashed" in nodes["blur_x"]["style"]
    assert "packets" in nodes["mixed"]["label"]

    def green(name):
        return int(nodes[name]["fillcolor"][3:5], 16)

    assert green("denoised.s0.y") < green("mixed") < green("blur_x")

    nodes, graph = drawn("log", "--top", "6")
    assert (len(nodes), len(graph["edges"])) == (6, 4)  # two trees
    assert "smaller paths not shown" in graph["label"]


def test_pictures_of_functions_whose_names_stay_text(calls, out, tmp_path):
    report = profile(out, calls, "few")
    name = 'a"b\\n\\N <i>&amp;</i>; }'
    report["main"]["name"], report["main"]["kind"] = name, "marker"
    (tmp_path / "odd.json").write_text(json.dumps(report.data))
    instrument("report", "odd.json", "-o", "tree.svg")
    assert name in ElementTree.parse(tmp_path / "tree.svg").getroot().itertext()
    instrument("report", out, "-o", "tree.png")
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")
    assert "needs Graphviz" in refusal("report", "odd.json", "-f", "svg", env={"PATH": ""})

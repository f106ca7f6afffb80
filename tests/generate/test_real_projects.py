"""Untouched upstream projects, and Callgrind as an independent count."""

import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from benchmarks.sources import debian_package, upstream
from tests.support.tools import CMAKES, ON, Report, compiler_options, configure, run

pytestmark = pytest.mark.slow

# Each project's parser: a function, its file, and how its definition starts.
PARSERS = {
    "tinyxml2": ("tinyxml2::XMLElement::ParseDeep", "tinyxml2.cpp", "char* XMLElement::ParseDeep("),
    "cjson": (
        "cJSON_ParseWithLengthOpts",
        "cJSON.c",
        "CJSON_PUBLIC(cJSON *) cJSON_ParseWithLengthOpts(",
    ),
    "json-c": (
        "json_tokener_parse_ex",
        "json_tokener.c",
        "struct json_object *json_tokener_parse_ex(",
    ),
}
OPTIONS = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]


@pytest.fixture
def copy_of(tmp_path):
    """Some of these projects' own tests write into their source tree. Debian leaves fmt's copy of
    googletest out of the tarball, and has a patch that uses the system's."""

    def copy(name):
        source = debian_package(name) if name == "fmtlib" else upstream(name)
        return shutil.copytree(source, tmp_path / name, symlinks=True)

    return copy


WAYS = [
    ("3.22", "Ninja", "gcc"),
    ("3.22", "Unix Makefiles", "clang-14"),
    ("4", "Ninja", "clang-14"),
    ("4", "Unix Makefiles", "gcc"),
]


@pytest.mark.parametrize(
    ("name", "version", "generator", "compiler_name"),
    [
        pytest.param(name, *way, marks=[pytest.mark.extended] * (number % 2 != column % 2))
        for column, name in enumerate(PARSERS)
        for number, way in zip((0, 1, 0, 1), WAYS, strict=True)
    ],
)
def test_own_tests_pass_and_the_parser_is_named(
    copy_of, tree, name, version, generator, compiler_name
):
    source, cmake = copy_of(name), CMAKES[version]
    options = [ON, *OPTIONS, *compiler_options(compiler_name)]
    configure(source, tree, *options, generator=generator, env={"INSTRUMENT_CMAKE": cmake})
    run(cmake, "--build", tree)
    result = run(cmake.with_name("ctest"), "--output-on-failure", cwd=tree, env={"USE_VALGRIND": 0})
    assert "100% tests passed" in result.stdout

    function, file, definition = PARSERS[name]
    report = Report(tree)
    frames = [frame for frame in report.frames if report.names[frame["id"]] == function]
    lines = (source / file).read_text().splitlines()
    (start,) = (number for number, line in enumerate(lines, 1) if line.startswith(definition))
    assert sum(frame["calls"] for frame in frames) > 100
    assert {(frame["file"], frame["line"]) for frame in frames} <= {
        (file, start),
        (file, start + 1),
    }
    assert report.complete


def callgrind_counts(program, folder, output):
    options = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--separate-recs=1"]
    run("valgrind", *options, f"--callgrind-out-file={output}", program, cwd=folder)
    counts = Counter()
    for name, calls in re.findall(r"(?m)^cfn=(.*)\ncalls=(\d+)", output.read_text()):
        counts[name] += int(calls)
    return counts


def test_counts_equal_callgrinds_on_the_plain_build(copy_of, tmp_path, compiler):
    source = copy_of("tinyxml2")
    for switch in ("OFF", "ON"):
        options = [f"-DENABLE_PROFILING={switch}", *OPTIONS, *compiler_options(compiler)]
        configure(source, tmp_path / switch, *options)
        run("cmake", "--build", tmp_path / switch)
    expected = callgrind_counts(tmp_path / "OFF" / "xmltest", source, tmp_path / "callgrind.out")
    run(tmp_path / "ON" / "xmltest", cwd=source)
    frames = [frame for frame in Report(tmp_path / "ON").frames if frame["calls"]]

    # The tools may pick different names for one address, as with a constructor's two.
    symbols = re.findall(r"(?m)^(\w+) [tTwW] (\S+)", run("nm", tmp_path / "OFF" / "xmltest").stdout)
    address = {name: place for place, name in symbols}
    ours = {address[frame["linkage_name"]]: frame["calls"] for frame in frames}
    theirs = {
        address[name]: calls
        for name, calls in expected.items()
        if name in address
        and not name.endswith(".cold")
        and ("tinyxml2" in name or address[name] in ours)
    }
    assert ours == theirs
    assert len(ours) > 150
    assert sum(frame["timing"] == "sampled" for frame in frames) > 20


DEBUG = "-DCMAKE_BUILD_TYPE=Debug"  # for those whose tests take minutes to optimise
# Each project's options for its own tests, and the source packages that fill its submodules.
EIGHT = {
    "tinyxml2": ([], {}),
    "cjson": ([], {}),
    "json-c": (["-DDISABLE_WERROR=ON"], {}),  # Clang 19 warns of its prototypes
    "libyaml": ([], {}),
    "fmtlib": (["-DFMT_DOC=OFF", DEBUG], {}),
    "googletest": ([DEBUG, "-Dgtest_build_tests=ON", "-DBUILD_GMOCK=OFF"], {}),
    "leveldb": (
        ["-DLEVELDB_BUILD_BENCHMARKS=OFF", "-DBENCHMARK_ENABLE_WERROR=OFF"],
        {"third_party/googletest": "googletest", "third_party/benchmark": "benchmark"},
    ),
    "libuv1": (["-DLIBUV_BUILD_BENCH=OFF"], {}),
}
# libuv's other tests use the network, or need a terminal.
LIBUV = ("async", "barrier", "condvar", "fork", "fs_", "idle", "loop", "process", "semaphore")
LIBUV += ("signal", "spawn", "thread", "timer", "kill", "eintr", "we_get")


def outcomes(name, source, tree):
    """Of each of the project's own tests."""
    if name != "libuv1":
        options = ("--output-junit", "all.xml", "--timeout", 200)
        # That test races with a compaction, and fails one run in five in a plain build too.
        racy = {"GTEST_FILTER": "-DBTest.HiddenValuesAreRemoved"} if name == "leveldb" else {}
        run("ctest", *options, cwd=tree, env={"USE_VALGRIND": 0, **racy}, status=None)
        cases = ElementTree.parse(tree / "all.xml").iter("testcase")
        return {case.get("name"): case.get("status") == "run" for case in cases}
    runner, how = tree / "uv_run_tests", {"cwd": source, "env": {"UV_RUN_AS_ROOT": 1}}
    listed = (line.split()[0] for line in run(runner, "--list", **how).stdout.splitlines())
    names = [test for test in listed if test.startswith(LIBUV) and "tcp" not in test]
    return {test: run(runner, test, status=None, **how).returncode == 0 for test in names}


@pytest.mark.extended
@pytest.mark.parametrize("name", EIGHT)
def test_own_tests_end_as_they_do_when_off(copy_of, tmp_path, name, compiler):
    """The plain build is made only if some test fails, to see that it fails there too."""
    source, (options, submodules) = copy_of(name), EIGHT[name]
    for folder, package in submodules.items():
        shutil.copytree(upstream(package), source / folder, dirs_exist_ok=True)
    results = {}
    for switch in ("ON", "OFF"):
        tree = tmp_path / switch
        configure(
            source,
            tree,
            f"-DENABLE_PROFILING={switch}",
            *OPTIONS,
            *options,
            *compiler_options(compiler),
        )
        subprocess.run(["cmake", "--build", tree], check=True, stdout=subprocess.DEVNULL)
        results[switch] = outcomes(name, source, tree)
        if all(results["ON"].values()):
            break
    print(f"{name}: {sum(results['ON'].values())} of {len(results['ON'])} pass")
    assert results["ON"] == results.get("OFF", results["ON"])
    assert sum(results["ON"].values()) >= 0.8 * len(results["ON"]) > 0
    assert sum(Report(tmp_path / "ON", "--all").calls.values()) > 100

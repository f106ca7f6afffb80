"""The fixtures of all tests: a private environment, and projects that are built only once."""

import os
import shutil
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import halide_tools, hexagon_tools, server_tools, tools  # noqa: E402

# Each way to build tests/projects/programs: the compiler, its flags, and other options.
STATIC = ["-DSTATIC_ONLY=ON"]
NO_OPENMP = ["-DNO_OPENMP=ON"]
C_ONLY = ["-DC_ONLY=ON", *NO_OPENMP]
VARIANTS = {
    "gcc": ("gcc", "-O2", []),
    "clang": ("clang", "-O2", []),
    "gcc-O0-nopie": ("gcc-11", "-O0 -fno-pie -pipe", ["-DCMAKE_EXE_LINKER_FLAGS=-no-pie"]),
    "clang-Os": ("clang", "-Os -fcf-protection -fno-plt", []),
    "gcc-lto": ("gcc", "-Os -flto -fcf-protection", []),
    "clang-14-static": ("clang-14", "-O2 -static", STATIC),
    "aarch64-gcc": ("aarch64-gcc", "-O2", []),
    "aarch64-clang": ("aarch64-clang", "-O2 -mbranch-protection=standard", NO_OPENMP),
    "musl": ("musl", "-O2", C_ONLY),
}
# These get a few tests each, in test_devices.py.
RARER_VARIANTS = {
    "aarch64-lto-static": (
        "aarch64-gcc",
        "-Os -flto -pipe -static -march=armv8.3-a -mbranch-protection=standard",
        [*STATIC, *C_ONLY],
    ),
    "aarch64-unpatched": (
        "aarch64-clang",
        "-O2 -flto=thin -fuse-ld=lld",
        [*C_ONLY, "-DINSTRUMENT_PATCHING=OFF"],
    ),
    "aarch64-gcc-unpatched": (
        "aarch64-gcc",
        "-O2 -mbranch-protection=standard",
        [*C_ONLY, "-DINSTRUMENT_PATCHING=OFF"],
    ),
    "clang-unpatched": ("clang", "-O2", [*C_ONLY, "-DINSTRUMENT_PATCHING=OFF"]),
    "clang-dormant": ("clang", "-O2", [*C_ONLY, "-DINSTRUMENT_DEFAULT_MODE=off"]),
    "gcc-unpatched": ("gcc", "-O2", [*C_ONLY, "-DINSTRUMENT_PATCHING=OFF"]),
    "musl-static": ("musl", "-O2 -static", [*STATIC, *C_ONLY]),
    "riscv64": ("riscv64-gcc", "-O2", C_ONLY),
}
QUICK_VARIANTS = ("gcc", "clang")

# The folders with the longest tests. Each worker starts with an equal number of tests, and one that
# runs out takes the last of another's. With these first, no worker ends up alone with a long test,
# and the Halide pass and ExecuTorch's models are seldom made while another worker waits for them.
RUN_FIRST = ("modules", "integrations", "generate")


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_cache" in item.fixturenames:  # It needs the Halide pass or the Vulkan layer.
            item.add_marker(pytest.mark.slow)

    def rank(item):
        folder = item.path.relative_to(tools.ROOT / "tests").parts[0]
        return RUN_FIRST.index(folder) if folder in RUN_FIRST else len(RUN_FIRST)

    items.sort(key=rank)


@pytest.fixture(scope="session", autouse=True)
def fork_server():
    """Starts the process whose forks run most `instrument` commands."""
    # Without bytecode, each of hundreds of configures would compile the package again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tools.forking_commands():
        yield


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path, shared):
    """No test sees the user's settings or profiles, or writes among them."""
    for name in list(os.environ):
        if name.startswith(("INSTRUMENT_", "CMAKE_", "HL_", "HEXAGON_", "DEBUGINFOD_")):
            monkeypatch.delenv(name)
    for name in ("ADDR2LINE", "CXXFILT", "LLVM_SYMBOLIZER_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("INSTRUMENT_LAUNCHER", shutil.which("ccache"))  # hundreds of builds need it
    monkeypatch.setenv("CCACHE_DIR", str(shared / "ccache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    # The `cmake` beside Python is a script that starts this one, and doubles a small build's time.
    monkeypatch.setenv("PATH", str(tools.CMAKE_PROGRAMS), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared(tmp_path_factory, worker_id):
    """A folder for all tests and workers."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture
def shared_cache(shared, private_environment, monkeypatch):
    """Has the Halide pass, the Vulkan layer and each Halide generator compiled only once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared / "cache"))
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")


@pytest.fixture
def built(shared):
    """Builds a project once for all tests and workers. They must leave the tree as it is."""

    def build_once(name, source, *options):
        def make(tree):
            tools.configure(source, tree, *options)
            tools.build(tree)
            # Or else the test that built it, and no other, would find names for its copies.
            for link in Path(os.environ["XDG_CACHE_HOME"]).glob("instrument/trees/*"):
                if link.resolve() == tree.resolve():
                    link.unlink()

        return tools.once(shared / "built" / name, make)

    return build_once


@pytest.fixture
def build_programs(built):
    """A function that builds tests/projects/programs in one of the variants above."""

    def build_variant(variant, switch="ON"):
        compiler, flags, more = {**VARIANTS, **RARER_VARIANTS}[variant]
        options = [*tools.compiler_options(compiler), *tools.flag_options(flags), *more]
        source = tools.PROJECTS / "programs"
        return built(f"{variant}-{switch}", source, *options, f"-DENABLE_PROFILING={switch}")

    return build_variant


def _variants(names):
    return tools.quick_only_for(QUICK_VARIANTS, names)


@pytest.fixture(params=_variants(VARIANTS))
def variant(request):
    return request.param


@pytest.fixture
def programs(variant, build_programs):
    return build_programs(variant)


@pytest.fixture(params=_variants(name for name in VARIANTS if VARIANTS[name][2] != STATIC))
def dynamic_programs(request, build_programs):
    return build_programs(request.param)


@pytest.fixture(params=_variants(name for name in VARIANTS if VARIANTS[name][2] != C_ONLY))
def control(request, build_programs):
    """The C++ program."""
    return build_programs(request.param) / "control"


@pytest.fixture(
    params=_variants(name for name in VARIANTS if not {*STATIC, *NO_OPENMP} & {*VARIANTS[name][2]})
)
def openmp(request, build_programs):
    return build_programs(request.param) / "openmp"


@pytest.fixture
def calls(build_programs):
    """One small program, for tests that are not about compilers."""
    return build_programs("gcc") / "calls"


@pytest.fixture
def servers(request, built, out):
    """The variant that on_variants chose, or else GCC's."""
    return server_tools.build_servers(built, getattr(request, "param", "gcc"), out)


@pytest.fixture
def dsp(built, shared_cache):
    """The profiled build of tests/projects/hexagon."""
    options = (halide_tools.with_halide(), tools.ON, "-DINSTRUMENT_HEXAGON_LOG=print")
    return built("hexagon", hexagon_tools.SOURCE, *options)


@pytest.fixture(params=tools.quick_only_for(["gcc"], ["gcc", "clang"]))
def compiler(request):
    return request.param


@pytest.fixture(params=["adaptive", "exact"])
def mode(request):
    return request.param


@pytest.fixture
def out(tmp_path):
    """A folder for profiles, which does not exist yet."""
    return tmp_path / "out"


@pytest.fixture
def tree(tmp_path):
    """A folder for a build tree, which does not exist yet."""
    return tmp_path / "build"

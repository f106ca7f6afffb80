"""The runtime itself compiled with ASan and UBSan, in programs that have them too."""

import pytest

from tests.support.tools import ON, PROJECTS, compiler_options, flag_options, profile, run

pytestmark = pytest.mark.slow

FLAGS = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
# The hooks find calls by stack address, and save no register for ASan's allocator of fake frames.
NO_FAKE_STACK = {
    "gcc": "--param=asan-use-after-return=0",
    "clang": "-fsanitize-address-use-after-return=never",
}
CASES = [
    (("calls", "many", 20_000), "leaf", 200_000),
    (("calls", "sort"), "main", 1),
    (("calls", "hide"), "leaf", 20_000),
    (("threads", "race"), "inner", 3_200_000),
    (("threads", "destructors"), "inner", 800_000),
    (("threads", "masked"), "masked", 1),
    (("processes", "fork", 100_000), "work", 300_000),
    (("processes", "exec", 5), "work", 15),
    (("signals", "handlers"), "main", 1),
    (("control", "throw", 20_000), "flow::thrower", 20_000),
]


@pytest.fixture
def sanitized(built, tmp_path, compiler):
    launcher = tmp_path / "sanitize"
    launcher.write_text(f'exec "$@" {FLAGS} {NO_FAKE_STACK[compiler]}\n')
    options = (ON, f"-DINSTRUMENT_LAUNCHER=sh;{launcher}", "-DSTATIC_ONLY=ON", *flag_options(FLAGS))
    return built(
        f"sanitized-{compiler}", PROJECTS / "programs", *options, *compiler_options(compiler)
    )


def test_no_sanitizer_objects(sanitized, tmp_path):
    (runtime,) = sanitized.glob("CMakeFiles/instrument-*/instrument_runtime.o")
    imports = run("nm", "-u", runtime).stdout
    assert "__asan_report" in imports
    assert "__ubsan_handle" in imports
    for number, ((name, *arguments), function, calls) in enumerate(CASES):
        report = profile(tmp_path / str(number), sanitized / name, *arguments)
        assert report.calls[function] == calls

"""Android, as far as a stand-in toolchain can show it: see projects/android."""

import json
import shutil
import signal
import socket
import struct
import zipfile
from pathlib import Path

import pytest

from benchmarks.emulation import LAVAPIPE
from tests.support.executorch_tools import calls_of
from tests.support.tools import ON, PROJECTS, Report, emulation, instrument, refusal, run
from tests.support.vgf_tools import counters, kept_memory

pytestmark = pytest.mark.slow

SOURCE = PROJECTS / "android"
CALLS = {"run": 6, "in_app": 600_000}
PAGE = 16384


def options(processor):
    return f"-DCMAKE_TOOLCHAIN_FILE={SOURCE / 'toolchain.cmake'}", f"-DPROCESSOR={processor}", ON


def setprop(name, value):
    Path(f"debug.instrument.{name}").write_text(str(value))


@pytest.fixture
def build_app(built):
    block = "-DINSTRUMENT_BLOCK=target:app_process64;target:from_archive"
    return lambda processor: built(f"android-{processor}", SOURCE, *options(processor), block)


@pytest.fixture
def app(build_app):
    return build_app("aarch64")


@pytest.fixture
def cache(tmp_path):
    (tmp_path / "app cache").mkdir()
    return tmp_path / "app cache"


def launch(tree, cache, *launcher, **more):
    """With the library outside its build tree, and stripped, as on a phone."""
    library = Path("libnative.so").absolute()
    run("llvm-strip", tree / library.name, "-o", library)
    program = tree / "app_process64"
    env = {
        **emulation(program),
        "TMPDIR": cache,
        "LD_LIBRARY_PATH": tree,
        "QEMU_ARGV0": "com.example.app:worker",
        **more,
    }
    command = [*launcher, env["EMULATOR"]] if launcher else []
    result = run(*command, program, library, env=env, status=-signal.SIGKILL)
    library.unlink()
    return result


@pytest.mark.parametrize("processor", ["aarch64", "x86_64"])
def test_app_leaves_exact_counts_in_its_cache(build_app, cache, processor):
    tree = build_app(processor)
    assert launch(tree, cache).stderr == ""
    report = Report(cache / "instrument", "--symbols", tree)
    assert report.calls == CALLS
    in_app = report["in_app"]
    assert in_app["timing"] == ("sampled" if processor == "aarch64" else "measured")
    assert (in_app["module"], Path(in_app["file"]).name) == ("libnative.so", "library.c")
    by_thread = [
        t["calls"][in_app["id"]] for t in report.data["threads"] if in_app["id"] in t["calls"]
    ]
    assert by_thread == [100_000] * 6
    assert "change its code" not in report.warnings


def test_nothing_is_made_executable(app, cache):
    calls = launch(app, cache, QEMU_STRACE=1).stderr
    after_start = calls.partition(".iprof")[2]
    assert "timer_create" in after_start
    assert "PROT_EXEC" not in after_start


def test_properties_stand_in_for_the_environment(app, cache, tmp_path):
    for name, value in (("output", "chosen"), ("mode", "exact"), ("label", "pixel")):
        setprop(name, value)
    setprop("block", "function:run")
    launch(app, cache)
    report = Report("chosen", "--symbols", app, "--label", "pixel")
    assert report.calls == {"in_app": 600_000}
    assert report["in_app"]["timing"] == "measured"
    assert list(tmp_path.glob("chosen/*/com.example.app:worker-*.iprof"))

    shutil.rmtree("chosen")
    setprop("mode", "off")
    launch(app, cache)
    assert not Path("chosen").exists()
    assert not list(cache.iterdir())


def test_without_tmpdir_the_cache_follows_from_the_package_and_errors_reach_logcat(app):
    as_app = ("unshare", "--map-user=1010123", "--map-group=1010123")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind("logdw")
        launch(app, "", *as_app)
        datagram = log.recv(4096, socket.MSG_DONTWAIT)
    head = struct.Struct("<BHIIB")
    main_log, *_, priority = head.unpack_from(datagram)
    tag, message, end = datagram[head.size :].decode().split("\0")
    assert (main_log, priority, tag, end) == (0, 5, "instrument", "")
    assert message.startswith("cannot write a profile to /data/user/10/com.example.app/cache (")
    assert "debug.instrument.output" in message


def test_library_inside_an_apk_resolves_by_build_id(app, cache, tmp_path):
    run("llvm-strip", app / "libnative.so", "-o", "stripped")
    with zipfile.ZipFile("base.apk", "w") as apk:
        entry = zipfile.ZipInfo("lib/arm64-v8a/libnative.so")
        header_size = 30
        entry.extra = bytes(PAGE - header_size - len(entry.filename))  # as zipalign pads
        apk.writestr(entry, Path("stripped").read_bytes())
    launch(app, cache, APK="base.apk", APK_OFFSET=PAGE)
    assert "base.apk!/libnative.so" in refusal("report", cache / "instrument")
    (tmp_path / "symbols").mkdir()
    shutil.copy(app / "libnative.so", tmp_path / "symbols" / "another name")
    report = Report(cache / "instrument", "--symbols", "symbols")
    assert report.calls == CALLS
    assert (report["in_app"]["module"], report["in_app"]["line"]) in {
        ("libnative.so", n) for n in (3, 4)
    }


def test_explain_and_verify_know_the_library(app):
    assert "connected after the link" in instrument("explain", app).stdout
    instrument("verify", app / "libnative.so", "--expect", "instrumented")


@pytest.mark.usefixtures("shared_cache")
def test_vulkan_layer_answers_androids_loader_and_reads_its_gate(built, out):
    """Linux's loader, too, asks by name where a layer does not negotiate."""
    vulkan = "-DVulkan_LIBRARY=/usr/lib/x86_64-linux-gnu/libvulkan.so"
    more = vulkan, "-DVulkan_INCLUDE_DIR=/usr/include", "-DINSTRUMENT_BLOCK=target:driver"
    tree = built(
        "android-vgf", PROJECTS / "vgf", *options("x86_64"), *more, "-DINSTRUMENT_MODULES=vgf"
    )
    layer = tree / "instrument" / "vgf" / "libVkLayer_instrument.so"
    assert "libstdc++" not in run("readelf", "-d", layer).stdout
    ask = """if True:
        import ctypes, sys
        layer, count = ctypes.CDLL(sys.argv[1]), ctypes.c_uint32(1)
        own, of_device = ctypes.create_string_buffer(520), ctypes.create_string_buffer(520)
        assert not layer.vkEnumerateInstanceLayerProperties(ctypes.byref(count), own)
        assert not layer.vkEnumerateDeviceLayerProperties(None, ctypes.byref(count), of_device)
        assert not layer.vkEnumerateInstanceExtensionProperties(own, ctypes.byref(count), None)
        assert own.raw == of_device.raw
        assert not hasattr(layer, "vkNegotiateLoaderLayerInterfaceVersion")
        print(own.value.decode())
    """
    name = run("python", "-c", ask, layer, env={"INSTRUMENT_MODE": "off"}).stdout.strip()
    manifest = json.loads((layer.parent / "vulkan/implicit_layer.d/instrument.json").read_text())
    assert name == manifest["layer"]["name"]

    setprop("output", "out")
    setprop("executorch_vgf_enable_neural_statistics", "1")
    setprop("vgf_statistics_mode", "1")
    layers = {
        "XDG_CONFIG_DIRS": layer.parent,
        "VK_LAYER_PATH": tree / "driver.json",
        "VK_INSTANCE_LAYERS": "VK_LAYER_TEST_driver",
    }
    run(tree / "app", "resubmit", 9, env={**LAVAPIPE, **layers})
    report = Report(out)
    assert calls_of(report, "dispatch") == [("head", 9), ("tail", 9)]
    assert {key: counters(*key, mode=1) for key in kept_memory(report)} == kept_memory(report) != {}

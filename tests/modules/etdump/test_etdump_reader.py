"""ETDumps from anywhere. data/README.md says where the files come from."""

import ast
import base64
import csv
import pickle
import random
import textwrap
import zipfile

import pytest

from instrument.base.errors import InstrumentError
from instrument.readers.load import load
from tests.support.executorch_tools import DATA, calls_of, events, make_dump
from tests.support.tools import Report, instrument, refusal, run

PORTABLE, NEUTRON = DATA / "tiny_portable.etdump", DATA / "neutron_mock_v321.etdump"
KINDS = "[ 7 ] Conv2DStandard\n[ 21 ] AvgPool\n[ 33 ] Softmax\n"
NUMBERED = [(f"Neutron kernel {number}", 3) for number in (21, 33, 7)]
NAMED = [("AvgPool", 3), ("Conv2DStandard", 3), ("Softmax", 3)]
MS = 1_000_000


@pytest.fixture
def report_on(tmp_path):
    def read(data, *options):
        (tmp_path / "input").write_bytes(data)
        return Report(tmp_path / "input", *options)

    return read


@pytest.mark.parametrize("name", [file.stem for file in sorted(DATA.glob("*.etdump"))])
def test_figures_and_operators_equal_the_inspectors(name):
    record = DATA / f"{name.removesuffix('_v321')}.etrecord"
    ours = events(Report(DATA / f"{name}.etdump", "--etrecord", record))
    with (DATA / f"{name}.inspector.csv").open() as stream:
        theirs = list(csv.DictReader(stream))
    assert len(ours) == len(theirs)
    ours.sort(key=lambda row: (row["event"], row["mean"]))
    theirs.sort(key=lambda row: (row["event_name"], float(row["avg (ms)"])))
    for row, expected in zip(ours, theirs, strict=True):
        assert row["event"] == expected["event_name"]
        for key, column in {"min": "min", "p50": "p50", "max": "max", "mean": "avg"}.items():
            assert row[key] * 1e3 == pytest.approx(float(expected[f"{column} (ms)"]))
        # The Inspector shortens a long list to its first two, its last and its length.
        listed, _, total = expected["op_types"].replace(" ...", ",").partition(" (")
        operators = row["operators"]
        assert not total or len(operators) == int(total.split()[0])
        assert (operators[:2] + operators[-1:] if total else operators) == ast.literal_eval(listed)


def test_dumps_add_up_only_if_their_events_are_the_same(tmp_path):
    (tmp_path / "again").write_bytes(PORTABLE.read_bytes())
    report = Report(PORTABLE, NEUTRON, "again")
    runs = {f["module"]: f["calls"] for f in report.frames if f["name"] == "Method::execute"}
    assert runs == {"Execute": 6, "Execute #2": 3}


def test_a_small_rate_needs_its_unit():
    assert "648MHz" in refusal("report", NEUTRON, "--npu-frequency", 648)
    assert Report(NEUTRON, "--npu-frequency", "648Hz")["Neutron kernel 7"]["self"] == 3 * 500


def test_an_operator_is_counted_once_and_torch_is_not_needed():
    report = Report(PORTABLE)
    assert [calls for _, calls in calls_of(report, "operator")] == [3] * 12
    rows = [row for row in events(report) if row["event"] == "OPERATOR_CALL"]
    spent = sum(frame["self"] for frame in report.frames if frame["kind"] == "operator")
    assert spent == pytest.approx(sum(3 * row["mean"] for row in rows))
    assert run("python", "-c", "import torch", status=1)


def delegate_run(*inner, took=28 * MS):
    return [*inner, ("DELEGATE_CALL", 0, 0, took), ("Method::execute", -1, 0, took + MS)]


@pytest.mark.parametrize("has_size", [True, False])
def test_delegate_time_that_its_events_do_not_explain(report_on, has_size):
    inner = [(("conv", b""), 0, MS, 13 * MS), (("pool", b""), 0, 13 * MS, 21 * MS)]
    report = report_on(make_dump([delegate_run(*inner)], has_size))
    assert {path.rpartition("/")[2]: node["self"] for path, node in report.paths.items()} == (
        pytest.approx(
            {"Method::execute": 0.001, "DELEGATE_CALL": 0, "[not attributed]": 0.008}
            | {"conv": 0.012, "pool": 0.008}
        )
    )


def test_time_units_are_per_source(report_on):
    dump = make_dump([delegate_run((("conv", b""), 0, 0, 20), took=28_000)])
    report = report_on(dump, "--time-unit", "us", "--delegate-time-unit", "ms")
    assert (report["conv"]["total"], report["DELEGATE_CALL"]["total"]) == pytest.approx(
        (0.02, 0.028)
    )
    assert report_on(dump, "--time-unit", "2 kHz")["DELEGATE_CALL"]["total"] == pytest.approx(14)
    report = report_on(dump, "--delegate-time-unit", "cycles")
    assert (report["conv"]["total"], report["conv"]["unit"]) == (20, "cycles")
    assert report["DELEGATE_CALL"]["total"] == pytest.approx(28e-6)
    assert "is not a unit" in refusal("report", PORTABLE, "--time-unit", "weeks")


def test_percentiles(report_on):
    runs = [[("Method::execute", -1, 0, took * MS)] for took in (5, 1, 4, 2, 3)]
    (row,) = events(report_on(make_dump(runs)))
    figures = [row[key] for key in ("runs", "min", "p50", "p90", "max", "mean")]
    assert figures == pytest.approx([5, 0.001, 0.003, 0.0046, 0.005, 0.003])


@pytest.mark.parametrize("form", ["{}_{}", '{{"kernel_name": "{}", "operator_id": {}}}'])
def test_vulkan_shaders_are_grouped_by_kernel(report_on, form):
    shaders = [("conv2d_pw", 0, 2), ("relu", 1, 1), ("conv2d_pw", 2, 4)]
    inner = [((form.format(name, n), b""), 0, 9**15, 9**15 + t * MS) for name, n, t in shaders]
    report = report_on(make_dump([delegate_run(*inner)] * 2))
    assert calls_of(report, "kernel") == [("conv2d_pw", 4), ("relu", 2)]
    assert report.paths["Method::execute/VulkanBackend/conv2d_pw"]["total"] == pytest.approx(0.012)
    assert report["relu"]["clock"] == "device"


def test_neutron():
    report = Report(NEUTRON)
    times = [report[f"Neutron kernel {number}"]["total"] / 3 for number in (7, 21, 33)]
    assert times == pytest.approx([1e-3, 0.5e-3, 0.1e-3])
    assert report["NeutronBackend"]["total"] == pytest.approx(3 * 1.6e-3)
    assert [row["kind"] for row in events(report) if row["name"] == "Profiling dump"] == [None]
    assert "neutron_compiler 3.2.1 is not on PATH" in report.warnings
    faster = Report(NEUTRON, "--npu-frequency", "648MHz")
    assert faster["Neutron kernel 7"]["total"] == pytest.approx(1.5e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("version", "kernels"), [("3.2.1", NAMED), ("3.2.0", NUMBERED)])
def test_a_saved_table_of_neutrons_kernels(tmp_path, version, kernels, encoding):
    (tmp_path / "table").write_text(f"version {version}\n{KINDS}", encoding, newline="\r\n")
    report = Report(NEUTRON, "--neutron-kernels", tmp_path / "table")
    assert calls_of(report, "kernel") == kernels
    assert ("the driver is 3.2.1, but" in report.warnings) == (version == "3.2.0")


def test_neutrons_compiler_names_the_kernels(tmp_path, monkeypatch):
    """A stand-in: NXP's SDK is in no registry."""
    compiler = tmp_path / "neutron_compiler"
    compiler.write_text(
        '#!/bin/sh\ncase "$*" in --version) echo 3.2.1;;\n'
        f'"--target imxrt700 --show-kernel-kinds") echo "{KINDS}";; esac\n'
    )
    compiler.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert calls_of(Report(NEUTRON), "kernel") == NAMED
    assert calls_of(Report(DATA / "neutron_mock.etdump"), "kernel") == NUMBERED


def test_neutrons_metadata_rules(report_on):
    wrapped = ((0, b"\x05"), 0, 2**32 - 325, 323_676)
    others = [((n, data), 0, 0, 324) for n, data in enumerate((b"\0", b"abc", b"", b"\x21\x03"), 1)]
    report = report_on(make_dump([delegate_run(wrapped, *others)]))
    assert calls_of(report, "kernel") == [("Invalid metadata size", 2), ("Neutron kernel 5", 1)]
    assert report["Neutron kernel 5"]["total"] == pytest.approx(1e-3)
    assert "--use_profiling" in report_on(make_dump([delegate_run()])).warnings


def rewritten(path, change):
    with zipfile.ZipFile(DATA / "neutron_mock.etrecord") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_quantisation_is_left_out_unless_nothing_would_remain(tmp_path):
    def quantise(_, data):
        for name in (b"aten.relu", b"aten._softmax"):
            data = data.replace(name, b"quantized_decomposed.quantize")
        return data

    rows = events(Report(NEUTRON, "--etrecord", rewritten(tmp_path / "record", quantise)))
    operators = {row["name"]: row["operators"] for row in rows}
    assert operators["Neutron kernel 7"] == ["aten.convolution.default"]
    assert operators["Neutron kernel 33"] == ["quantized_decomposed.quantize.default"]


def test_no_pickle_is_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "loaded"), "w")

    def booby_trap(name, data):
        return data if data[:1] in (b"{", b"") else pickle.dumps(Trap())

    report = Report(NEUTRON, "--etrecord", rewritten(tmp_path / "record", booby_trap))
    assert any(row["operators"] for row in events(report))
    assert not (tmp_path / "loaded").exists()


def wrapped(text, prefix=""):
    return "".join(f"{prefix}{line}\n" for line in textwrap.wrap(text, 76))


LOGS = {
    "one line": lambda text: f'boot\n#[RUN THIS]\necho "{text}" | base64 -d >etdump.bin\n'.encode(),
    "wrapped": lambda text: f"boot\n{wrapped(text)}done\n".encode(),
    "stamped": lambda text: wrapped(text, "\x1b[0m[00:01.250] I ").replace("\n", "\r\n").encode(),
    "interrupted": lambda text: wrapped(text).replace("\n", "\nwifi: up\n", 3).encode(),
    "powershell": lambda text: wrapped(text).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("way", LOGS)
def test_base64_in_a_serial_log(report_on, way):
    log = LOGS[way](base64.b64encode(PORTABLE.read_bytes()).decode())
    assert events(report_on(log)) == events(Report(PORTABLE))


def test_a_log_keeps_its_whole_dumps(report_on):
    text = base64.b64encode(PORTABLE.read_bytes()).decode()
    report = report_on(f"{text}\n{text[:900]}\nreset\n{text}\n".encode())
    assert report["relu.out"]["calls"] == 6
    assert not report.complete
    assert "truncated" in report.warnings


def test_lists_and_stored_json(tmp_path):
    whole, report = Report(PORTABLE), Report(PORTABLE, "--allow", "op:convolution")
    assert calls_of(report, "operator") == [("convolution.out", 3)] * 2
    assert report["Method::execute"]["total"] == pytest.approx(whole["Method::execute"]["total"])
    instrument("report", PORTABLE, "-o", tmp_path / "stored.json")
    assert events(Report(tmp_path / "stored.json")) == events(whole)
    assert {row["runs"] for row in events(Report(tmp_path / "stored.json", PORTABLE))} == {2, 6}


def test_bad_files_get_a_sentence(tmp_path):
    record = DATA / "tiny_portable.etrecord"
    (tmp_path / "cut").write_bytes(PORTABLE.read_bytes()[:1000])
    (tmp_path / "cut-record").write_bytes(record.read_bytes()[:1000])
    (tmp_path / "eventless").write_bytes(make_dump([[]]))
    assert "is truncated at 1000 of" in refusal("report", tmp_path / "cut")
    assert "built without tracing" in refusal("report", tmp_path / "eventless")
    assert "but an ExecuTorch program" in refusal("report", DATA / "tiny_portable.pte")
    assert "but an ETRecord" in refusal("report", record)
    for dump, file, cause in [
        (PORTABLE, PORTABLE, "is not an ETRecord"),
        (PORTABLE, tmp_path / "cut-record", "truncated"),
        (PORTABLE, tmp_path / "nowhere", "No such file"),
        (PORTABLE, DATA / "tiny_vgf.etrecord", "another model"),
        (NEUTRON, record, "another model"),
        (NEUTRON, DATA / "tiny_vgf.etrecord", "another model"),
    ]:
        assert cause in refusal("report", dump, "--etrecord", file)
    assert "lacks lines of" in refusal("report", NEUTRON, "--neutron-kernels", PORTABLE)


@pytest.mark.parametrize("dump", [PORTABLE, NEUTRON])
def test_no_size_or_offset_is_trusted(tmp_path, dump):
    choice, refused = random.Random(0), 0
    for _ in range(500):
        data = bytearray(dump.read_bytes())
        for at in choice.sample(range(12, len(data) - 4, 2), 3):
            data[at : at + 4] = choice.choice((b"\xff\xff\xff\x7f", bytes(4), choice.randbytes(4)))
        (tmp_path / "damaged").write_bytes(data)
        try:
            load([tmp_path / "damaged"])
        except InstrumentError:
            refused += 1
    assert 0 < refused < 500

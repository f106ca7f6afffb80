"""Fuzzes one parser with atheris: see scripts/fuzz. Bad input may only be read, or refused."""

import base64
import io
import re
import struct
import sys
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["instrument"]):
    import importlib
    import pkgutil

    import instrument

    for module in pkgutil.walk_packages(instrument.__path__, "instrument."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)

from instrument.base.errors import InstrumentError
from instrument.comparison.changes import compare
from instrument.formats.iprof import VERSION
from instrument.formats.recording import RecordType
from instrument.integrations.ci_files import FORMATS
from instrument.integrations.matrix_file import read_matrix
from instrument.modules.etdump.etrecord import read_etrecord
from instrument.readers.load import load
from instrument.symbols import resolve
from instrument.views import VIEWS, Layout
from instrument.views.changes import CHANGE_VIEWS, ChangeLayout
from tests.integrations.test_matrix import MATRIX
from tests.support.profiles import unpack
from tests.support.tools import ROOT

DATA = ROOT / "tests" / "data"
WORK = tempfile.TemporaryDirectory()
SAMPLES, INPUT = Path(WORK.name), Path(WORK.name, "input")
LINE = re.compile(rb"(IHX1:(?:\w+:){5}\w+:)([\w+/]*):\w{8}")
RECORD, PAGE_BYTES = struct.Struct("<II"), 4096
VERSION_AT, HEADER_SIZE_AT, USED_AT = 8, 12, 64  # in a profile's header
SHOWN = (
    "overview",
    "details",
    "waits",
    "heap",
    "latency",
    "json",
    "pprof",
    "callgrind",
    "speedscope",
    "perfetto",
)


def show(file, **options):
    profile = load([file], symbol_folders=[SAMPLES / "symbols"], options=options)
    choice = zlib.crc32(INPUT.read_bytes())  # Most mutations of a profile keep its size.
    VIEWS[SHOWN[choice % len(SHOWN)]](profile, Layout())
    if choice % 7 == 0:
        VIEWS["html"](profile, Layout(has_source=False))
        CHANGE_VIEWS["table"](compare(profile, profile), ChangeLayout())


def as_it_is(data):
    INPUT.write_bytes(data)
    show(INPUT)


def profile_file(data):
    """With a true size in its header, or nearly all would be refused for that."""
    as_it_is(data[:16] + struct.pack("<Q", len(data)) + data[24:] if len(data) % 8 == 0 else data)


def compact(data):
    """Leaves out a profile's free space and most of its timeline, so mutations hit what is read."""
    if data[VERSION_AT] != VERSION:
        return data
    (position,) = struct.unpack_from("<I", data, HEADER_SIZE_AT)
    parts = [data[:position]]
    while position < len(data):
        kind, size = RECORD.unpack_from(data, position)
        if not size:
            break
        payload = data[position + RECORD.size : position + size]
        position += size
        if kind == RecordType.TIMELINE_PAGES:
            payload = payload[: 2 * PAGE_BYTES]
        if kind in set(RecordType):  # those that are read
            parts += [RECORD.pack(kind, RECORD.size + len(payload)), payload]
    result = bytearray(b"".join(parts))
    struct.pack_into("<Q", result, USED_AT, len(result))
    return bytes(result)


def log(data):
    """Its pieces are in plain bytes between NULs, and get their base64 and checksums here."""
    lines = []
    for head, piece in re.findall(rb"(?s)(IHX1:[\w:]*:)\0(.*?)\0\xff\n", data):
        body = head + base64.b64encode(piece).rstrip(b"=")
        lines.append(b"%s:%08x\n" % (body, zlib.crc32(body)))
    as_it_is(b"".join(lines) if len(data) % 16 else data)


def opened_log(data):
    return LINE.sub(
        lambda m: m[1] + b"\0" + base64.b64decode(m[2] + b"==") + b"\0\xff", data
    ).replace(b"\r\n", b"\n")


def record(data):
    """Its members, each a name and text between NULs, are zipped here."""
    parts, packed = data.split(b"\0"), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in dict(zip(parts[::2], parts[1::2], strict=False)).items():
            archive.writestr(name.decode("latin-1")[:99] or "x", text)
    INPUT.write_bytes(data if data.startswith(b"PK") else packed.getvalue())
    show(DATA / "neutron_mock.etdump", etrecord=read_etrecord(str(INPUT)))


def opened_record(file):
    with zipfile.ZipFile(file) as archive:
        members = {name.encode(): archive.read(name) for name in archive.namelist()}
    return b"".join(b"%s\0%s\0" % pair for pair in members.items() if b"\0" not in pair[1])


def matrix(data):
    INPUT.write_bytes(data)
    parsed = read_matrix(INPUT)
    if len(parsed.jobs) < 50:
        list(FORMATS.values())[len(data) % len(FORMATS)](parsed).encode()


def contents(folder, glob):
    return [file.read_bytes() for file in folder.glob(glob)]


def main(name, corpus, *options):
    for version in range(1, VERSION + 1):
        unpack(version, SAMPLES)
    unpack("3-forks", SAMPLES)
    unpack("3-callers", SAMPLES)
    resolve.demangle = lambda names: {}  # Other programs are slow.
    resolve.source_lines = lambda *arguments: resolve.Lines({}, {})
    dumps, etrecord = contents(DATA, "*.etdump"), DATA / "neutron_mock.etrecord"
    profiles = [compact(data) for data in contents(SAMPLES, "*.iprof")]
    target, seeds = {
        "profile": (
            profile_file,
            [data for data in profiles if len(data) < 500_000],
        ),
        "json": (as_it_is, contents(SAMPLES, "*.json")),
        "log": (log, [*map(opened_log, contents(SAMPLES, "*.log"))]),
        "etdump": (as_it_is, [*dumps, b"I: " + base64.b64encode(dumps[0])]),
        "etrecord": (record, [etrecord.read_bytes(), opened_record(etrecord)]),
        "matrix": (matrix, [MATRIX.encode()]),
    }[name]
    for number, seed in enumerate(seeds):
        Path(corpus, f"seed{number}").write_bytes(seed)

    def attempt(data):
        with suppress(InstrumentError):
            target(data)

    atheris.Setup([sys.argv[0], corpus, *options], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

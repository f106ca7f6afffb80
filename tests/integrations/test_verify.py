"""`instrument verify`, on every kind of package. Debian's and RPM's are in test_packaging.py."""

import json
import shutil
import struct
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.tools import instrument, refusal, run

PLAIN = "/bin/true"


def binaries(*paths, status=0):
    text = instrument("verify", *paths, "-f", "json", status=status).stdout
    return {each["name"]: each for each in json.loads(text)["binaries"]}


def as_zip(name, *files):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files:
            archive.write(file, f"lib/{Path(file).name}")


def as_tar(name, *files):
    with tarfile.open(name, f"w:{name.partition('.tar')[2][1:]}") as archive:
        for file in files:
            archive.add(file, f"lib/{Path(file).name}")


def as_conda(name, *files):
    as_tar("pkg.tar", *files)
    run("zstd", "pkg.tar")
    as_zip(name, "pkg.tar.zst")


def as_archive(name, *files):
    renamed = [shutil.copy(file, f"a_long_name_for_{Path(file).name}") for file in files]
    run("ar", "rcS", name, *renamed)


PACKAGES = {
    **dict.fromkeys(("a.whl", "a.apk"), as_zip),
    **dict.fromkeys(("a.tar", "a.tar.gz", "a.tar.bz2", "a.tar.xz"), as_tar),
    "a.conda": as_conda,
    "liba.a": as_archive,
}


@pytest.mark.parametrize("name", PACKAGES)
def test_packages(calls, name):
    run("strip", "-o", "calls", calls)
    PACKAGES[name](name, PLAIN, "calls")
    found = binaries(name, "--expect", "clean", status=1)
    assert {key[-4:]: each["modules"] for key, each in found.items()} == {
        "true": [],
        "alls": ["functions"],
    }
    data = Path(name).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    assert "nothing is known of it" in refusal("verify", name, "--expect", "clean")


def test_each_path_is_judged_and_an_empty_one_fails(calls):
    Path("empty").mkdir()
    Path("empty/notes.txt").write_text("instrument.halide 1 blur\n")
    instrument("verify", calls, calls.parent, "--expect", "Instrumented")
    instrument("verify", PLAIN, "--expect", "clean")
    assert PLAIN in instrument("verify", calls, PLAIN, "--expect=instrumented", status=1).stderr
    for expected in ("clean", "instrumented"):
        assert "no ELF" in instrument("verify", "empty", "--expect", expected, status=1).stderr
    assert "did you mean 'clean'" in refusal("verify", calls, "--expect", "claen")
    assert "does not exist" in refusal("verify", "nowhere")


def test_without_section_headers_and_in_objects(calls):
    data = bytearray(calls.read_bytes())
    struct.pack_into("<Q", data, 0x28, 0)
    struct.pack_into("<HH", data, 0x3C, 0, 0)
    Path("bare").write_bytes(data)
    assert binaries("bare")["bare"]["settings"]["default_mode"] == "adaptive"
    instrument("verify", calls.parent / "CMakeFiles/calls.dir/calls.c.o", "--expect=instrumented")
    Path("cut").write_bytes(calls.read_bytes()[:2000])
    assert "damaged ELF" in refusal("verify", "cut", "--expect", "clean")


def test_a_stripped_program_for_the_dsp(dsp):
    run("llvm-strip-19", "-o", "camera", dsp / "camera.elf")
    found = binaries("camera", "--expect", "instrumented")["camera"]
    assert (found["machine"], found["modules"]) == ("qdsp6", ["hexagon"])


SIGNED = """-----BEGIN PGP SIGNED MESSAGE-----
Hash: SHA512

{}
-----BEGIN PGP SIGNATURE-----

bm90IGNoZWNrZWQ=
-----END PGP SIGNATURE-----
"""


def as_deb(name, file):
    root = Path(f"{name}.root")
    (root / "DEBIAN").mkdir(0o755, parents=True)
    (root / "DEBIAN" / "control").write_text("Package: app\nVersion: 1\nArchitecture: all\n")
    shutil.copy(file, root)
    run("dpkg-deb", "-Znone", "--build", root, name)


def changes_for(*names):
    files = "".join(f" {'0' * 32} 1 misc optional {name}\n" for name in names)
    return f"Format: 1.8\nChanges:\n app (1) unstable\n .\n   * Files: none.\nFiles:\n{files}"


@pytest.mark.parametrize("form", ["{}", SIGNED], ids=["unsigned", "signed"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_changes_file_stands_for_the_packages_that_it_lists(calls, form, newline):
    Path("upload").mkdir()
    for name, file in (("a.deb", PLAIN), ("b.udeb", calls), ("unlisted.deb", calls)):
        as_deb(f"upload/{name}", file)
    changes = Path("upload/app.changes")
    text = changes_for("app.dsc", "app.orig.tar.gz", "a.deb", "b.udeb")
    changes.write_text(form.format(text), newline=newline)
    found = binaries(changes, "--expect", "instrumented")
    assert {name: each["instrumented"] for name, each in found.items()} == {
        "upload/a.deb!data.tar!true": False,
        "upload/b.udeb!data.tar!calls": True,
    }
    assert "b.udeb" in instrument("verify", changes, "--expect", "clean", status=1).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (changes_for("a.deb", "gone.deb", "lost.ddeb"), "not in its folder (gone.deb, lost.ddeb)"),
        (changes_for("../a.deb"), "has the line"),
        (changes_for("a.deb") + " cut", "has the line 'cut'"),
        ("", "lists no files"),
        ("\0\xff not a control file", "lists no files"),
    ],
    ids=["missing", "elsewhere", "cut", "empty", "binary"],
)
def test_bad_changes_file(text, message):
    as_deb("a.deb", PLAIN)
    Path("app.changes").write_text(text)
    assert message in refusal("verify", "app.changes", "--expect", "clean")


def test_source_only_upload_is_not_called_clean():
    Path("app.changes").write_text(changes_for("app.dsc", "app.tar.xz"))
    assert "no ELF" in instrument("verify", "app.changes", "--expect", "clean", status=1).stderr

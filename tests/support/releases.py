"""The first release, as tests/data/README.md describes it."""

import tarfile

from tests.support.tools import ROOT


def unpack_earlier_release(folder):
    with tarfile.open(ROOT / "tests" / "data" / "release-0.1.0.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(archive.extractfile(member).read())

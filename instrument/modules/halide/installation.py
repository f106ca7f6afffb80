"""A Halide on this machine, and whether the pass can be built against it."""

import re
from dataclasses import dataclass
from pathlib import Path

from instrument.base.errors import InstrumentError

SUPPORTED = (19, 21)
_VERSION = re.compile(rb"#define HALIDE_VERSION_MAJOR (\d+)")
_FOLDERS_UP = 3  # as from lib/x86_64-linux-gnu


@dataclass(frozen=True)
class Installation:
    library: Path
    header: Path
    major: int


def _headers_near(library: Path) -> list[Path]:
    """Debian has them in include/halide19, for libHalide19.so."""
    suffix = library.name.removeprefix("libHalide").partition(".")[0]
    prefixes = library.resolve().parents[:_FOLDERS_UP]
    return [p / "include" / f / "Halide.h" for p in prefixes for f in (f"halide{suffix}", "")]


def installation_of(library: Path) -> Installation:
    """Its error is a clause that can follow "because", and then the fix."""
    if library.suffix == ".a":
        raise InstrumentError(
            f"{library} is a static library, which the pass cannot join", "use a shared libHalide"
        )
    header = next((path for path in _headers_near(library) if path.is_file()), None)
    if header is None:
        raise InstrumentError(f"there is no Halide.h near {library}", "install Halide's headers")
    match = _VERSION.search(header.read_bytes())
    if not match or int(match[1]) not in SUPPORTED:
        found = f"Halide {int(match[1])}" if match else "this Halide"
        supported = " or ".join(map(str, SUPPORTED))
        raise InstrumentError(
            f"the pass cannot be built against {found}", f"use Halide {supported}"
        )
    return Installation(library.resolve(), header, int(match[1]))

"""Reads which binary packages a Debian .changes file lists."""

from email.parser import HeaderParser
from pathlib import Path

from instrument.base.errors import InstrumentError

SUFFIX = ".changes"
_BINARY_PACKAGES = (".deb", ".udeb", ".ddeb")
_SIGNED = "-----BEGIN PGP SIGNED MESSAGE-----"
_SIGNATURE = "\n-----BEGIN PGP SIGNATURE-----"
_WORDS_FOR_A_FILE = 5  # its MD5 sum, size, section, priority and name


def _without_signature(text: str) -> str:
    """A signed file has a header and an empty line before its fields, and a signature after."""
    if not text.startswith(_SIGNED):
        return text
    return text.partition("\n\n")[2].partition(_SIGNATURE)[0]


def _not_valid(changes: Path, reason: str) -> InstrumentError:
    cause = f"{changes} is not a valid .changes file ({reason})"
    return InstrumentError(cause, "build it again, or name the .deb files")


def _listed_names(changes: Path) -> list[str]:
    text = _without_signature(changes.read_text("utf-8-sig", errors="replace").lstrip())
    files = HeaderParser().parsestr(text.lstrip()).get("Files", "").strip()
    if not files:
        raise _not_valid(changes, "it lists no files")
    names = []
    for line in files.splitlines():
        words = line.split()
        if len(words) != _WORDS_FOR_A_FILE or "/" in words[-1]:
            raise _not_valid(changes, f"its field Files has the line '{line.strip():.100}'")
        names.append(words[-1])
    return names


def listed_packages(changes: Path) -> list[Path]:
    """Returns the binary packages that a .changes file lists, which must all be beside it."""
    names = [name for name in _listed_names(changes) if name.endswith(_BINARY_PACKAGES)]
    missing = [name for name in names if not changes.with_name(name).is_file()]
    if missing:
        raise InstrumentError(
            f"{changes} lists packages that are not in its folder ({', '.join(missing)})",
            "put them beside it, or name the .deb files that you have",
        )
    return [changes.with_name(name) for name in names]

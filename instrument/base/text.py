"""Reads text files that people write, however their editors save them."""

import io
from pathlib import Path

from instrument.base.errors import InstrumentError

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def read_text(path: Path) -> str:
    """Returns the file's text, with each line ending as a newline."""
    from charset_normalizer import from_path

    decoded = from_path(path, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if decoded is None:
        raise InstrumentError(f"{path} is not text", "save it as UTF-8")
    return io.StringIO(str(decoded), newline=None).read()

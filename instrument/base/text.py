"""Reads text files that people write, however their editors save them."""

import io
from pathlib import Path


def read_text(path: Path) -> str:
    """Returns a file's text, with each line ending as a newline.

    A byte order mark decides the encoding. Without one it is UTF-8 if valid, else Windows-1252.
    """
    import logging

    from bs4.dammit import UnicodeDammit  # slow to import, and seldom needed

    logging.getLogger(UnicodeDammit.__module__).disabled = True  # it warns of every empty file
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"])
    return io.StringIO(decoded.unicode_markup, newline=None).read()

"""Text files read the same however an editor saved them."""

import pytest

from instrument.base.text import read_text

TEXTS = ["a\n", "main\nparse_*\n", '# größer, für José\nsource = "café"\n', "# “quoted” – 5 €\nf\n"]  # noqa: RUF001


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, text, encoding, newline):
    (tmp_path / "file").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("text", ["\n", "# 性能\nцикл_*\n", "± main\n", "$^%{} ±\n\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_anything_else(tmp_path, text, encoding):
    """Libraries that guess an encoding from statistics misread such short texts."""
    (tmp_path / "file").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_is_read_in_silence(tmp_path, caplog, encoding):
    (tmp_path / "file").write_bytes("".encode(encoding))
    assert (read_text(tmp_path / "file"), caplog.text) == ("", "")

"""Renders the Jinja2 templates of generated CMake, C and shell files."""

import os
import shlex
from pathlib import Path
from typing import Any


def _cmake_string(value: object) -> str:
    """Quotes an argument. Generator expressions in it still work; variable references do not."""
    text = str(value)
    for special in ("\\", '"', "$"):
        text = text.replace(special, "\\" + special)
    return f'"{text}"'


def _literal(text: object) -> str:
    """Escapes text for use inside a generator expression."""
    return str(text).translate({ord(">"): "$<ANGLE-R>", ord(","): "$<COMMA>"})


def _for_language(option: str, condition: str, language: str) -> str:
    """Limits an option to one language. An empty language means any."""
    if not language:
        return option
    return f"$<$<{condition}:{language}>:{_literal(option)}>"


def _c_string(value: str) -> str:
    """Writes a C string literal, with every byte but letters and digits as an octal escape."""
    pieces = []
    for byte in os.fsencode(value):
        if bytes([byte]).isalnum():
            pieces.append(chr(byte))
        else:
            pieces.append(f"\\{byte:03o}")
    return '"' + "".join(pieces) + '"'


def render(template: Path, /, **values: Any) -> bytes:
    """Fills in a template. It may use the filters cmake, for_language, literal, c and shell."""
    import jinja2  # slow to import

    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",  # `${#` and `$#` are shell
    )
    environment.filters.update(
        cmake=_cmake_string,
        for_language=_for_language,
        literal=_literal,
        c=_c_string,
        shell=shlex.quote,
    )
    return os.fsencode(environment.from_string(template.read_text("utf-8")).render(values))


def write_if_changed(path: Path, content: bytes, executable: bool = False) -> None:
    """Writes a file, unless it already has that content, so that nothing is rebuilt for it."""
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if executable:
        path.chmod(0o755)

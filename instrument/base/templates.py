"""Renders the Jinja2 templates of generated CMake, C and shell files."""

import os
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2


def _cmake_string(value: object) -> str:
    """Quotes an argument. Generator expressions in it still work; variable references do not."""
    text = str(value)
    for special in ("\\", '"', "$"):
        text = text.replace(special, "\\" + special)
    return f'"{text}"'


def for_build_file(word: object) -> str:
    """Quotes one word of a command that CMake copies as it is into a Makefile or a Ninja file."""
    return shlex.quote(str(word)).replace("$", "$$")


def _c_string(value: str) -> str:
    """Writes a C string literal, with every byte but letters and digits as an octal escape."""
    pieces = []
    for byte in os.fsencode(value):
        if bytes([byte]).isalnum():
            pieces.append(chr(byte))
        else:
            pieces.append(f"\\{byte:03o}")
    return '"' + "".join(pieces) + '"'


@cache
def _environment(folder: Path) -> "jinja2.Environment":
    import jinja2  # slow to import

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",  # `${#` and `$#` are shell
    )
    environment.filters.update(
        cmake=_cmake_string,
        c=_c_string,
        shell=shlex.quote,
        for_build_file=for_build_file,
    )
    return environment


def render(template: Path, /, **values: Any) -> bytes:
    """Fills in a template. It may use the filters cmake, c, shell and for_build_file."""
    return os.fsencode(_environment(template.parent).get_template(template.name).render(values))


def write_if_changed(path: Path, content: bytes, executable: bool = False) -> None:
    """Writes a file, unless it already has that content, so that nothing is rebuilt for it."""
    if not path.is_file() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if executable:
        path.chmod(0o755)

"""How much RAM the call tree may take, if the settings leave that open."""

import re
from pathlib import Path

from instrument.platforms.cortex_m.board import Board

_SCRIPT = re.compile(r"""(?:-T|--script=)[ ;,]?(?:"([^"]+)"|([^\s;,>"]+))""")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_BSS_REGION = re.compile(r"^\s*\.bss\b[^{};]*\{[^}]*\}\s*>\s*(\w+)", re.MULTILINE)
_LENGTH = (
    r"\b{}\s*(?:\([^)]*\))?\s*:[^,]*,\s*(?:LENGTH|len|l)\s*=\s*"
    r"(0[xX][\da-fA-F]+|[1-9]\d*)([kKmM]?)\s*$"
)
_SHARE, _LEAST, _MOST = 8, 1024, 32 * 1024


def ram_size(script: str) -> int | None:
    """Of the region that holds .bss, if a linker script gives it as a plain number."""
    script = _COMMENT.sub("", script)
    region = _BSS_REGION.search(script)
    length = region and re.search(_LENGTH.format(region[1]), script, re.MULTILINE)
    if not length:
        return None
    return int(length[1], 0) << {"": 0, "k": 10, "m": 20}[length[2].lower()]


def buffer_size(board: Board) -> int:
    names = {quoted or plain for quoted, plain in _SCRIPT.findall(board.options)}
    paths = (Path(board.build.binary_dir, name) for name in names)
    scripts = (path.read_text(errors="replace") for path in paths if path.is_file())
    sizes = [size for size in map(ram_size, scripts) if size]
    if not sizes:
        return 2048 if board.has_baseline else 8192
    return min(max(min(sizes) // _SHARE // 1024 * 1024, _LEAST), _MOST)

"""Assembles the page from its template, styles, scripts and data.

Text from a profile is only ever in the data, which is packed. It is never in the markup.
"""

import base64
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

import jinja2

from instrument.views.page.colours import colour_styles

_FOLDER = Path(__file__).parent
_OWN_SCRIPTS = ("text.js", "model.js", "flame.js", "table.js", "panel.js", "main.js")
_COMPRESSION_LEVEL = 4


def _read(name: str) -> str:
    return (_FOLDER / name).read_text("utf-8")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _script() -> str:
    # Each page is a copy of the third-party code, so it must carry the licences too.
    parts = ["/*!\n", _read("vendor/LICENSES.txt"), "*/\n", _read("vendor/library.js")]
    parts += [_read(name) for name in _OWN_SCRIPTS]
    return "".join(parts)


def page_with(data: dict[str, Any]) -> str:
    """Returns the whole HTML file for the data that main.js reads."""
    packed = zlib.compress(json.dumps(data, separators=(",", ":")).encode(), _COMPRESSION_LEVEL)
    script = _script()
    template: jinja2.Template = jinja2.Template(_read("page.html.j2"))
    return template.render(
        style=_read("page.css") + colour_styles(),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),  # no other script may run
        data=_base64(packed),
    )

"""Says where CMake finds the entry file, which loads this package into a project."""

import re
import sys
from pathlib import Path

from instrument.base.folders import CMAKE, cache_folder, short_hash
from instrument.base.permissions import hand_over, make_folder
from instrument.base.templates import render, write_if_changed

_TEMPLATE = Path(__file__).parent / "templates" / "entry.cmake.j2"
_INSTALLED_IN = re.compile(r"(.*)/lib(?:64)?/(python3[.\d]*)/[a-z]+-packages/.*")
_ENTRY_FILES = ("instrument.cmake", "InstrumentConfig.cmake", "inject.cmake", "withdraw.cmake")


def entry_folder() -> Path:
    """Returns the folder of the entry file and of InstrumentConfig.cmake.

    cmake/python.cmake infers the interpreter from where the package is installed. Where it
    cannot, as with an editable install, small files in the user's cache name the interpreter.
    """
    match = _INSTALLED_IN.fullmatch(str(CMAKE))
    if match and Path(match[1]) == Path(sys.prefix):
        return CMAKE

    folder = cache_folder() / "entries" / short_hash(str(CMAKE), sys.executable)
    try:
        make_folder(folder)
        for name in _ENTRY_FILES:
            content = render(_TEMPLATE, python=sys.executable, file=CMAKE / name)
            write_if_changed(folder / name, content)
    except OSError:
        return CMAKE
    hand_over(folder)
    return folder

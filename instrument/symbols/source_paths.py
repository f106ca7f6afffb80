"""Tidies the paths of source files that the tools print.

A tool joins a file's relative path to the folder of compilation. That is wrong if a prefix map made
both relative to the same folder. Debian maps a package's top folder to ".", and so ./src/a.c,
compiled in ./obj, is printed as ./obj/./src/a.c.
"""

import os
import re
from functools import cache

# A relative path's start, up to the place where its first component comes again.
_MAPPED_FOLDER_OF_COMPILATION = re.compile(r"^(?!\.\./)([^/]+)/(?:[^/]+/)*?(?=\1/)")
_DOUBLED_FOLDER = re.compile(r"^(\./.+?/)\1")


@cache
def tidy_path(path: str, is_from_cmake: bool) -> str:
    """Returns a source file's path, without a folder of compilation that is not a part of it.

    CMake gives the compiler full paths, so in its builds a relative one comes from a prefix map.
    Other builds may really compile ./a.c in ./obj. There, only a folder that is doubled is dropped.
    """
    if is_from_cmake:
        return os.path.normpath(_MAPPED_FOLDER_OF_COMPILATION.sub("", path))
    return os.path.normpath(_DOUBLED_FOLDER.sub(r"\1", path))

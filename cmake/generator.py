"""Starts the generator of the package that this file came with. Any Python may be trying it."""

import gc
import importlib.util
import os
import sys

OLDEST_PYTHON = (3, 10)
UNSUITABLE_PYTHON = 3  # python.cmake then tries the next one

if __name__ == "__main__":
    above = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    is_installed = os.path.exists(os.path.join(above, "__init__.py"))
    root = os.path.dirname(above) if is_installed else above
    if root not in sys.path:
        sys.path.insert(0, root)
    if sys.version_info < OLDEST_PYTHON or not importlib.util.find_spec("jinja2"):
        if os.environ.get("PYTHONPATH") and not sys.flags.ignore_environment:
            # That is how pip's build isolation hides a Python's own packages.
            os.execv(sys.executable, [sys.executable, "-E", *sys.argv])
        sys.exit(UNSUITABLE_PYTHON)
    gc.disable()  # the process is short, and mostly imports
    from instrument.generate.stages import main

    sys.exit(main(sys.argv[1], sys.argv[2]))

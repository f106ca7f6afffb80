"""Waits for a script to import ExecuTorch. Any Python that the command starts runs this first."""

import os
import sys

TYPE_CHECKING = False  # importing typing would cost every script some milliseconds
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_instrument_graph_passes"


def _hooks() -> "Any":
    if _PACKAGE not in sys.modules:
        from importlib import util

        path = os.path.join(os.path.dirname(_HERE), "__init__.py")
        spec = util.spec_from_file_location(_PACKAGE, path)  # type: Any
        sys.modules[_PACKAGE] = util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_PACKAGE])
    return sys.modules[_PACKAGE]


class _Watcher:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name.startswith(("executorch.exir.", "executorch.backends.")):
            return _hooks().find_spec(self, name, path, target)
        return None


def _run_the_next_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.meta_path.insert(0, _Watcher())
_run_the_next_sitecustomize()

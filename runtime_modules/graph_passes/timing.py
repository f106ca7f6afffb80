"""Times passes and the stages of lowering, and counts each pass's re-traces and recompiles."""

import functools
import importlib
import inspect
import sys
import threading
from dataclasses import dataclass
from typing import Any

from . import graphs
from .patching import Function, around, for_each_subclass
from .recorder import RECORDER, Key


@dataclass
class _Call:
    """Of a pass."""

    owner: object
    before: graphs.Snapshot
    has_run: bool = False  # its __call__ may skip its call()
    is_retracing: bool = False
    retraces: int = 0
    recompiles: int = 0

    def figures(self, result: Any) -> dict[str, int]:
        after = graphs.snapshot(result)
        is_idle = bool(self.retraces or self.recompiles) and graphs.is_unchanged(self.before, after)
        return {
            "skipped": not self.has_run,
            "retraces": self.retraces,
            "recompiles": self.recompiles,
            "repeating": max(self.retraces, self.recompiles) > 1,
            "idle": is_idle,
            "nodes_before": len(self.before),
            "nodes_after": len(after),
        }


class _Current(threading.local):
    call: _Call | None = None


_current = _Current()


@functools.cache
def _key_of(kind: str, thing: Any, name: str = "") -> Key:
    """For a function, or a class."""
    own = vars(thing) if isinstance(thing, type) else {}
    methods = (own.get(each) for each in ("call", "call_operator", "__call__", "__init__"))
    code = getattr(inspect.unwrap(next(filter(None, methods), thing)), "__code__", None)
    file = code.co_filename if code else getattr(sys.modules.get(thing.__module__), "__file__", "")
    line = code.co_firstlineno if code and code.co_name != "wrapper" else 0
    return kind, name or thing.__name__, thing.__module__, file or "", line


def _as_pass(key: Key, owner: object, subject: Any, has_run: bool, run: Function) -> Any:
    outer, call = _current.call, _Call(owner, graphs.snapshot(subject), has_run)
    _current.call, result = call, None
    RECORDER.enter(key)
    try:
        return (result := run())
    finally:
        _current.call = outer
        RECORDER.leave(lambda: call.figures(subject if result is None else result))


def _pass_method(
    is_body: bool, original: Function, self: Any, /, *values: Any, **named: Any
) -> Any:
    """However __call__, call() and those of the base classes call one another, it is one call."""
    run = functools.partial(original, self, *values, **named)
    name = type(self).__name__
    if _current.call and _current.call.owner is self:
        _current.call.has_run |= is_body
        return run()
    if name.startswith("_") and name.endswith("Adapter"):  # it only hands a graph to a pass
        return run()
    subject = next(iter((*values, *named.values())), None)
    return _as_pass(_key_of("pass", self.__class__), self, subject, is_body, run)


def _patch_pass_class(kind: Any) -> None:
    for name in ("__call__", "call"):
        if inspect.isfunction(vars(kind).get(name)):
            around(kind, name, functools.partial(_pass_method, name == "call"))


def _wrap_function_pass(original: Function, function: Any) -> Any:
    """A pass manager also takes plain functions."""
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return original(function)

    @functools.wraps(function)
    def timed(graph: Any) -> Any:
        return _as_pass(_key_of("pass", function), function, graph, True, lambda: function(graph))

    return original(timed)


def _retrace(original: Function, /, *values: Any, **named: Any) -> Any:
    """Its own recompiles, and its branches' re-traces, are part of it."""
    call = _current.call
    if not call or call.is_retracing:
        return original(*values, **named)
    call.retraces += 1
    call.is_retracing = True
    try:
        return original(*values, **named)
    finally:
        call.is_retracing = False


def _recompile(original: Function, self: Any) -> Any:
    if _current.call and not _current.call.is_retracing:
        _current.call.recompiles += 1
    return original(self)


def _with_room(function: Function, values: Any, named: Any) -> Any:
    return function(*values, **named)


# CPython maps and unmaps a chunk of its frame stack each time that a call crosses a chunk's end.
# Our frames shift where that falls, which can cost 5%. This one makes it take a single large chunk.
_with_room.__code__ = _with_room.__code__.replace(co_stacksize=70_000)


def as_stage(name: str, original: Function, /, *values: Any, **named: Any) -> Any:
    if not RECORDER.is_on:
        return original(*values, **named)
    outer, _current.call = _current.call, None  # a pass may export a pattern to look for
    RECORDER.enter(_key_of("lowering", original, name))
    try:
        return _with_room(original, values, named)
    finally:
        _current.call = outer
        RECORDER.leave()


def _patch_stage(owner: Any, name: str, title: str = "") -> None:
    around(owner, name, functools.partial(as_stage, title or name))


def patch_passes(pass_base: Any) -> None:
    if not RECORDER.is_on:
        return
    for_each_subclass(pass_base.PassBase, _patch_pass_class)
    if hasattr(pass_base, "ExportedProgramPassBase"):
        for_each_subclass(pass_base.ExportedProgramPassBase, _patch_pass_class)
    around(pass_base._ExportPassBase, "call_submodule", _retrace)
    around(sys.modules["torch.fx"].GraphModule, "recompile", _recompile)
    managers = importlib.import_module("torch.fx.passes.infra.pass_manager")
    around(managers, "pass_result_wrapper", _wrap_function_pass)


def patch_stages(program: Any) -> None:
    if not RECORDER.is_on:
        return
    for name in ("to_edge", "to_edge_transform_and_lower"):
        _patch_stage(program, name)
    for name in ("transform", "to_backend", "to_executorch"):
        _patch_stage(program.EdgeProgramManager, name)
    _patch_stage(program.ExportedProgram, "run_decompositions")
    # The script may hold export() itself already, but that looks this one up on each call.
    _patch_stage(importlib.import_module("torch.export._trace"), "_export", "torch.export")

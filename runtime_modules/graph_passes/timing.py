"""Times graph passes and the stages of lowering, such as to_edge, by patching ExecuTorch and torch.

It also counts two slow things that a pass may do. A re-trace runs the whole graph to build a new
one. A recompile generates the graph's Python code again.
"""

import functools
import importlib
import inspect
import sys
import threading
from dataclasses import dataclass
from typing import Any

from . import graphs
from .patching import Function, for_each_subclass, wrap
from .recorder import RECORDER, Frame

# A pass's place in the source is that of the first of these methods that its class defines.
_LOCATING_METHODS = ("call", "call_operator", "__call__", "__init__")
_LARGE_STACK_SLOTS = 70_000


@dataclass
class _PassCall:
    """One call of a pass, while it runs."""

    owner: object  # the pass: an object, or a plain function
    before: graphs.Snapshot
    has_run: bool  # whether it got as far as call(), which its __call__ may skip
    is_retracing: bool = False
    retraces: int = 0
    recompiles: int = 0

    def figures(self, result: Any) -> dict[str, int]:
        """Returns what to add to the pass's figures, given the graph that it left."""
        after = graphs.snapshot(result)
        has_rebuilt = self.retraces > 0 or self.recompiles > 0
        return {
            "skipped": int(not self.has_run),
            "retraces": self.retraces,
            "recompiles": self.recompiles,
            "repeating": int(self.retraces > 1 or self.recompiles > 1),
            "idle": int(has_rebuilt and graphs.is_unchanged(self.before, after)),
            "nodes_before": len(self.before),
            "nodes_after": len(after),
        }


class _ThreadState(threading.local):
    call: _PassCall | None = None  # the innermost pass that is running


_thread = _ThreadState()


def _code_of(definition: Any) -> Any:
    """Returns the code object of a function or of a class's main method, or None."""
    function = definition
    if isinstance(definition, type):
        for name in _LOCATING_METHODS:
            if vars(definition).get(name):
                function = vars(definition)[name]
                break
    return getattr(inspect.unwrap(function), "__code__", None)


@functools.cache
def _frame_of(kind: str, definition: Any, name: str = "") -> Frame:
    """Returns the frame for a function or a class."""
    code = _code_of(definition)
    line = 0
    if code is None:
        file = getattr(sys.modules.get(definition.__module__), "__file__", None) or ""
    else:
        file = code.co_filename
        if code.co_name != "wrapper":  # or else the line would be a decorator's
            line = code.co_firstlineno
    return Frame(kind, name or definition.__name__, definition.__module__, file, line)


def _run_as_pass(frame: Frame, owner: object, graph: Any, run: Function, has_run: bool) -> Any:
    """Calls `run` as one call of the pass `owner` on `graph`, and returns its result."""
    outer = _thread.call
    call = _PassCall(owner, graphs.snapshot(graph), has_run)
    _thread.call = call
    graph_after = graph  # unless the pass returns another
    RECORDER.enter(frame)
    try:
        result = run()
        if result is not None:
            graph_after = result
        return result
    finally:
        _thread.call = outer
        RECORDER.leave(lambda: call.figures(graph_after))


def _pass_method(method: str, original: Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stands in for a pass's `method`, which is __call__ or call.

    However those two and the base classes' call one another, it counts as one call of the pass.
    """
    run = functools.partial(original, self, *args, **kwargs)
    has_run = method == "call"
    if _thread.call and _thread.call.owner is self:
        _thread.call.has_run |= has_run
        return run()
    class_name = type(self).__name__
    if class_name.startswith("_") and class_name.endswith("Adapter"):
        return run()  # it only hands a graph to a real pass
    arguments = [*args, *kwargs.values()]
    graph = arguments[0] if arguments else None
    return _run_as_pass(_frame_of("pass", self.__class__), self, graph, run, has_run)


def _patch_pass_class(cls: Any) -> None:
    for method in ("__call__", "call"):
        if inspect.isfunction(vars(cls).get(method)):
            wrap(cls, method, functools.partial(_pass_method, method))


def _pass_result_wrapper(original: Function, function: Any) -> Any:
    """Times a pass that is a plain function. A pass manager hands each of its passes to this."""
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):
        return original(function)

    @functools.wraps(function)
    def timed(graph: Any) -> Any:
        run = functools.partial(function, graph)
        return _run_as_pass(_frame_of("pass", function), function, graph, run, has_run=True)

    return original(timed)


def _retrace(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Counts a re-trace. Its own recompiles, and the re-traces of its branches, are part of it."""
    call = _thread.call
    if not call or call.is_retracing:
        return original(*args, **kwargs)
    call.retraces += 1
    call.is_retracing = True
    try:
        return original(*args, **kwargs)
    finally:
        call.is_retracing = False


def _recompile(original: Function, self: Any) -> Any:
    if _thread.call and not _thread.call.is_retracing:
        _thread.call.recompiles += 1
    return original(self)


def _call_on_large_stack(function: Function, args: Any, kwargs: Any) -> Any:
    """Calls a function, after making CPython take one large chunk for its stack of frames.

    CPython maps and unmaps a chunk each time that a call crosses a chunk's end. Our own frames
    shift where that falls, which can cost 5%. So this function claims to need a very large frame.
    """
    return function(*args, **kwargs)


_call_on_large_stack.__code__ = _call_on_large_stack.__code__.replace(
    co_stacksize=_LARGE_STACK_SLOTS
)


def run_as_stage(name: str, function: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function, and times it as the stage of lowering `name`."""
    if not RECORDER.is_on:
        return function(*args, **kwargs)
    # A pass may itself export a pattern to look for. What that does is not counted as the pass's.
    outer = _thread.call
    _thread.call = None
    RECORDER.enter(_frame_of("lowering", function, name))
    try:
        return _call_on_large_stack(function, args, kwargs)
    finally:
        _thread.call = outer
        RECORDER.leave()


def _patch_stage(owner: Any, name: str, title: str = "") -> None:
    wrap(owner, name, functools.partial(run_as_stage, title or name))


def patch_passes(pass_base: Any) -> None:
    """Patches every pass, given ExecuTorch's module that defines their base classes."""
    if not RECORDER.is_on:
        return
    for_each_subclass(pass_base.PassBase, _patch_pass_class)
    if hasattr(pass_base, "ExportedProgramPassBase"):
        for_each_subclass(pass_base.ExportedProgramPassBase, _patch_pass_class)
    wrap(pass_base._ExportPassBase, "call_submodule", _retrace)
    wrap(sys.modules["torch.fx"].GraphModule, "recompile", _recompile)
    pass_manager = importlib.import_module("torch.fx.passes.infra.pass_manager")
    wrap(pass_manager, "pass_result_wrapper", _pass_result_wrapper)


def patch_stages(program: Any) -> None:
    """Patches the stages of lowering, given ExecuTorch's module that defines to_edge."""
    if not RECORDER.is_on:
        return
    for name in ("to_edge", "to_edge_transform_and_lower"):
        _patch_stage(program, name)
    for name in ("transform", "to_backend", "to_executorch"):
        _patch_stage(program.EdgeProgramManager, name)
    _patch_stage(program.ExportedProgram, "run_decompositions")
    # The script may have imported torch's export() already. But that looks up _export on each call.
    _patch_stage(importlib.import_module("torch.export._trace"), "_export", "torch.export")

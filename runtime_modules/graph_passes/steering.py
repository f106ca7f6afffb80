"""Makes partitioners obey the lists, checks that they did, and records what they took.

Without lists, no answer of theirs is changed.
"""

import functools
import importlib
import inspect
import threading
from collections import Counter
from typing import Any, NoReturn

from . import lists
from .graphs import nodes_of
from .patching import Function, around, for_each_subclass
from .recorder import RECORDER, complain
from .timing import as_stage

_STEERABLE = {"VulkanPartitioner", "XnnpackPartitioner", "TOSAPartitioner", "NeutronPartitioner"}
_SUPPORTED = "use those of Vulkan, XNNPACK, Arm or Neutron, or drop the delegate: patterns"
_FUSED_ACTIVATIONS = ("aten.relu.default", "aten.hardtanh.default")
_BAD_INPUT = 2


class _State(threading.local):
    partitioner: Any = None  # the outermost that is at work
    was_steered = False
    has_partitioned = False
    fused: frozenset[Any] = frozenset()  # nodes of the patterns that may be taken whole


_state = _State()


def refuse(sentence: str) -> NoReturn:
    """Not an Exception, which ExecuTorch or the script might catch."""
    RECORDER.note({"refusal": sentence})
    complain(sentence)
    raise SystemExit(_BAD_INPUT)


def _is_a(partitioner: Any, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(partitioner).__mro__)


def _is_supported(original: Function, self: Any, node: Any) -> Any:
    """Every steerable partitioner asks torch's own partitioner, and that asks this."""
    is_free = not _state.partitioner or node in _state.fused or lists.current().chooses(node)
    return is_free and original(self, node)


def _xnnpack_may_take(original: Function, self: Any, node: Any, program: Any) -> Any:
    """A quantised operator cannot be parted from the activation that is fused with it."""
    chosen = lists.current()
    needs = [node]
    if getattr(self, "fused_acts", None) and any(map(lists.is_quantisation, node.all_input_nodes)):
        needs += (user for user in node.users if lists.operator_of(user) in _FUSED_ACTIVATIONS)
    return all(map(chosen.chooses, needs)) and original(self, node, program)


def _xnnpack_group(original: Function, self: Any, node: Any, program: Any) -> list[Any]:
    group = original(self, node, program)
    refused = lists.current().refused(group)
    if any(lists.operator_of(each) not in _FUSED_ACTIVATIONS for each in refused):
        return []
    group = [each for each in group if each not in refused]
    _state.fused |= set(group)
    return group


@functools.cache
def _steer_xnnpack_config(kind: Any) -> None:
    around(kind, "check_constraints", _xnnpack_may_take)
    around(kind, "get_partition", _xnnpack_group)


def _prepare(partitioner: Any) -> None:
    if not _is_a(partitioner, "XnnpackPartitioner"):
        return
    configs = partitioner.target_partitioner_configs
    if lists.current().allow:  # which wins over the script's own choice of configs
        package = importlib.import_module("executorch.backends.xnnpack.partition.config")
        for kind in (k for k in package.ALL_PARTITIONER_CONFIGS if k.target_name not in configs):
            configs[kind.target_name] = kind()
    for config in configs.values():
        _steer_xnnpack_config(config.__class__)


def _ops_to_keep_whole(original: Function, self: Any, /, *values: Any, **named: Any) -> Any:
    """What stays on the CPU must be decomposed as usual, for want of a kernel."""
    chosen = lists.current()
    if not chosen:
        return original(self, *values, **named)
    _prepare(self)
    operators, keeps = original(self, *values, **named)
    if not operators:
        return operators, keeps
    return operators, lambda node: chosen.chooses(node) and (keeps is None or keeps(node))


def _require_obedience(name: str, taken: list[Any]) -> None:
    if refused := lists.current().refused(taken):
        operator = lists.operator_of(refused[0])
        refuse(f"cannot steer {name}, which takes {operator} against the lists; {_SUPPORTED}")


def _account(partitioner: Any, result: Any) -> None:
    name, chosen = type(partitioner).__name__, lists.current()
    if chosen and not _state.was_steered:
        refuse(f"cannot steer the partitioner {name}; {_SUPPORTED}")
    nodes = [*filter(lists.is_operator, nodes_of(result.tagged_exported_program))]
    taken = {node for node in nodes if node.meta.get("delegation_tag") in result.partition_tags}
    _require_obedience(name, [node for node in nodes if node in taken])
    rows: Counter[tuple[Any, ...]] = Counter()
    for node in nodes:
        verdict, is_taken = chosen.verdict(node), node in taken
        decided_by = verdict.decided_by if verdict.is_chosen == is_taken else ""
        rows[lists.operator_of(node), is_taken, decided_by, verdict.globs] += 1
    RECORDER.note({"partitioner": name, "operators": [[*row, n] for row, n in rows.items()]})


def _partition(original: Function, self: Any, /, *values: Any, **named: Any) -> Any:
    is_outermost = _state.partitioner is None
    if lists.current():
        _prepare(self)
    _state.was_steered = (_state.was_steered and not is_outermost) or _is_a(self, *_STEERABLE)
    if not is_outermost:
        return original(self, *values, **named)
    _state.partitioner, _state.has_partitioned = self, True
    try:
        result = as_stage(f"{type(self).__name__}.partition", original, self, *values, **named)
    finally:
        _state.partitioner, _state.fused = None, frozenset()
    _account(self, result)
    return result


def patch_partitioners(module: Any) -> None:
    def patch(kind: Any) -> None:
        for name, hook in (("partition", _partition), ("ops_to_not_decompose", _ops_to_keep_whole)):
            if inspect.isfunction(vars(kind).get(name)):
                around(kind, name, hook)

    for_each_subclass(module.Partitioner, patch)
    theirs = importlib.import_module("torch.fx.passes.infra.partitioner")
    around(theirs.CapabilityBasedPartitioner, "_is_node_supported", _is_supported)


def _preprocess(name: str, original: Function, /, *values: Any, **named: Any) -> Any:
    if not _state.has_partitioned:  # the script hands the backend a whole graph
        nodes = (node for value in (*values, *named.values()) for node in nodes_of(value))
        _require_obedience(f"{name} without a partitioner", list(nodes))
    return as_stage(f"{name}.preprocess", original, *values, **named)


def patch_backends(module: Any) -> None:
    def patch(kind: Any) -> None:
        if kind is not module.BackendDetails and "preprocess" in vars(kind):
            around(kind, "preprocess", functools.partial(_preprocess, kind.__name__))

    for_each_subclass(module.BackendDetails, patch)


def _vulkan_support(original: Function, self: Any, /, *values: Any, **named: Any) -> None:
    original(self, *values, **named)
    if chosen := lists.current():
        patterns = [each for each in self.fusable_subgraphs if not chosen.refused(each.all_nodes)]
        self.fusable_subgraphs = patterns
        self.fusable_nodes = {node for pattern in patterns for node in pattern.all_nodes}
        _state.fused = frozenset(self.fusable_nodes)
    if chosen.allow:
        self.operator_blocklist, self.operator_allowlist = set(), None
        self.nn_module_blocklist = self.nn_module_allowlist = None


def patch_vulkan(module: Any) -> None:
    around(module.VulkanSupportedOperators, "__init__", _vulkan_support)


def _neutron_may_take(original: Function, self: Any, node: Any) -> Any:
    """A cluster's other nodes follow this answer for its operator."""
    chosen = lists.current()
    return chosen.chooses(node) and (bool(chosen.allow) or original(self, node))


def patch_neutron(module: Any) -> None:
    around(module.NeutronSupportedOperators, "is_node_delegatable", _neutron_may_take)

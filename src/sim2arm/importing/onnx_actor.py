"""The part of an ONNX model that leads from the observation to the action."""

import math
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from sim2arm.control.computation import MAX_NUMBERS, Step
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.importing.onnx_operators import OPERATORS, bounded, work
from sim2arm.importing.sizes import check_observation_size
from sim2arm.importing.tracing import Trace, Traced

_OLDEST_OPSET = 11  # before it, Clip and Slice took their bounds as attributes
_MAX_NODES = 5000
_MAX_BATCH = 4096
_MAX_WORK = 8 * MAX_NUMBERS  # numbers that the nodes read and make, in all
_STANDARD = ("", "ai.onnx")
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_TYPES = (*_FLOATS, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)
_RANDOM = ("Bernoulli", "Multinomial", "Random")


class _Budget:
    def __init__(self) -> None:
        self._spent = 0

    def charge(self, numbers: int) -> None:
        self._spent += numbers
        if self._spent > _MAX_WORK:
            raise InputError(f"the nodes work on more than the limit of {_MAX_WORK:,} numbers")


def read_onnx(content: bytes, experiment: Experiment) -> tuple[list[Step], dict[str, str]]:
    """The steps to the model's action, and notes. Other outputs, such as a value, are left out."""
    graph = _parse(content).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    observation = _observation([each for each in graph.input if each.name not in stored])
    shape = _observation_shape(observation, experiment)
    action = _action(graph, _sizes(observation)[:-1])
    nodes, names = _needed(graph.node, action)
    trace = Trace(shape)
    values: dict[str, Any] = {"": None, observation.name: trace.observation}
    budget = _Budget()
    for name, tensor in stored.items():
        if name in names:
            budget.charge(math.prod(bounded(tensor.dims)))
            values[name] = _array(tensor)
    for node in nodes:
        results = _run(node, [values[name] for name in node.input], budget)
        values.update(zip(node.output, results, strict=False))
    notes = {"output": action[:200]} if len(graph.output) > 1 else {}
    return trace.steps_to(values[action]), notes


def _parse(content: bytes) -> Any:
    """From bytes, as `onnx.load` would also open the files that the model names."""
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = None
    if model is None or not model.graph.output:
        raise InputError("it is neither a Stable-Baselines3 .zip nor a whole ONNX model")
    if model.producer_name == "sim2arm":
        raise InputError("`sim2arm export` wrote it: use the policy.npz that it was made from")
    opset = max(
        (each.version for each in model.opset_import if each.domain in _STANDARD), default=0
    )
    if opset < _OLDEST_OPSET:
        raise InputError(f"its opset is {opset}: export it with {_OLDEST_OPSET} or later")
    if len(model.graph.node) > _MAX_NODES:
        raise InputError(f"it is over the limit of {_MAX_NODES:,} nodes")
    return model


def _observation(inputs: list[Any]) -> Any:
    if len(inputs) != 1:
        raise InputError(
            f"it has the inputs {[each.name for each in inputs]!r:.200}, and an actor has one: the "
            f"observation"
        )
    if inputs[0].type.tensor_type.elem_type not in _FLOATS:
        raise InputError("its input is neither float32 nor float64")
    return inputs[0]


def _observation_shape(observation: Any, experiment: Experiment) -> tuple[int, ...]:
    """With 1 for a batch of any size."""
    sizes = _sizes(observation)
    if len(sizes) not in (1, 2) or not sizes[-1]:
        raise InputError(f"its input has the shape {sizes}, not (batch, size) or (size,)")
    if not 0 <= math.prod(sizes[:-1]) <= _MAX_BATCH:
        raise InputError(f"its input is a batch of {sizes[0]:,}: export it for one observation")
    return *(size or 1 for size in sizes[:-1]), check_observation_size(sizes[-1], experiment)


def _sizes(value: Any) -> list[int]:
    """0 where the model leaves one open."""
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def _action(graph: Any, batch: list[int]) -> str:
    """The only output, or the one that is named so, or the only one that can be the action."""
    names = [each.name for each in graph.output]
    if len(names) == 1:
        return names[0]
    candidates = [name for name in names if name.lower() in ("action", "actions")]
    if not candidates:
        # By its shape alone, a log-probability of (batch,) could be a flattened action.
        sums = _sums(graph.node) if batch else set()
        candidates = [
            each.name
            for each in graph.output
            if _may_hold_pairs(each, batch) and not (each.name in sums and _sizes(each) == batch)
        ]
    if len(candidates) != 1:
        which = f"any of its outputs {candidates!r:.200}" if candidates else "none of its outputs"
        raise InputError(f"{which} could be the action: name that one `action`")
    return candidates[0]


def _may_hold_pairs(output: Any, batch: list[int]) -> bool:
    """Whether its declared shape allows two values for each observation, on whichever axes."""
    sizes = _sizes(output)
    if not sizes:
        return not output.type.tensor_type.HasField("shape")
    if sizes[-1] <= 0 or sizes[-1] == 2:
        return True
    known = math.prod(bounded([size for size in sizes if size > 0]))
    return known == 2 * max([1, *batch]) or (known == 2 and min(sizes) <= 0)


def _sums(nodes: Any) -> set[str]:
    """The names of sums along an axis, and of what only adds those up: log-probabilities."""
    names: set[str] = set()
    for node in nodes:
        is_combined = node.op_type in ("Add", "Sub", "Neg") and names.issuperset(node.input)
        if node.op_type == "ReduceSum" or is_combined:
            names.update(node.output)
    return names


def _needed(nodes: Any, output: str) -> tuple[list[Any], set[str]]:
    """The nodes on which `output` depends, and every name that they read."""
    names = {output}
    kept = []
    for node in reversed(nodes):
        if not names.isdisjoint(node.output):
            names.update(filter(None, node.input))
            kept.append(node)
    if any(node.op_type.startswith(_RANDOM) for node in kept):
        raise InputError("its action is drawn at random: export it with deterministic=True")
    unknown = {
        f"{node.domain}.{node.op_type}".lstrip(".")
        for node in kept
        if node.domain not in _STANDARD or node.op_type not in OPERATORS
    }
    if unknown:
        raise InputError(
            f"its action needs {', '.join(sorted(unknown)):.200}, and only these operators are "
            f"supported: {', '.join(OPERATORS)}"
        )
    return kept[::-1], names


def _run(node: Any, inputs: list[Any], budget: _Budget) -> list[Any]:
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    attributes |= {k: _array(v) for k, v in attributes.items() if isinstance(v, TensorProto)}
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    try:
        budget.charge(work(node.op_type, inputs, attributes))
        result = OPERATORS[node.op_type](*inputs, **attributes)
        results = result if isinstance(result, list) else [result]
        budget.charge(sum(each.size for each in results if isinstance(each, np.ndarray)))
    except (InputError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"its {node.op_type} node {node.name!r:.60}: {error}") from error
    return [each if isinstance(each, Traced) else np.asarray(each) for each in results]


def _array(tensor: Any) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise InputError(
            "its weights are external data, in another file: export it with external_data=False"
        )
    if tensor.data_type not in _TYPES:
        kind = TensorProto.DataType.Name(tensor.data_type)
        raise InputError(f"its tensor {tensor.name!r:.60} is {kind}: export it in float32")
    bounded(tensor.dims)
    return numpy_helper.to_array(tensor)

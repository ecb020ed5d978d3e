"""The part of an ONNX model that leads from the observation to the action."""

import math
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from sim2arm.control.computation import Step
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.importing.onnx_operators import OPERATORS
from sim2arm.importing.sizes import check_observation_size
from sim2arm.importing.tracing import MAX_NUMBERS, Trace, Traced

_OLDEST_OPSET = 11  # before it, Clip and Slice took their bounds as attributes
_MAX_NODES = 5000
_MAX_BATCH = 4096
_MAX_CONSTANTS = 8 * MAX_NUMBERS  # numbers, counting each copy that a node makes
_STANDARD = ("", "ai.onnx")
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_TYPES = (*_FLOATS, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL)
_RANDOM = ("Bernoulli", "Multinomial", "Random")


def read_onnx(content: bytes, experiment: Experiment) -> list[Step]:
    """The steps to the model's action. Its other outputs, such as a value, are left out."""
    graph = _parse(content).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    observation = _observation([each for each in graph.input if each.name not in stored])
    shape = _observation_shape(observation, experiment)
    action = _action(graph.output, len(shape))
    nodes, names = _needed(graph.node, action)
    trace = Trace(shape)
    values: dict[str, Any] = {"": None, observation.name: trace.observation}
    values |= {name: _array(tensor) for name, tensor in stored.items() if name in names}
    made = 0
    for node in nodes:
        results = _run(node, [values[name] for name in node.input])
        values.update(zip(node.output, results, strict=False))
        made += sum(each.size for each in results if isinstance(each, np.ndarray))
        if made > _MAX_CONSTANTS:
            raise InputError(f"its nodes make more than the limit of {_MAX_CONSTANTS:,} numbers")
    return trace.steps_to(values[action])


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


def _action(outputs: Any, rank: int) -> str:
    """The output that is named so, or the only one with two values, or else the first."""
    named = [each.name for each in outputs if each.name.lower() in ("action", "actions")]
    pairs = [each.name for each in outputs if _sizes(each)[rank - 1 :] == [2]]
    candidates = named or pairs or [outputs[0].name]
    if len(candidates) > 1:
        raise InputError(
            f"any of its outputs {candidates!r:.200} could be the action: name that one `action`"
        )
    return candidates[0]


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


def _run(node: Any, inputs: list[Any]) -> list[Any]:
    attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    attributes |= {k: _array(v) for k, v in attributes.items() if isinstance(v, TensorProto)}
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    try:
        result = OPERATORS[node.op_type](*inputs, **attributes)
    except (InputError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"its {node.op_type} node {node.name!r:.60}: {error}") from error
    results = result if isinstance(result, list) else [result]
    return [each if isinstance(each, Traced) else np.asarray(each) for each in results]


def _array(tensor: Any) -> np.ndarray:
    if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
        raise InputError(
            "its weights are external data, in another file: export it with external_data=False"
        )
    if tensor.data_type not in _TYPES:
        kind = TensorProto.DataType.Name(tensor.data_type)
        raise InputError(f"its tensor {tensor.name!r:.60} is {kind}: export it in float32")
    return numpy_helper.to_array(tensor)

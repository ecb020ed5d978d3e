"""The ONNX operators of feed-forward actors, on constants and on traced tensors alike.

Each function takes a node's inputs by position, None for one that is left out, and its attributes
by name. An attribute that it does not name is refused.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from sim2arm.control.computation import MAX_NUMBERS
from sim2arm.errors import InputError
from sim2arm.importing import activations
from sim2arm.importing.tracing import Traced, shape_of

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_BROADCASTING = ("Add", "Div", "Equal", "Max", "Min", "Mul", "Pow", "Sub", "Where")
_MAX_RANK = 32
_LEAST_WORK = 256  # for handling a tensor of any size


def work(operator: str, inputs: list[Any], attributes: dict[str, Any]) -> int:
    """About how many numbers a node will read, to charge before it runs.

    The Trace has limits of its own for what depends on the observation.
    """
    constants = [each for each in inputs if isinstance(each, np.ndarray)]
    numbers = sum(_extent(each.shape) for each in constants)
    if operator in _BROADCASTING and constants:
        shape = reduce(np.broadcast_shapes, {each.shape for each in constants})
        numbers = len(constants) * _extent(shape)
    elif operator in ("Gemm", "MatMul") and isinstance(inputs[0], np.ndarray):
        a, b = inputs[:2]
        inner = a.shape[0 if attributes.get("transA") else -1]
        numbers += _extent(a.shape) * _extent(b.shape) // max(inner, 1)
    elif operator == "Concat" and len(constants) < len(inputs):
        numbers *= sum(each.shape[-1] for each in inputs)  # each part is placed by a product
    elif operator == "Slice":
        numbers *= len(inputs[1])  # a copy for each axis
    return numbers + _LEAST_WORK * (len(inputs) + attributes.get("num_outputs", 1))


def _extent(shape: Sequence[int]) -> int:
    """An empty axis counts as 1, since indices are still made along the others."""
    return math.prod(max(size, 1) for size in shape)


def bounded(shape: Sequence[int]) -> tuple[int, ...]:
    """A shape for which it is safe to make an array."""
    if len(shape) > _MAX_RANK:
        raise InputError(f"it makes a tensor of over {_MAX_RANK} axes")
    sizes = tuple(map(int, shape))
    if _extent(sizes) > MAX_NUMBERS:
        raise InputError(f"it makes a tensor of shape {sizes}, over {MAX_NUMBERS:,} numbers")
    return sizes


def _constant_only(*values: Any) -> None:
    if any(isinstance(each, Traced) for each in values):
        raise InputError("it is supported for constants only, and this depends on the observation")


def _last_axis_only(x: Traced, *axes: int) -> None:
    if len(axes) != 1 or axes[0] not in (-1, len(x.shape) - 1):
        raise InputError(f"it is supported along the last axis only, not along {list(axes)}")


def _elementwise(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def apply(*inputs: Any) -> Any:
        bounded(np.broadcast_shapes(*map(shape_of, inputs)))
        return reduce(function, inputs)

    return apply


def _divide(first: Any, second: Any) -> Any:
    if isinstance(first, np.ndarray) and first.dtype.kind == "i":  # arithmetic on a shape
        return np.trunc(first / second).astype(first.dtype)
    return first / second


def _product(a: Any, b: Any) -> Any:
    _constant_only(b)
    if not isinstance(a, Traced):
        bounded((*a.shape[:-1], *b.shape[:-2], b.shape[-1]))
    return a @ b


def _gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    b = _transpose(b) if transB else b
    product = _product(_transpose(a) if transA else a, alpha * b)
    return product if c is None else _add(product, beta * c)


def _transpose(x: Any, *, perm: list[int] | None = None) -> Any:
    _constant_only(x)
    return np.transpose(x, perm)


def _clip(x: Any, low: Any = None, high: Any = None) -> Any:
    if low is not None and not np.all(low == -np.inf):
        x = np.maximum(x, low.item())
    if high is not None and not np.all(high == np.inf):
        x = np.minimum(x, high.item())
    return x


def _cast(x: Any, *, to: int, saturate: int = 1, round_mode: bytes = b"up") -> Any:
    if to in _FLOATS:
        return x if isinstance(x, Traced) else x.astype(float)
    if isinstance(x, Traced) or to not in (TensorProto.INT32, TensorProto.INT64):
        raise InputError(f"it rounds to {TensorProto.DataType.Name(to)}")
    return x.astype(np.int64)


def _constant(**attributes: Any) -> Any:
    ((name, value),) = attributes.items()
    if name not in ("value", "value_float", "value_floats", "value_int", "value_ints"):
        raise InputError(f"its {name} is not supported")
    return np.asarray(value)


def _constant_of_shape(shape: Any, *, value: Any = 0.0) -> Any:
    return np.full(bounded(shape), np.ravel(value)[0])


def _where(condition: Any, chosen: Any, other: Any) -> Any:
    _constant_only(condition, chosen, other)
    bounded(np.broadcast_shapes(condition.shape, chosen.shape, other.shape))
    return np.where(condition, chosen, other)


def _equal(first: Any, second: Any) -> Any:
    _constant_only(first, second)
    return first == second


def _shape(x: Any, *, start: int = 0, end: int | None = None) -> Any:
    return np.array(x.shape[start:end], np.int64)


def _rearranged(x: Any, function: Callable[[np.ndarray], np.ndarray]) -> Any:
    """For a `function` that changes only the shape."""
    if isinstance(x, Traced):
        return x.reshaped(function(np.broadcast_to(0.0, x.shape)).shape)
    return function(x)


def _reshape(x: Any, shape: Any, *, allowzero: int = 0) -> Any:
    _constant_only(shape)
    sizes = [size if size or allowzero else x.shape[axis] for axis, size in enumerate(shape)]
    return _rearranged(x, lambda array: array.reshape(sizes))


def _flatten(x: Any, *, axis: int = 1) -> Any:
    return _rearranged(x, lambda array: array.reshape(math.prod(x.shape[:axis]), -1))


def _squeeze(x: Any, given: Any = None, *, axes: Any = None) -> Any:
    axes = axes if given is None else given
    return _rearranged(x, lambda array: array.squeeze(None if axes is None else tuple(axes)))


def _unsqueeze(x: Any, given: Any = None, *, axes: Any = None) -> Any:
    axes = tuple(np.ravel(axes if given is None else given))
    return _rearranged(x, lambda array: np.expand_dims(array, axes))


def _expand(x: Any, shape: Any) -> Any:
    shape = bounded(np.broadcast_shapes(x.shape, tuple(shape)))
    return _rearranged(x, lambda array: np.broadcast_to(array, shape))


def _gather(x: Any, indices: Any, *, axis: int = 0) -> Any:
    _constant_only(indices)
    others = [size for index, size in enumerate(x.shape) if index != axis % len(x.shape)]
    bounded((*others, *indices.shape))
    if not isinstance(x, Traced):
        return np.take(x, indices, axis)
    _last_axis_only(x, axis)
    selection = np.zeros(bounded((x.shape[-1], indices.size)))
    selection[indices.ravel(), np.arange(indices.size)] = 1.0
    return (x @ selection).reshaped((*x.shape[:-1], *indices.shape))


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    axes = range(len(starts)) if axes is None else axes
    steps = [1] * len(starts) if steps is None else steps
    if len({axis % len(x.shape) for axis in axes}) < len(axes):
        raise InputError("it names an axis twice")
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        indices = np.arange(x.shape[axis])[start:end:step]
        if not np.array_equal(indices, np.arange(x.shape[axis])):
            x = _gather(x, indices, axis=axis)
    return x


def _split(
    x: Any, given: Any = None, *, axis: int = 0, split: Any = None, num_outputs: int
) -> list[Any]:
    """`num_outputs` is always passed, also in the opsets that lack that attribute."""
    sizes = split if given is None else given
    if sizes is None:
        sizes = [math.ceil(x.shape[axis] / num_outputs)] * num_outputs
    elif len(sizes) != num_outputs or min(sizes) < 0 or sum(map(int, sizes)) != x.shape[axis]:
        raise InputError(f"its sizes do not divide {x.shape[axis]} values among its outputs")
    parts = np.split(np.arange(x.shape[axis]), np.cumsum(sizes)[:-1])
    return [_gather(x, indices, axis=axis) for indices in parts]


def _concat(*parts: Any, axis: int) -> Any:
    bounded([sum(math.prod(part.shape) for part in parts)])
    traced = [part for part in parts if isinstance(part, Traced)]
    if not traced:
        return np.concatenate(parts, axis)
    _last_axis_only(traced[0], axis)
    starts = np.cumsum([0, *(part.shape[-1] for part in parts)])
    bounded((starts[-1], starts[-1]))
    placed = (
        _product(part, np.eye(part.shape[-1], starts[-1], start))
        for part, start in zip(parts, starts, strict=False)
    )
    return reduce(_add, placed)


def _mean(x: Any) -> Any:
    """Along the last axis, which stays."""
    return x @ np.full((x.shape[-1], 1), 1 / x.shape[-1])


def _reduce_mean(
    x: Any,
    given: Any = None,
    *,
    axes: Any = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    _last_axis_only(x, *np.ravel(axes if given is None else given).tolist())
    return _mean(x) if keepdims else _squeeze(_mean(x), [-1])


def _layer_norm(
    x: Any,
    scale: Any,
    bias: Any = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    _last_axis_only(x, axis)
    centred = x - _mean(x)
    scaled = _multiply(centred / np.sqrt(_mean(centred * centred) + epsilon), scale)
    return scaled if bias is None else _add(scaled, bias)


def _batch_norm(
    x: Any,
    scale: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
) -> Any:
    if training_mode:
        raise InputError("it is in training mode: call `eval()` before the export")
    _last_axis_only(x, 1)
    gain = scale.ravel() / np.sqrt(variance.ravel() + epsilon)
    return _add(_multiply(_add(x, -mean), gain), bias)


_add = _elementwise(np.add)
_multiply = _elementwise(np.multiply)
OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: abs(x),
    "Add": _add,
    "BatchNormalization": _batch_norm,
    "Cast": _cast,
    "Clip": _clip,
    "Concat": _concat,
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Div": _elementwise(_divide),
    "Elu": activations.elu,
    "Equal": _elementwise(_equal),
    "Erf": activations.erf,
    "Exp": lambda x: np.exp(x),
    "Expand": _expand,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gelu": activations.gelu,
    "Gemm": _gemm,
    "Identity": lambda x: x,
    "LayerNormalization": _layer_norm,
    "LeakyRelu": activations.leaky_relu,
    "Log": lambda x: np.log(x),
    "MatMul": _product,
    "Max": _elementwise(np.maximum),
    "Min": _elementwise(np.minimum),
    "Mish": activations.mish,
    "Mul": _multiply,
    "Neg": lambda x: -x,
    "Pow": _elementwise(np.power),
    "Reciprocal": lambda x: 1.0 / x,
    "ReduceMean": _reduce_mean,
    "Relu": activations.relu,
    "Reshape": _reshape,
    "Selu": activations.selu,
    "Shape": _shape,
    "Sigmoid": activations.sigmoid,
    "Slice": _slice,
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
    "Split": _split,
    "Sqrt": lambda x: np.sqrt(x),
    "Squeeze": _squeeze,
    "Sub": _elementwise(np.subtract),
    "Tanh": lambda x: np.tanh(x),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
    "Where": _where,
}

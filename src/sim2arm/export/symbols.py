"""Stand-ins for arrays that record what numpy does to them as ONNX nodes.

Everything is float64, as in the policy itself: float32 would be off by far more than 1e-5 N m.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, helper, numpy_helper

from sim2arm.errors import InputError

_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "negative": "Neg",
    "absolute": "Abs",
    "sign": "Sign",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "sin": "Sin",
    "tanh": "Tanh",
    "floor": "Floor",
    "minimum": "Min",
    "maximum": "Max",
    "matmul": "MatMul",
}
_COMPARISONS = {
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
}


class Graph:
    """The nodes and constants so far. Equal operations on equal inputs share one node."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: dict[object, str] = {}

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Symbol:
        """Add a node; `inputs` are Symbols, numbers or arrays."""
        names = [each.name if isinstance(each, Symbol) else self._constant(each) for each in inputs]
        key = (operator, *names, *attributes.items())
        if key not in self._names:
            self._names[key] = f"{operator}_{len(self._names)}"
            self.nodes.append(helper.make_node(operator, names, [self._names[key]], **attributes))
        return Symbol(self, self._names[key])

    def _constant(self, value: Any) -> str:
        is_index = isinstance(value, np.ndarray) and value.dtype == np.int64
        array = value if is_index else np.asarray(value, float)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._names:
            self._names[key] = f"constant_{len(self._names)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]


class Symbol(NDArrayOperatorsMixin):
    """A tensor (arms, width). A joint's value has width 1; a truth value is 0.0 or 1.0."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph = graph
        self.name = name

    def __bool__(self) -> bool:
        raise InputError("this policy cannot be exported: it branches on its inputs")

    # As for a float, `+=` makes a new value: another name may still stand for the old one.
    __iadd__ = NDArrayOperatorsMixin.__add__
    __isub__ = NDArrayOperatorsMixin.__sub__
    __imul__ = NDArrayOperatorsMixin.__mul__

    def __getitem__(self, index: tuple[Any, slice]) -> Symbol:
        """Only `[..., start:stop]`."""
        start = index[1].start or 0
        stop = 2**31 if index[1].stop is None else index[1].stop
        bounds = (np.array([number], np.int64) for number in (start, stop, 1))
        return self.graph.apply("Slice", self, *bounds)

    def columns(self, count: int) -> list[Symbol]:
        """The first `count` columns."""
        return [self[..., k : k + 1] for k in range(count)]

    def dot(self, weights: np.ndarray) -> Symbol:
        """The product with a matrix."""
        return self.graph.apply("MatMul", self, weights)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Symbol:
        name = ufunc.__name__.removeprefix("true_")
        graph = self.graph
        if (shortcut := _without_work(name, inputs)) is not None:
            return shortcut
        if name in _OPERATORS:
            result = graph.apply(_OPERATORS[name], *inputs)
        elif name in _COMPARISONS:
            result = graph.apply("Cast", graph.apply(_COMPARISONS[name], *inputs), to=_DOUBLE)
        else:
            result = _composite(name)(*inputs)
        if out:
            out[0].name = result.name
        return out[0] if out else result

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return _composite(function.__name__)(*inputs, **options)


def join(values: Sequence[Any]) -> Symbol:
    """Symbols of width 1 and numbers, side by side. At least one must be a Symbol."""
    first = next(value for value in values if isinstance(value, Symbol))
    zero = np.less(first, -math.inf)  # type: ignore[call-overload]
    parts = [value if isinstance(value, Symbol) else zero + value for value in values]
    return first.graph.apply("Concat", *parts, axis=1)


def _without_work(name: str, inputs: Sequence[Any]) -> Any:
    """The result of adding 0, or of multiplying by 0 or 1; else None. An arm has many of them."""
    if name not in ("add", "subtract", "multiply"):
        return None
    for number, other in (inputs[::-1], inputs)[: 1 if name == "subtract" else 2]:
        if not isinstance(number, float):
            continue
        if number == (1.0 if name == "multiply" else 0.0):
            return other
        if number == 0.0:
            return 0.0
    return None


def _where(condition: Symbol, chosen: Any, other: Any) -> Symbol:
    graph = condition.graph
    return graph.apply("Where", graph.apply("Cast", condition, to=TensorProto.BOOL), chosen, other)


def _arctan2(y: Any, x: Any) -> Any:
    """Runtimes have Atan only in float32, so one Newton step restores the other digits."""
    ratio = y / (abs(x) + 1e-300)
    rough = ratio.graph.apply("Atan", ratio.graph.apply("Cast", ratio, to=TensorProto.FLOAT))
    angle = ratio.graph.apply("Cast", rough, to=_DOUBLE)
    angle = np.where(x < 0.0, np.where(y < 0.0, -math.pi, math.pi) - angle, angle)
    sin = np.sin(angle)
    cos = np.cos(angle)
    return angle + (y * cos - x * sin) / (x * cos + y * sin + 1e-300)


_DOUBLE = TensorProto.DOUBLE
_COMPOSITES: dict[str, Callable[..., Any]] = {
    "cos": lambda x: np.sin(x + math.pi / 2),  # older runtimes have Cos only in float32
    "ceil": lambda x: -np.floor(-x),
    "arctanh": lambda x: 0.5 * np.log((1.0 + x) / (1.0 - x)),
    "square": lambda x: x * x,
    "hypot": lambda x, y: np.sqrt(x * x + y * y),
    "arctan2": _arctan2,
    "arccos": lambda x: _arctan2(np.sqrt((1.0 - x) * (1.0 + x)), x),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "where": _where,
    "concatenate": lambda parts, axis: parts[0].graph.apply("Concat", *parts, axis=axis),
    "ndim": lambda x: 0,
}


def _composite(name: str) -> Callable[..., Any]:
    if name not in _COMPOSITES:
        raise InputError(f"this policy cannot be exported: it uses numpy's {name}")
    return _COMPOSITES[name]

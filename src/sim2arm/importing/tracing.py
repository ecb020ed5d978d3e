"""Stand-ins for an actor's tensors, which record what numpy does to them as a policy's steps."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sim2arm.control.computation import MAX_NUMBERS, MAX_STEPS, Step, step_width
from sim2arm.errors import InputError


class Trace:
    """The steps so far, from an `observation` of this shape: any batch, and then the size."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.batch = math.prod(shape[:-1])
        self.observation = Traced(self, 0, shape)
        self._steps: list[Step] = []
        self._widths = [shape[-1]]
        self._numbers = 0

    def apply(self, operator: str, *inputs: Any) -> Traced:
        """Add a step; `inputs` are Traceds, numbers or arrays."""
        if len(self._steps) == MAX_STEPS:
            raise InputError(f"its actor is over the limit of {MAX_STEPS:,} operations")
        is_product = operator == "matmul"
        operands = (
            each.index if isinstance(each, Traced) else self._constant(each, is_product)
            for each in inputs
        )
        step = Step(operator, tuple(operands))
        width = step_width(step, self._widths)
        self._steps.append(step)
        self._widths.append(width)
        shapes = [shape_of(each) for each in inputs[: 1 if is_product else None]]
        return Traced(self, len(self._steps), (*np.broadcast_shapes(*shapes)[:-1], width))

    def steps_to(self, result: Any) -> list[Step]:
        """Only the steps that `result` needs, which is the last one's."""
        if not isinstance(result, Traced):
            raise InputError("its action does not depend on the observation")
        needed = {0, result.index}
        for index in range(result.index, 0, -1):
            if index in needed:
                needed.update(o for o in self._steps[index - 1].operands if isinstance(o, int))
        places = {index: place for place, index in enumerate(sorted(needed))}
        kept = (self._steps[index - 1] for index in places if index)
        return [
            Step(operator, tuple(places[o] if isinstance(o, int) else o for o in operands))
            for operator, operands in kept
        ]

    def count(self, numbers: int) -> None:
        """Take in that the actor has so many more constants."""
        self._numbers += numbers
        if self._numbers > MAX_NUMBERS:
            raise InputError(f"its actor is over the limit of {MAX_NUMBERS:,} numbers")

    def _constant(self, value: Any, is_matrix: bool) -> np.ndarray:
        self.count(np.size(value))
        array = np.array(value, float, order="C")
        if not np.isfinite(array).all():
            raise InputError("its actor holds NaN or infinity")
        if is_matrix or array.ndim < 2:
            return array
        rows = array.reshape(-1, array.shape[-1])
        if (rows != rows[0]).any():
            raise InputError("its actor treats the observations of a batch differently")
        return rows[0]


class Traced(NDArrayOperatorsMixin):
    """A tensor that depends on the observation. Its last axis holds one observation's values."""

    def __init__(self, trace: Trace, index: int, shape: tuple[int, ...]) -> None:
        if not shape or math.prod(shape[:-1]) != trace.batch:
            raise InputError(f"a tensor of shape {shape} is no vector for each observation")
        self.trace = trace
        self.index = index
        self.shape = shape

    def reshaped(self, shape: tuple[int, ...]) -> Traced:
        """The same vectors, under other leading axes."""
        if shape[-1:] != self.shape[-1:]:
            raise InputError(f"a tensor of shape {shape} is no vector for each observation")
        return Traced(self.trace, self.index, shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any) -> Traced:
        return self.trace.apply(ufunc.__name__.removeprefix("true_"), *inputs)


def shape_of(value: Any) -> tuple[int, ...]:
    """Of a Traced, a number or an array."""
    return value.shape if isinstance(value, Traced) else np.shape(value)

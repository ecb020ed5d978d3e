"""An imported actor as a list of numpy operations: data to check and run, never code."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sim2arm.errors import InputError

MAX_STEPS = 1000
MAX_WIDTH = 4096
MAX_NUMBERS = 4_000_000  # in float64, half of what a policy file may hold
OPERATORS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in (
        *("matmul", "add", "subtract", "multiply", "divide", "power", "maximum", "minimum"),
        *("negative", "absolute", "sign", "sqrt", "exp", "log", "tanh"),
    )
}


class Step(NamedTuple):
    """One of OPERATORS. An integer operand is the observation (0) or a step's result (from 1).

    Each of those is (..., width). An array is a constant: a matrix for `matmul`, else a vector or
    a number.
    """

    operator: str
    operands: tuple[int | np.ndarray, ...]


def compute(steps: Sequence[Step], observation: np.ndarray) -> np.ndarray:
    """The last step's result, for observations (..., size)."""
    values = [observation]
    for operator, operands in steps:
        arguments = [values[each] if isinstance(each, int) else each for each in operands]
        values.append(OPERATORS[operator](*arguments))
    return values[-1]


def output_width(steps: Sequence[Step], input_width: int) -> int:
    """The width of the last result. Raises an InputError for steps that cannot run."""
    _check_size(steps)
    widths = [input_width]
    for step in steps:
        widths.append(step_width(step, widths))
    return widths[-1]


def _check_size(steps: Sequence[Step]) -> None:
    """A constant counts at each use, as each takes its time."""
    if len(steps) > MAX_STEPS:
        raise InputError(f"its actor is over the limit of {MAX_STEPS:,} operations")
    constants = (each for step in steps for each in step.operands if not isinstance(each, int))
    if sum(each.size for each in constants) > MAX_NUMBERS:
        raise InputError(f"its actor is over the limit of {MAX_NUMBERS:,} numbers")


def step_width(step: Step, widths: Sequence[int]) -> int:
    """The width of its result, given those of the observation and of the earlier results."""
    operator, operands = step
    if operator not in OPERATORS or len(operands) != OPERATORS[operator].nin:
        raise InputError(f"its actor has the unknown operation {operator!r:.40}")
    indices = [each for each in operands if isinstance(each, int)]
    if not indices or not all(0 <= index < len(widths) for index in indices):
        raise InputError(f"its actor's {operator} does not follow from the observation")
    shapes = [(widths[each],) if isinstance(each, int) else each.shape for each in operands]
    if operator == "matmul":
        fits = isinstance(operands[0], int) and shapes[0] == shapes[1][:-1]
        width = shapes[1][-1] if fits else 0
    else:
        width = max(shape[-1] for shape in shapes if shape)
        fits = all(shape in ((), (1,), (width,)) for shape in shapes)
    if not fits:
        raise InputError(f"its actor's {operator} cannot take the shapes {shapes}")
    if width > MAX_WIDTH:
        raise InputError(f"its actor has a layer of {width:,}, over the limit of {MAX_WIDTH:,}")
    return width


def step_contents(steps: Sequence[Step]) -> tuple[list[Any], dict[str, np.ndarray]]:
    """The steps as plain JSON in which a constant is a name, and the arrays by those names."""
    arrays: dict[str, np.ndarray] = {}

    def named(constant: np.ndarray) -> str:
        single = constant.astype(np.float32)
        name = f"actor.{len(arrays)}"
        arrays[name] = single if (single == constant).all() else constant
        return name

    rows = [
        [operator, *(each if isinstance(each, int) else named(each) for each in operands)]
        for operator, operands in steps
    ]
    return rows, arrays


def stored_steps(rows: list[Any], arrays: dict[str, np.ndarray]) -> list[Step]:
    """The inverse of `step_contents`."""
    steps = [
        Step(operator, tuple(each if type(each) is int else arrays[each] for each in operands))
        for operator, *operands in rows
    ]
    _check_size(steps)  # before the copies are made
    return [
        Step(operator, tuple(o if isinstance(o, int) else o.astype(float) for o in operands))
        for operator, operands in steps
    ]

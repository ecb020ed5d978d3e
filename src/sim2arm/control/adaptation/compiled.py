"""The stages as compiled loops over a batch's states."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import overload

from sim2arm.arm import dynamics
from sim2arm.compiling import Function, compile_cached, share
from sim2arm.control import fields
from sim2arm.control.adaptation import bounds, layout, limit_filter, scalars, stages, steering
from sim2arm.control.adaptation.estimation import (
    delay_line,
    equations,
    estimator,
    kalman,
    prediction,
)

_MODULES = (
    dynamics,
    bounds,
    delay_line,
    equations,
    estimator,
    kalman,
    layout,
    limit_filter,
    prediction,
    scalars,
    stages,
    steering,
)
_SOURCES = [*Path(__file__).parent.rglob("*.py"), Path(dynamics.__file__), Path(fields.__file__)]
# These look at their argument's type in Python, which in compiled code is known.
_FOR_FLOATS: dict[Callable[..., Any], Callable[..., Any]] = {
    scalars.maximum: lambda first, second: max(first, second),
    scalars.minimum: lambda first, second: min(first, second),
    scalars.between: lambda value, low, high: min(max(value, low), high),
    scalars.sin_cos: lambda angle: (np.sin(angle), np.cos(angle)),
    scalars.arctanh: lambda value: np.arctanh(value),
    scalars.is_skippable: lambda weight: weight == 0.0,
}


def _substitute(function: Callable[..., Any], form: Callable[..., Any]) -> None:
    overload(function, strict=False, jit_options={"forceinline": True})(lambda *_: form)


for _function, _form in _FOR_FLOATS.items():
    _substitute(_function, _form)
for _module in _MODULES:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__ and _function not in _FOR_FLOATS:
            share(_function)


def _kernel(function: Function) -> Function:
    return compile_cached(function, _SOURCES)


@_kernel
def read(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
    """`stages.read`."""
    for arm in range(len(states)):
        stages.read(model[0], limits[0], states[arm])


@_kernel
def steer(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
    """`stages.steer`."""
    for arm in range(len(states)):
        stages.steer(model[0], limits[0], states[arm])


@_kernel
def observe(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
    """`stages.observe`."""
    for arm in range(len(states)):
        stages.observe(model[0], limits[0], states[arm])


@_kernel
def act(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
    """`stages.act`."""
    for arm in range(len(states)):
        stages.act(model[0], limits[0], states[arm])


@_kernel
def send(model: np.ndarray, limits: np.ndarray, states: np.ndarray) -> None:
    """`stages.send`."""
    for arm in range(len(states)):
        stages.send(model[0], limits[0], states[arm])

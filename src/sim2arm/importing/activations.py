"""Activation functions, in the operations that a policy file has. The defaults are torch's."""

import math
from typing import Any

import numpy as np

_SELU_ALPHA = 1.6732632423543772
_SELU_GAMMA = 1.0507009873554805
# Abramowitz and Stegun, 7.1.26. Its error of 1.5e-7 is that of float32.
_ERF_SCALE = 0.3275911
_ERF_POLYNOMIAL = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)


def clip(x: Any, low: Any, high: Any) -> Any:
    """`x`, or the nearer bound."""
    return np.minimum(np.maximum(x, low), high)


def relu(x: Any) -> Any:
    """max(x, 0)."""
    return np.maximum(x, 0.0)


def leaky_relu(x: Any, alpha: float = 0.01) -> Any:
    """`alpha` is the slope below 0."""
    return relu(x) + alpha * np.minimum(x, 0.0)


def elu(x: Any, alpha: float = 1.0) -> Any:
    """alpha (exp(x) - 1) below 0."""
    return relu(x) + alpha * (np.exp(np.minimum(x, 0.0)) - 1.0)


def selu(x: Any, alpha: float = _SELU_ALPHA, gamma: float = _SELU_GAMMA) -> Any:
    """A scaled `elu`."""
    return gamma * elu(x, alpha)


def sigmoid(x: Any) -> Any:
    """Through tanh, which cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def silu(x: Any) -> Any:
    """x sigmoid(x)."""
    return x * sigmoid(x)


def softplus(x: Any) -> Any:
    """log(1 + exp(x)), in a form that cannot overflow."""
    return relu(x) + np.log(1.0 + np.exp(-abs(x)))


def softsign(x: Any) -> Any:
    """x / (1 + |x|)."""
    return x / (1.0 + abs(x))


def mish(x: Any) -> Any:
    """x tanh(softplus(x))."""
    return x * np.tanh(softplus(x))


def erf(x: Any) -> Any:
    """The error function, which numpy lacks."""
    variable = 1.0 / (1.0 + _ERF_SCALE * abs(x))
    polynomial = _ERF_POLYNOMIAL[0] * variable
    for coefficient in _ERF_POLYNOMIAL[1:]:
        polynomial = (polynomial + coefficient) * variable
    return np.sign(x) * (1.0 - polynomial * np.exp(-x * x))


def gelu(x: Any, approximate: bytes = b"none") -> Any:
    """x times the normal distribution function, or its `tanh` form."""
    if approximate == b"tanh":
        return 0.5 * x * (1.0 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1.0 + erf(x / math.sqrt(2)))

"""numpy's functions for one number, which keep a float a float: that is ten times as quick."""

import math

import numpy as np

from sim2arm.arm.dynamics import Real


def maximum(first: Real, second: Real) -> Real:
    """The greater."""
    if type(first) is float is type(second):
        return second if second > first else first
    return np.maximum(first, second)


def minimum(first: Real, second: Real) -> Real:
    """The lesser."""
    if type(first) is float is type(second):
        return second if second < first else first
    return np.minimum(first, second)


def sin_cos(angle: Real) -> tuple[Real, Real]:
    """The sine and the cosine."""
    if type(angle) is float:
        return math.sin(angle), math.cos(angle)
    return np.sin(angle), np.cos(angle)


def between(value: Real, low: Real, high: Real) -> Real:
    """`value`, or the nearer bound."""
    if type(value) is float is type(low) is type(high):
        value = low if low > value else value
        return high if high < value else value
    return minimum(maximum(value, low), high)


def soft_sign(value: Real) -> Real:
    """Linear near 0, and +-1 far from it."""
    return value / (1.0 + value * value) ** 0.5


def arctanh(value: Real) -> Real:
    """The inverse of tanh."""
    return math.atanh(value) if type(value) is float else np.arctanh(value)


def is_skippable(weight: Real) -> bool:
    """Whether work with this weight is known to change nothing. For a symbol it is not known."""
    return isinstance(weight, float) and weight == 0.0


def square(value: Real) -> Real:
    """Unlike `**`, it cannot raise an OverflowError."""
    return value * value

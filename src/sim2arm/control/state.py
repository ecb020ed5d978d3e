"""All that a policy remembers from one call to the next."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import Real


@dataclass(slots=True, eq=False)
class PolicyState:
    """A `Real` is a float for one arm, and an array (arms,) for a batch."""

    kind: str
    """Of the policy."""
    shape: tuple[int, ...] | None = None
    """Of the positions, (2,) or (arms, 2). None until the first call."""
    request: bytes | None = None
    """The last `goal` and `waiting`, to see quickly that they are unchanged."""
    goal: np.ndarray | None = None
    """(arms, 3) in m in the root frame; NaN for an arm that holds its pose."""
    target: tuple[Real, Real] = (0.0, 0.0)
    """The joint angles that were chosen for that goal, in rad."""
    planar_goal: tuple[Real, Real] = (0.0, 0.0)
    """The tip at `target`, as x and y in the arm's plane, in m."""
    parked_at: np.ndarray | None = None
    """(arms, 2) in rad: the first reading's angles."""
    slack: tuple[Real, ...] = (0.0, 0.0, 0.0)
    """By how much the limit filter's margins give way: each joint's in rad, and the walls' in m."""
    memory: Any = field(default_factory=list)
    """The controller's own Reals: a baseline's filter and integral, or a layout's history."""
    estimate: np.ndarray | None = None
    """The estimator's and the limit filter's STATE_DTYPE records, of shape () or (arms,)."""

    def copy(self) -> "PolicyState":
        """One that shares nothing with this one."""
        return copy.deepcopy(self)

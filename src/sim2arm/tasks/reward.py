"""The reward that policies train on. Reports use `scoring.quadratic_reward` instead."""

from typing import NamedTuple

import numpy as np

from sim2arm.tasks.reach import Reach

T: dict[str, float] = {}
_SAFE_SPEED = 0.75  # of the speed limit; the cost rises from there
_STOP_ZONE = 0.2  # rad from a stop; the cost rises from there


class Shaping(NamedTuple):
    """The shaped reward's constants for one task, in SI units."""

    reach: float
    tolerance: float
    lower1: float
    lower2: float
    upper1: float
    upper2: float
    speed_limit1: float
    speed_limit2: float
    far: float
    mid: float
    near: float
    fine: float
    smooth: float
    smooth_far: float
    limit: float
    mix: float


def shaping(task: Reach) -> Shaping:
    """The constants for `task`."""
    arm = task.arm
    w = (
        dict(
            far=0.5, mid=0.25, near=0.25, fine=0.1, smooth=1.0, smooth_far=0.05, limit=1.0, mix=0.3
        )
        | T
    )
    return Shaping(arm.reach, task.tolerance, *arm.lower, *arm.upper, *arm.speed_limit, **w)


def limit_cost(
    position: float, velocity: float, lower: float, upper: float, speed_limit: float
) -> float:
    """0 well inside a joint's limits, rising to 1 at each."""
    fast = max(0.0, (abs(velocity) / speed_limit - _SAFE_SPEED) / (1.0 - _SAFE_SPEED))
    close = max(0.0, 1.0 - min(position - lower, upper - position) / _STOP_ZONE)
    return min(fast * fast, 3.0) + close * close


def shaped_reward(
    shape: Shaping, distance: float, joint_error: float, action_change: float, near_limits: float
) -> float:
    """Pay for arriving soon, holding precisely and smoothly, and keeping clear of the limits."""
    error = np.sqrt(distance**2 + (shape.mix * shape.reach * joint_error) ** 2)
    x = error / shape.tolerance
    mid = 1.0 / (1.0 + x / 8)
    near = 1.0 / (1.0 + x * x)
    fine = 1.0 / (1.0 + 4 * x)
    return (
        -shape.far * error / shape.reach
        + shape.mid * mid
        + shape.near * near
        + shape.fine * fine
        - (shape.smooth * near + shape.smooth_far) * action_change
        - shape.limit * near_limits
    )

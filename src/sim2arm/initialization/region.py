"""Where an arm can start and go, clear of its stops and with torque to spare."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import holding_torque, nominal_body
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import Arm
from sim2arm.experiment.writing import rounded

_SWINGS = math.pi / 2 * 0.88 ** np.arange(22)  # rad, down to 0.1


@dataclass(frozen=True)
class Region:
    """Starts lie within `swing` (2,) of `middle` (2,), and goals are the tips of `poses` (n, 2)."""

    middle: np.ndarray
    swing: np.ndarray
    poses: np.ndarray
    heaviest: np.ndarray  # (2,), N m to hold any of the poses
    whole: bool  # whether the motors can hold every pose


def find_region(arm: Arm, share: float, least_swing: float = 0.0) -> Region | None:
    """The widest region whose poses take at most `share` of the torque limit, if there is one."""
    body = nominal_body(arm)
    free = np.isinf(arm.lower)
    room = 0.15 * np.minimum(arm.upper - arm.lower, 2.0)
    rest = _hanging(arm)
    low = np.where(free, rest - math.pi, arm.lower + room)
    high = np.where(free, rest + math.pi, arm.upper - room)
    # A range of many turns shows nothing that its middle turn does not.
    center = (low + high) / 2
    half = np.minimum((high - low) / 2, math.pi)

    def holdable(poses: np.ndarray) -> np.ndarray:
        return (abs(holding_torque(body, poses)) <= share * arm.torque_limit).all(axis=-1)

    poses = center + half * _square(73)
    whole = bool(holdable(poses).all())
    # A weak arm works around the pose in which it hangs, or as near to that as it can.
    middles = center[None] if whole else center + half * _square(49)
    middles = middles[np.argsort(np.hypot(*_wrapped(middles - rest).T), kind="stable")]
    for size in _SWINGS[least_swing <= _SWINGS]:
        swing = np.minimum(size, 0.8 * half)
        inside = np.clip(middles, low + swing, high - swing)
        fits = holdable(inside[:, None] + swing * _square(7)).all(axis=1) | whole
        if fits.any():
            middle = inside[fits.argmax()]
            if not whole:  # others may lie beyond poses that the arm cannot pass
                near = (abs(poses - middle) <= swing * [2.0, 4.0]).all(axis=1)
                poses = poses[near & holdable(poses)]
            return Region(middle, swing, poses, abs(holding_torque(body, poses)).max(axis=0), whole)
    return None


def places(arm: Arm, region: Region) -> dict[str, Any]:
    """The task's starts, and its goals: a half ring ahead, cut to where the tip can be."""
    x, y, _ = arm.to_plane(tip_position(arm, region.poses)).T
    radius = np.hypot(x, y)
    near, far = radius.min() + np.array([0.3, 0.9]) * np.ptp(radius)
    ahead = arm.to_plane(tip_position(arm, region.middle))
    heading = math.atan2(ahead[1], ahead[0])
    turn = _wrapped(np.arctan2(y, x) - heading)
    turn = turn[(near <= radius) & (radius <= far) & (abs(turn) <= math.pi / 2)]
    ends = (turn.min(), turn.max()) if len(turn) else (-math.pi, math.pi)
    starts = np.transpose([region.middle - region.swing, region.middle + region.swing])
    return {
        "start": (starts.round(3) + 0.0).tolist(),
        "goal_radius": rounded([near, far], 4),
        "goal_bearing": [round(float(heading + end), 2) for end in ends],
    }


def _hanging(arm: Arm) -> np.ndarray:
    """The straight pose (2,) that points down, or along the first link if the arm is level."""
    body = nominal_body(arm)
    level = math.hypot(body.gravity_x, body.gravity_y) < 1e-3
    down = 0.0 if level else math.atan2(round(body.gravity_y, 9) + 0.0, body.gravity_x)
    return np.array([down, -arm.elbow_sign * arm.elbow_zero])


def _square(side: int) -> np.ndarray:
    """A grid (side^2, 2) from -1 to 1."""
    return np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * 2), axis=-1).reshape(-1, 2)


def _wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + math.pi) % (2 * math.pi) - math.pi

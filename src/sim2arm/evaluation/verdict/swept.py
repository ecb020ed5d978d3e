"""The area that the arm sweeps, as its farthest reach from the first axis in each direction."""

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.arm.model import Arm
from sim2arm.evaluation.rollouts.rollout import finite_or_zero

SECTORS = 72  # of bearing in the arm's plane, from -pi
_ALONG_FOREARM = np.linspace(0.0, 1.0, 4)


def outline(arm: Arm, position: np.ndarray) -> np.ndarray:
    """The farthest reach (SECTORS,) in m of the links' centre lines, at joint angles (..., 2)."""
    shoulder, elbow = finite_or_zero(position).reshape(-1, 2, 1).swapaxes(0, 1)
    length1, length2 = arm.nominal["length"]
    bend = arm.elbow_sign * elbow + arm.elbow_zero
    x, y = planar_tip(length1, length2 * _ALONG_FOREARM, shoulder, bend)
    sectors = ((np.arctan2(y, x) + np.pi) * SECTORS / (2 * np.pi)).astype(int) % SECTORS
    farthest = np.zeros(SECTORS)
    np.maximum.at(farthest, sectors.ravel(), np.hypot(x, y).ravel())
    return farthest


def area(farthest: np.ndarray) -> float:
    """Of an `outline`, in m^2."""
    return float(np.pi * np.mean(farthest**2))

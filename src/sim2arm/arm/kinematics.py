"""From joint angles to the tip, and back."""

import numpy as np

from sim2arm.arm.dynamics import Real
from sim2arm.arm.model import Arm


def planar_tip(length1: Real, length2: Real, shoulder: Real, bend: Real) -> tuple[Real, Real]:
    """The tip's x and y in the arm's plane; `bend` is the angle from link 1 to link 2."""
    return (
        length1 * np.cos(shoulder) + length2 * np.cos(shoulder + bend),
        length1 * np.sin(shoulder) + length2 * np.sin(shoulder + bend),
    )


def tip_position(arm: Arm, position: np.ndarray, length: np.ndarray | None = None) -> np.ndarray:
    """The tip (..., 3) in the root frame, for joint angles and link lengths of shape (..., 2)."""
    length = arm.nominal["length"] if length is None else length
    bend = arm.elbow_sign * position[..., 1] + arm.elbow_zero
    return arm.from_plane(*planar_tip(length[..., 0], length[..., 1], position[..., 0], bend))


def joint_angles(arm: Arm, x: Real, y: Real, side: float) -> tuple[Real, Real]:
    """Angles, up to whole turns, that bring the tip nearest to a point of the arm's plane.

    `side` is +1 or -1: the way that the elbow bends.
    """
    length1, length2 = arm.nominal["length"]
    cosine = (x * x + y * y - length1**2 - length2**2) / (2.0 * length1 * length2)
    bend = side * np.arccos(np.minimum(np.maximum(cosine, -1.0), 1.0))
    inner = np.arctan2(length2 * np.sin(bend), length1 + length2 * np.cos(bend))
    return np.arctan2(y, x) - inner, arm.elbow_sign * (bend - arm.elbow_zero)

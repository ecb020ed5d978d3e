"""A rough model of an arm, corrected while it moves, so that a loose loop can guide it."""

import numpy as np

from sim2arm.arm.dynamics import RigidBody, rigid_torque

# The first weights scale these parts of the URDF's rigid body. Then come each joint's damping,
# Coulomb friction and steady bias.
_PARTS = (("inertia1",), ("inertia2",), ("moment1_x", "moment1_y"), ("moment2_x", "moment2_y"))
_DOUBT = 0.4  # the URDF's relative error
_NOISE = 0.03  # of each joint's torque scale
_DRIFT = 0.01  # of the first uncertainty, each second


class OnlineModel:
    """A Kalman filter on the weights of the terms of the equations of motion.

    `torque` (2,) is each joint's usual torque in N m, and `rate` (1/s) the filter's bandwidth.
    It starts from links that are `heavier` (2,) times the URDF's.
    """

    def __init__(
        self, body: RigidBody, torque: np.ndarray, rate: float, heavier: np.ndarray
    ) -> None:
        units = np.eye(len(_PARTS))
        fields = {n: getattr(body, n) * units[k] for k, part in enumerate(_PARTS) for n in part}
        self._parts = body._replace(**fields, rotor2=body.rotor2 * units[1])
        self._rate = rate
        self._scale = torque
        self._weights = np.r_[heavier, np.full(2, heavier.min()), np.zeros(6)]
        self._low = np.r_[np.full(4, 0.3), np.zeros(4), -np.ones(2)]
        self._high = np.r_[np.full(4, 3.0), np.ones(6)]
        self._doubt = np.diag(np.r_[np.full(4, _DOUBT), np.full(6, 0.1)] ** 2)
        self._covariance = self._doubt.copy()
        self._smoothed = np.zeros((2, 2, 11))

    def torque(self, q: np.ndarray, v: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
        """The torque (2,) in N m for a motion in rad, rad/s and rad/s^2."""
        return self._terms(q, v, acceleration) @ self._weights

    def learn(
        self,
        q: np.ndarray,
        v: np.ndarray,
        acceleration: np.ndarray,
        torque: np.ndarray,
        step: float,
    ) -> None:
        """Take in the motion that `torque` caused during the last `step` s."""
        # Smoothing both sides alike removes the velocity's noise and most of the delay's effect.
        blend = 1.0 - np.exp(-self._rate * step)
        first, second = self._smoothed
        first += blend * (np.column_stack([self._terms(q, v, acceleration), torque]) - first)
        second += blend * (first - second)
        terms = second[:, :-1]
        target = second[:, -1]
        self._covariance += _DRIFT * step * self._doubt
        shared = self._covariance @ terms.T
        noise = np.diag((_NOISE * self._scale) ** 2) / blend
        gain = shared @ np.linalg.inv(terms @ shared + noise)
        self._weights += gain @ (target - terms @ self._weights)
        self._weights = np.clip(self._weights, self._low, self._high)
        self._covariance -= gain @ shared.T

    def _terms(self, q: np.ndarray, v: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
        rigid = rigid_torque(self._parts, q, v, acceleration).T
        joints = (np.diag(self._scale * term) for term in (v, np.tanh(v / 0.1), 1.0))
        return np.hstack([rigid, *joints])

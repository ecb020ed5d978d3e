"""A rough model of an arm, corrected while it moves, so that a low-gain loop can track."""

import numpy as np

from sim2arm.arm.dynamics import RigidBody, rigid_torque

# The first coefficients scale these parts of the URDF's rigid body. Then come each joint's damping,
# Coulomb friction and steady bias.
_PARTS = (("inertia1",), ("inertia2",), ("moment1_x", "moment1_y"), ("moment2_x", "moment2_y"))
_PRIOR_STD = 0.4  # relative, of each of the URDF's inertias and first moments
_MEASUREMENT_NOISE = 0.03  # of each joint's torque scale, as a standard deviation
_PROCESS_NOISE = 0.01  # of the prior's variance, added each second


class OnlineModel:
    """A Kalman filter on the coefficients of the terms of the equations of motion.

    `torque` (2,) is each joint's usual torque in N m, and `rate` (1/s) the filter's bandwidth.
    It starts from links that are `inertia_ratios` (2,) times the URDF's.
    """

    def __init__(
        self, body: RigidBody, torque: np.ndarray, rate: float, inertia_ratios: np.ndarray
    ) -> None:
        units = np.eye(len(_PARTS))
        fields = {n: getattr(body, n) * units[k] for k, part in enumerate(_PARTS) for n in part}
        self._parts = body._replace(**fields, rotor2=body.rotor2 * units[1])
        self._rate = rate
        self._scale = torque
        self._coefficients = np.r_[inertia_ratios, np.full(2, inertia_ratios.min()), np.zeros(6)]
        self._low = np.r_[np.full(4, 0.3), np.zeros(4), -np.ones(2)]
        self._high = np.r_[np.full(4, 3.0), np.ones(6)]
        self._prior_covariance = np.diag(np.r_[np.full(4, _PRIOR_STD), np.full(6, 0.1)] ** 2)
        self._covariance = self._prior_covariance.copy()
        self._smoothed = np.zeros((2, 2, 11))

    def torque(self, q: np.ndarray, v: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
        """The torque (2,) in N m for a motion in rad, rad/s and rad/s^2."""
        return self._regressor(q, v, acceleration) @ self._coefficients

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
        first += blend * (np.column_stack([self._regressor(q, v, acceleration), torque]) - first)
        second += blend * (first - second)
        regressor = second[:, :-1]
        target = second[:, -1]
        self._covariance += _PROCESS_NOISE * step * self._prior_covariance
        cross_covariance = self._covariance @ regressor.T
        noise = np.diag((_MEASUREMENT_NOISE * self._scale) ** 2) / blend
        gain = cross_covariance @ np.linalg.inv(regressor @ cross_covariance + noise)
        self._coefficients += gain @ (target - regressor @ self._coefficients)
        self._coefficients = np.clip(self._coefficients, self._low, self._high)
        self._covariance -= gain @ cross_covariance.T

    def _regressor(self, q: np.ndarray, v: np.ndarray, acceleration: np.ndarray) -> np.ndarray:
        rigid = rigid_torque(self._parts, q, v, acceleration).T
        joints = (np.diag(self._scale * term) for term in (v, np.tanh(v / 0.1), 1.0))
        return np.hstack([rigid, *joints])

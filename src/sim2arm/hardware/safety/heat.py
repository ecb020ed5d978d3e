"""The motors' thermal budget: the squared torque, averaged over `hardware.thermal_time`."""

import math

import numpy as np

from sim2arm.hardware.safety.limits import SafetyLimits


class Heat:
    """`level` (2,) is 1 at the steady heat of the continuous torque."""

    def __init__(self, limits: SafetyLimits) -> None:
        self._limits = limits
        self.level = np.zeros(2)

    def add(self, torque: np.ndarray, duration: float) -> None:
        """Account for `torque` (2,) in N m over `duration` s, whoever commanded it."""
        self.level = self.after(torque, duration)

    def after(self, torque: np.ndarray, duration: float) -> np.ndarray:
        """The level that `torque` (2,) in N m would leave after `duration` s."""
        steady = (torque / self._limits.continuous_torque) ** 2
        return self.level + self._smoothing_factor(duration) * (steady - self.level)

    def torque_limit(self) -> np.ndarray:
        """The peak limit (2,) in N m, or the torque that would spend the budget in one period."""
        limits = self._limits
        steady = 1 + np.maximum(1 - self.level, 0.0) * (
            1 / self._smoothing_factor(limits.period) - 1
        )
        return np.minimum(limits.continuous_torque * np.sqrt(steady), limits.torque_limit)

    def _smoothing_factor(self, duration: float) -> float:
        return 1 - math.exp(-duration / self._limits.settings.thermal_time)

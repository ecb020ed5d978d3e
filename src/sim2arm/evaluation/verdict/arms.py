"""The arms that the verdict searches."""

from itertools import product

import numpy as np

from sim2arm.arm.parameters import PARAMETER_COUNT, PARAMETERS, flatten, unflatten
from sim2arm.evaluation.analyses.axes import Axis, quantity
from sim2arm.experiment import Experiment
from sim2arm.hardware.clearance.admission import AdmittedArms
from sim2arm.randomization.domain import Domain

_HEAVY = ("mass", "inertia", "center_of_mass", "rotor_inertia")
_DISSIPATING = ("damping", "friction", "load_friction", "compliance_damping")
_LATE = ("delay", "sensor_delay", "motor_lag")
_JITTER = 0.25  # of a range


class ArmSpace:
    """The arms that preflight admits, and any that `evaluate.search` adds.

    `low` and `high` are parameter records of shape (), and `varied` names those that differ.
    """

    def __init__(self, experiment: Experiment) -> None:
        self._arm = experiment.nominal_arm
        admitted = AdmittedArms(experiment)
        self.low = admitted.low.copy()
        self.high = admitted.high.copy()
        stated = Domain(self._arm, experiment.evaluate.search, "evaluate.search")
        for name in stated.distributions:
            self.low[name] = np.minimum(self.low[name], stated.low[name])
            self.high[name] = np.maximum(self.high[name], stated.high[name])
        self.varied = [name for name in PARAMETERS if (self.low[name] < self.high[name]).any()]
        self._factors = {"motor_gain"} | {
            name
            for domain in (experiment.training_domain, experiment.test_domain, stated)
            for name, distribution in domain.distributions.items()
            if distribution.factor
        }

    def corners(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Parameter records (count,), each value at one end of its range."""
        return self._at(random.integers(2, size=(count, PARAMETER_COUNT)))

    def extreme(self, heavy: tuple[bool, bool], dissipating: bool, late: bool) -> np.ndarray:
        """The corner (1,) with each link's most or least inertia, and so for friction and delay.

        Every other value is at the upper end of its range.
        """
        levels = unflatten(np.ones((1, PARAMETER_COUNT)))
        for names, level in ((_HEAVY, heavy), (_DISSIPATING, dissipating), (_LATE, late)):
            for name in names:
                levels[name] = level
        levels["payload"] = heavy[1]
        levels["motor_gain"] = np.logical_not(heavy)
        return self._at(flatten(levels))

    def extremes(self) -> np.ndarray:
        """Every `extreme` (16,), which random corners of many parameters would seldom meet."""
        choices = product((False, True), repeat=4)
        return np.concatenate(
            [self.extreme((one, two), rough, late) for one, two, rough, late in choices]
        )

    def vary(self, random: np.random.Generator, arms: np.ndarray) -> np.ndarray:
        """Records like `arms` (count,), with about two values moved to an end or a little way."""
        low = flatten(self.low)
        high = flatten(self.high)
        values = flatten(np.ascontiguousarray(arms))
        nearby = (values + random.normal(0, _JITTER, values.shape) * (high - low)).clip(low, high)
        moved = np.where(random.random(values.shape) < 0.5, nearby, low + high - values)
        share = min(2 / max((low < high).sum(), 1), 0.5)
        chosen = random.random(values.shape) < share
        return unflatten(np.where(chosen, moved.clip(low, high), values))

    def describe(self, parameters: np.ndarray) -> str:
        """One record's varied values in their ranges' terms, such as `mass x0.7, delay 30 ms`."""
        parts = []
        for name in self.varied:
            axis = Axis(self._arm, name)
            if axis.is_factor and name in self._factors:
                factors = np.ravel(parameters[name] / axis.scale).tolist()
                words = " and ".join(dict.fromkeys(map(axis.text, factors)))
            else:
                words = quantity(
                    np.ravel(parameters[name]).tolist(), PARAMETERS[name].unit, " and "
                )
            parts.append(f"{name} {words}")
        return ", ".join(parts)

    def _at(self, levels: np.ndarray) -> np.ndarray:
        return unflatten(np.where(levels, flatten(self.high), flatten(self.low)))

"""A joint distribution over all of an arm's parameters."""

from collections.abc import Mapping

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import (
    GROUP_ENDS,
    PARAMETER_COUNT,
    PARAMETERS,
    dimensions,
    flatten,
    longest_delay,
    unflatten,
)
from sim2arm.errors import InputError, unknown_name
from sim2arm.randomization.distribution import Distribution


class Domain:
    """Draws parameters independently, for each joint too, and always from the nominal arm.

    `low` and `high` are records of shape () with each parameter's least and greatest value.
    `dimensions` is how many of the flattened parameters are drawn, and `varied` (dimensions,) marks
    those for which the two differ.
    """

    def __init__(
        self, arm: Arm, distributions: Mapping[str, Distribution], section: str = "randomization"
    ) -> None:
        self.arm = arm
        self.distributions = dict(distributions)
        for name, distribution in distributions.items():
            self._check(name, distribution, section)
        ends = self.quantile(np.repeat([[0.0], [1.0]], PARAMETER_COUNT, axis=1))
        self.low = arm.nominal.copy()
        self.high = arm.nominal.copy()
        for name in distributions:
            PARAMETERS[name].check(ends[name], f"{section}.{name}")
            self.low[name] = ends[name].min(axis=0)
            self.high[name] = ends[name].max(axis=0)
        self.dimensions = dimensions(self.low, self.high)
        self.varied = (flatten(self.low) < flatten(self.high))[0, : self.dimensions]
        self.max_delay = longest_delay(self.high)

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Draw `count` parameter records. Two domains given equal generators draw in step."""
        widths = np.diff(np.minimum([0, *GROUP_ENDS], self.dimensions))
        return self.quantile(np.hstack([random.random((count, width)) for width in widths]))

    def quantile(self, levels: np.ndarray) -> np.ndarray:
        """Map points of the unit cube, shape (count, dimensions), to parameter records."""
        parameters = self.arm.nominal_batch(len(levels))
        padded = np.zeros((len(levels), PARAMETER_COUNT))
        padded[:, : levels.shape[1]] = levels
        by_name = unflatten(padded)
        for name, distribution in self.distributions.items():
            parameters[name] = distribution.quantile(by_name[name], self.arm.nominal[name])
        return parameters

    def nominal_levels(self) -> np.ndarray:
        """The point of the unit cube (dimensions,) that comes nearest to the nominal arm."""
        levels = np.linspace(0.0, 1.0, 101)
        values = flatten(self.quantile(np.repeat(levels[:, None], PARAMETER_COUNT, axis=1)))
        return levels[abs(values - flatten(self.arm.nominal)).argmin(axis=0)][: self.dimensions]

    def standardize(self, parameters: np.ndarray) -> np.ndarray:
        """The varied parameters of records (count,), each scaled to [-1, 1]."""
        columns = np.flatnonzero(self.varied)
        low, high, values = (flatten(p)[:, columns] for p in (self.low, self.high, parameters))
        return (2.0 * values - low - high) / (high - low)

    def _check(self, name: str, distribution: Distribution, section: str) -> None:
        if name not in PARAMETERS:
            raise InputError(f"{section}: {unknown_name('parameter', name, PARAMETERS)}")
        if distribution.per_joint and not PARAMETERS[name].per_joint:
            raise InputError(f"{section}.{name} has one value for the whole arm: drop per_joint")
        is_factor = any(part.factor for part in (distribution, *(distribution.per_joint or ())))
        if is_factor and not self.arm.nominal[name].any():
            raise InputError(
                f"{section}.{name} is a factor of a nominal value of 0, which changes nothing: "
                f"give it in {PARAMETERS[name].unit}"
            )

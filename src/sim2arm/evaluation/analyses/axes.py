"""A parameter as one number for the whole arm, in the units that an engineer would say."""

from dataclasses import dataclass

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.randomization.domain import Domain

IN_THOUSANDTHS = ("s", "rad", "m")


@dataclass(frozen=True)
class Axis:
    """A factor of the URDF's value where there is one; else the same value on both joints."""

    arm: Arm
    name: str

    @property
    def is_factor(self) -> bool:
        """Whether a position on the axis multiplies the nominal value."""
        return bool(self.arm.nominal[self.name].all())

    @property
    def scale(self) -> np.ndarray:
        """The parameter's value at the position 1."""
        nominal = self.arm.nominal[self.name]
        return nominal if self.is_factor else np.ones_like(nominal)

    def place(self, episodes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Episode records (positions, ...): `episodes` at each position in turn."""
        placed = np.repeat(episodes[None], len(positions), axis=0)
        for row, position in zip(placed, positions, strict=True):
            row["parameters"][self.name] = position * self.scale
        return placed

    def span(self, *domains: Domain) -> tuple[float, float]:
        """The least and greatest position that the domains draw."""
        ends = [end[self.name] / self.scale for each in domains for end in (each.low, each.high)]
        return float(np.min(ends)), float(np.max(ends))

    def text(self, low: float, high: float | None = None) -> str:
        """A position or a span, such as `62 ms` or `x0.7 to 1.3`."""
        unit = "" if self.is_factor else PARAMETERS[self.name].unit
        words = quantity([low] if high is None else [low, high], unit, " to ")
        return f"\N{MULTIPLICATION SIGN}{words}" if self.is_factor else words

    def physical(self, position: float) -> str:
        """`text`, and what a factor comes to, such as `x2 (2 and 1.4 kg)`."""
        unit = PARAMETERS[self.name].unit
        if not (self.is_factor and unit):
            return self.text(position)
        values = np.ravel(position * self.scale).tolist()
        return f"{self.text(position)} ({quantity(values, unit, ' and ')})"


def quantity(values: list[float], unit: str, between: str = ", ") -> str:
    """Numbers with their unit; a repeat is said once, and small ones in ms, mrad or mm."""
    if unit in IN_THOUSANDTHS and max(map(abs, values)) < 1:
        values = [1000 * value for value in values]
        unit = f"m{unit}"
    numbers = dict.fromkeys(f"{float(f'{value:.3g}') + 0.0:g}" for value in values)
    return f"{between.join(numbers)} {unit}".strip()


def trained_domain(policy: Policy) -> Domain:
    """What the policy met in training, whichever experiment it is now judged in."""
    experiment = policy.experiment
    is_plain = experiment.train.method == "none"
    return experiment.nominal_domain if is_plain else experiment.training_domain

"""Ranges as an experiment's file gives them, and the test that lies just beyond them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.experiment import Experiment
from sim2arm.experiment.writing import rounded


def uniform(low: ArrayLike, high: ArrayLike, factor: bool = False) -> Any:
    """The distribution between two ends, each one number or one for each joint."""
    ends = rounded(np.transpose(np.broadcast_arrays(np.atleast_1d(low), np.atleast_1d(high))), 4)
    parts = [first if first == last else {"uniform": [first, last]} for first, last in ends]
    whole = parts[0] if parts[0] == parts[-1] else {"per_joint": parts}
    if not factor:
        return whole
    return (whole if isinstance(whole, dict) else {"fixed": whole}) | {"factor": True}


def shifted(experiment: Experiment) -> dict[str, Any]:
    """A `test` section: a heavier, stickier and later arm than any in training, on weak motors."""
    domain = experiment.training_domain
    low = domain.low
    high = domain.high
    mass = experiment.nominal_arm.nominal["mass"]

    def beyond(name: str, share: float) -> np.ndarray:
        return high[name] + share * (high[name] - low[name])

    test = {"mass": uniform(high["mass"] / mass, beyond("mass", 1 / 6) / mass, factor=True)}
    fixed = {
        "damping": beyond("damping", 0.1),
        "friction": high["friction"],
        "motor_gain": low["motor_gain"],
        "delay": beyond("delay", 1 / 6),
    }
    return test | {name: uniform(value, value) for name, value in fixed.items()}

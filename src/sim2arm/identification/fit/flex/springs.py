"""A compliant joint's spring as the prediction steps it: by the trapezoidal rule.

That is stable at any stiffness, so the optimizer may try any, and it ends in the rigid joint.
"""

from typing import NamedTuple

import numpy as np

from sim2arm.sim.transmissions import ROTOR_FRICTION


class Springs(NamedTuple):
    """The constants of one length of step, each (2,). All are 0 for a rigid joint."""

    compliance: np.ndarray  # rad/(N m)
    stiffness: np.ndarray  # N m/rad
    damping: np.ndarray  # N m s/rad
    admittance: np.ndarray  # the rotor's rad/s when it rings by one N m
    give: np.ndarray  # the share of the rotor that does not follow its link within the step
    mobility: np.ndarray  # rad/s that the free rotor gains in the step, for one N m
    friction: np.ndarray  # N m on the rotor, which the link's then lacks


def step_springs(parameters: np.ndarray, step: float) -> Springs:
    """The springs of a parameter record of shape (), for steps of `step` s."""
    compliance = parameters["compliance"]
    rotor = parameters["rotor_inertia"]
    compliant = compliance > 0
    divisor = np.where(compliant, rotor, 1.0)
    stiffness = compliant / np.where(compliant, compliance, 1.0)
    damping = 2 * parameters["compliance_damping"] * np.sqrt(stiffness * rotor)
    coupling = step * (stiffness * step / 4 + damping / 2)  # kg m^2
    give = compliant * rotor / (divisor + coupling)
    admittance = np.sqrt(compliance / divisor)
    mobility = compliant * step / divisor
    friction = compliant * ROTOR_FRICTION * parameters["friction"]
    return Springs(compliance, stiffness, damping, admittance, give, mobility, friction)

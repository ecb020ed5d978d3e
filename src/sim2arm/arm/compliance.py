"""Joint compliance: a spring and a damper between each rotor and its link."""

import math

import numpy as np

from sim2arm.arm.dynamics import least_inertia, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.errors import InputError

RIGID_ABOVE = math.tau * 1000.0
"""rad/s: a joint that resonates faster than this is simulated as rigid."""


def resonance(arm: Arm, parameters: np.ndarray) -> np.ndarray:
    """An upper bound (count, 2), in rad/s, on each rotor's ringing against the lightest link.

    It is infinite for a rigid joint.
    """
    parameters = parameters.reshape(-1)
    compliance = parameters["compliance"]
    rotor = parameters["rotor_inertia"]
    if ((compliance > 0) & (rotor == 0)).any():
        raise InputError("a joint with compliance needs a rotor_inertia above 0")
    links = parameters.copy()
    links["rotor_inertia"] = 0.0
    link = least_inertia(rigid_body(arm, links))[:, None]
    with np.errstate(divide="ignore"):
        return np.sqrt((1 / rotor + 1 / link) / compliance)


def fastest_flex(arm: Arm, low: np.ndarray, high: np.ndarray) -> float:
    """The fastest rate (1/s) that a physics step must follow, between two parameter records."""
    compliant = high["compliance"].reshape(2) > 0
    if not compliant.any():
        return 0.0
    stiffest = low.copy()
    stiffest["compliance"] = np.maximum(low["compliance"], 1e-12) * compliant
    fastest = np.minimum(resonance(arm, stiffest)[0], RIGID_ABOVE)
    return float((compliant * flex_rate(fastest, high["compliance_damping"])).max())


def flex_rate(resonance: np.ndarray, damping_ratio: np.ndarray) -> np.ndarray:
    """The rate in 1/s that bounds an explicit step: the ringing, and the damper's decay."""
    return resonance * (1 + 2 * damping_ratio)

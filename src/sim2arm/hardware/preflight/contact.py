"""Whether a joint that should hang freely rests on something instead.

Gravity swings a free link back past where it hung, and so do the pulses against friction. A link
on a table only ever rises from where it started, and lands there again.
"""

import numpy as np

from sim2arm.hardware.preflight.pulse_fit import CONTACT_ANGLE
from sim2arm.hardware.safety.limits import Fault, SafetyLimits
from sim2arm.hardware.state_filter import StateFilter

MAX_BACKLASH = 0.06  # rad of travel that backlash and twist can account for, with the link held
# In rad. Under half of the least rotor turn, so a link of half the weight still stays on its table.
_TILT_ANGLE = 0.3
_LEAST_BACKSWING = 0.12  # of the travel one way: a free link swings further than this the other way
_NOISE_PEAK = 3.0  # standard deviations of the angle's noise, taken off each extreme


def moves_one_way(state_filter: StateFilter, turn: np.ndarray) -> np.ndarray:
    """Which joints (2,) kept to one side of their start, over their `turn` (n, 2) in rad."""
    excursions = (
        np.array([turn.max(axis=0), -turn.min(axis=0)]) - _NOISE_PEAK * state_filter.noise.position
    )
    out = excursions.max(axis=0)
    back = excursions.min(axis=0) + state_filter.resolution  # a coarse encoder hides up to a step
    return (out > 2 * CONTACT_ANGLE) & (back < _LEAST_BACKSWING * out)


def has_landed(turn: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """Which joints (2,) are back at their start in the last rows of `turn`, the `settled` ones.

    A link that friction held off plumb also moves one way, but stays there.
    """
    return abs(np.median(settled, axis=0)) < _LEAST_BACKSWING * abs(turn).max(axis=0)


def tilting_torque(limits: SafetyLimits) -> float:
    """The torque in N m on the first joint that tilts a hanging arm, and does not lift one that
    lies a rotor's turn further out. The forearm hangs plumb in both."""
    turn = _TILT_ANGLE * np.array([1.0, -limits.body.elbow_sign])
    return float(abs(limits.gravity_torque_if_hanging(turn)[0]) + limits.arm.nominal["friction"][0])


def resting(name: str, angle: float, symptom: str) -> Fault:
    """The motion cannot tell a table just off plumb from a wrong zero, so both are named."""
    return Fault(
        f"preflight: {name} {symptom} at {angle:.2f} rad, where it should hang freely. It rests on "
        "something, unless friction or backlash holds its link. Let it hang clear. If it is not at "
        "that angle, its zero is wrong"
    )

"""The bound on the loops that preflight closes before it has verified the wiring.

Their gains suit the URDF. On the other motor, or on a much lighter or later arm, they are unstable.
"""

import numpy as np

from sim2arm.hardware.safety.limits import Fault
from sim2arm.hardware.state_filter import StateFilter

LIFT_SPEED = 1.5  # rad/s. A sound arm is lifted at up to 1
PULSE_SPEED = 3.0  # rad/s. A sound arm is pulsed to 2, or to 2.5 if it is sticky
# With a flipped sign, one joint's pulse knocks the other this fast (rad/s), for this long (s).
# That is no fault of the loop, and the pulses must go on to name the sign.
COUPLED_SPEED = 5.5
COUPLED_TIME = 0.15


class Runaway(Fault):
    """The loop has moved the arm too fast, so it must not be used to stop or land it."""


def check_runaway(
    state_filter: StateFilter, limit: float, watched: np.ndarray | bool = True
) -> None:
    """Raise a Runaway if one of the `watched` joints (2,) turns at over `limit` rad/s."""
    # From the angles: the velocity's scale is not verified either, and a flexible joint rings.
    speed = abs(state_filter.feedback.smooth_velocity) * watched
    if speed.max() > limit:
        joint = state_filter.limits.names[speed.argmax()]
        raise Runaway(
            f"preflight: {joint} ran away at over {limit:g} rad/s, "
            "so the arm was let go. The joints may be swapped, a sign flipped, or the torque's "
            "scale far too large. If not, a joint flexes, the arm is much lighter than its URDF, "
            "or its delay is over the randomization range"
        )

"""The fields of the constants and of the state. Units are SI.

Torques are in units of motor 1's command, so an inertia is the true one over that motor's gain.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.dynamics import Real

# The Kalman filter's variables: the motion as the sensors show it, and then the parameters.
POSITION = 0  # where each pair starts
VELOCITY = 2
INERTIA1, INERTIA2, ROTOR2, MOMENT1, MOMENT2 = range(4, 9)  # as in RigidBody, along each link
GAIN_RATIO = 9  # motor 2's gain over motor 1's
DAMPING = 10  # a pair
FRICTION = 12  # a pair
LOAD = 14  # a pair: whatever steady torque is left over
DELAY = 16  # from a command to the reading that shows it
MOTION_SIZE = 4
SIZE = 17
MAX_COMMANDS = 64  # that can be on their way
MAX_OBSERVATION = 48
ABSURD = 1e4  # rad or rad/s: a motion is cut to this, so that nothing overflows

MODEL_DTYPE = np.dtype(
    [
        ("period", float),
        ("commands", np.int64),  # how many are remembered
        ("prior", float, (SIZE,)),
        ("prior_covariance", float, (SIZE, SIZE)),
        ("lowest", float, (SIZE,)),
        ("highest", float, (SIZE,)),
        ("payload", float, (SIZE,)),  # what the heaviest one adds to each parameter
        ("payload_drift", float),  # of its square, in each period, even with no sign of a change
        ("greatest_coupling", float),  # (length1 moment2)^2 / (inertia1 inertia2), below 1
        ("position_variance", float, (2,)),  # of a reading
        ("velocity_variance", float, (2,)),
        ("torque_variance", float, (2,)),  # of what no parameter explains
        ("load_variance", float, (2,)),  # of the load's drift in one period
        ("wind_up", float, (2,)),  # rad by which 1 N m twists a flexible joint
        ("ringing", float, (2,)),  # rad/s at which a step of 1 N m makes its rotor ring
        ("flex_time", float),  # s: a loop that is quicker than this excites the links' swing
        ("creep_speed", float),  # below it, dry friction fades out
        # Not estimated.
        ("load_friction", float, (2,)),
        ("stiffness", float, (2,)),
        ("length", float, (2,)),
        ("side_moment", float, (2,)),  # first moments of mass, to the left of each link
        ("elbow_zero", float),
        ("elbow_sin", float),
        ("elbow_cos", float),
        ("elbow_sign", float),
        ("gravity", float, (2,)),  # in the arm's plane
        # The scales of the observation and the action.
        ("torque_scale", float, (2,)),
        ("speed_scale", float, (2,)),
        ("fine_error", float),  # rad: about the task's tolerance
        ("guided", float),  # 1 if the observation holds adaptive computed torque's action, else 0
        ("relieved", float),  # 1 if that takes over from a network that rings, else 0
    ]
)

LIMITS_DTYPE = np.dtype(
    [
        ("lower", float, (2,)),  # of the joints, each with its margin taken off
        ("upper", float, (2,)),
        ("speed", float, (2,)),
        ("torque", float, (2,)),
        ("braking_torque", float, (2,)),  # what is left beside the heaviest load
        ("centrifugal_torque", float),  # that the shoulder's speed may load motor 2 with
        ("nominal", float, (SIZE,)),  # the URDF's arm, which the guard reckons with
        ("length1", float),
        ("least_doubt", float),  # the inertia's relative error that is always reckoned with
        # The root frame's axes along which the tip can reach a wall of the workspace.
        ("wall_axes", np.int64),  # how many there are
        ("lower_wall", float, (3,)),
        ("upper_wall", float, (3,)),
        ("origin", float, (3,)),  # of the arm's plane
        ("axes", float, (3, 2)),  # the share of that plane's x and y in each
    ]
)


class AdaptiveGains(NamedTuple):
    """Of adaptive computed torque. They have no units, so the defaults suit every arm.

    The defaults guide every learned policy, and so are part of the `adaptive` layout.
    """

    braking: Real = 0.78  # of the deceleration that the motors allow
    cruising: Real = 0.9  # of the speed that the limit filter allows
    loop_gain: Real = 1.2  # the speed loop's gain, times its response time
    delay_weight: Real = 0.65  # of the delay in that time; the rest is predicted away
    approach: Real = 2.2  # the position loop's gain over the speed loop's
    calm: Real = 0.15  # of the gain that is left on the goal
    calm_radius: Real = 1.0  # fine errors within which the gain falls
    friction: Real = 0.5  # of the dry friction that is compensated


STATE_DTYPE = np.dtype(
    [
        ("gains", [(name, float) for name in AdaptiveGains._fields]),
        ("reading", float, (MOTION_SIZE,)),
        ("target", float, (2,)),  # joint angles
        ("slack", float, (3,)),  # by which each joint's margins, and the walls', give way
        ("torque", float, (2,)),  # the command in the making
        # What lasts from one period to the next.
        ("age", float),  # in periods; 0 begins anew
        ("mean", float, (SIZE,)),
        ("covariance", float, (SIZE, SIZE)),
        ("commands", float, (2, MAX_COMMANDS)),  # the newest first
        ("extra_noise", float, (MOTION_SIZE,)),  # the readings' variance beyond the model's
        ("swing", float, (2,)),  # from -1 to 1, as each command last fell or rose
        ("reversals", float, (2,)),  # of each command, lately
        ("handover", float),  # adaptive computed torque's share of a network's action
        ("last_error", float, (MOTION_SIZE,)),  # of each reading, in deviations
        ("mean_error", float, (MOTION_SIZE,)),
        # The arm at the moment when the next command takes effect.
        ("position", float, (2,)),
        ("velocity", float, (2,)),
        ("mass", float, (2, 2)),  # each motor's command for each joint's acceleration
        ("holding", float, (2,)),  # the command that holds it still there
        ("bias", float, (2,)),  # the command that keeps its speed, dry friction aside
        ("doubt", float),  # the inertia's relative standard deviation
        # Working space.
        ("slopes", float, (2, SIZE)),  # of each joint's acceleration, by each parameter
        ("guide", float, (2,)),  # adaptive computed torque's action
        ("longest_delay", float),  # s: that is likely
        ("brake_time", float, (2,)),  # s: the time constant of the guard's brake on each joint
        ("approach_time", float, (2,)),  # s: the same, of the last approach to a limit
        ("allowed", float, (2, 2)),  # each motor's least and greatest command
        ("bounds", float, (16, 4)),  # that the limits set
        ("factors", float, (MOTION_SIZE, SIZE)),
        ("observation", float, (MAX_OBSERVATION,)),
    ]
)

Record = Any
"""One of the above: a numpy record, or what `plain` makes of one."""


def plain(record: np.ndarray) -> Record:
    """A record of shape () with floats and lists for fields, which Python reads far quicker."""
    fields = {name: record[name].tolist() for name in record.dtype.names or ()}
    if "gains" in fields:
        fields["gains"] = AdaptiveGains(*fields["gains"])
    return SimpleNamespace(**fields)

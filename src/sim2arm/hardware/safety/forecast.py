"""Where the arm would come to rest if the brake were called now, and how much room that leaves.

The functions that take floats run every tick on the robot, and compiled in an evaluation.
"""

import math
from typing import NamedTuple

import numpy as np

from sim2arm.arm.dynamics import RigidBody, coriolis_torque, gravity_torque, mass_matrix
from sim2arm.arm.kinematics import planar_tip
from sim2arm.control.workspace import Walls
from sim2arm.hardware.safety.brake import saturate_brake_torque
from sim2arm.hardware.safety.limits import Response, SafetyLimits

_MAX_STEPS = 100  # of the integration, which bounds the time that a forecast takes
MAX_POSES = _MAX_STEPS + 2  # the start, a pose a step, and the rest pose
_DIVERGED_SPEED = 1e3  # rad/s at which the integration has diverged
_HARMLESS_TRAVEL = 0.015  # rad of braking distance: a joint that needs less may touch its limit
_LIMIT_MARGIN = 0.02  # rad kept clear before a joint limit
_FORECAST_ERROR = 0.1  # of the braking distance, by which the forecast may fall short


class Braking(NamedTuple):
    """How one arm's brake acts, in SI units."""

    torque_limit1: float
    torque_limit2: float
    onset: float  # from a reading to the brake's torque
    time_constant: float  # of the speed, once the brake no longer saturates
    gain: float  # 1/s, on the nominal arm's momentum
    inertia_ratio1: float  # the joint's effective inertia over the URDF's
    inertia_ratio2: float


def braking(limits: SafetyLimits, response: Response) -> Braking:
    """The brake's figures for an arm with this `response`."""
    limit1, limit2 = limits.torque_limit.tolist()
    reaction = limits.reaction_time(response)
    # Because it lags, the brake's last, unsaturated part takes less room than its rate suggests.
    time_constant = 1 / limits.brake_rate(response) - reaction
    return Braking(
        torque_limit1=limit1,
        torque_limit2=limit2,
        onset=reaction + limits.tick,
        time_constant=time_constant,
        gain=response.least_inertia_ratio / time_constant,
        inertia_ratio1=response.inertia_ratio1,
        inertia_ratio2=response.inertia_ratio2,
    )


def acting_share(limits: SafetyLimits, response: Response) -> float:
    """Each tick's weight in the mean of the latest commands, which are still in flight."""
    return min(2 * limits.tick / limits.reaction_time(response), 1.0)


def braking_trajectory(
    body: RigidBody,
    brake: Braking,
    state: tuple[float, float, float, float],
    torque: tuple[float, float],
    age: float,
    poses: np.ndarray,
) -> np.ndarray:
    """The poses (n, 2) that the braked arm passes from a state `age` s old; the last is its rest.

    `state` is both angles, then both velocities. `torque` in N m acts until the brake does.
    The result is the first rows of `poses` (MAX_POSES, 2).
    """
    q1, q2, v1, v2 = state
    torque1, torque2 = torque
    limit = brake.torque_limit1, brake.torque_limit2
    gain = brake.gain
    step = brake.onset + age
    # Preflight measures the mass matrix's diagonal. The rest is scaled by the geometric mean.
    root1 = math.sqrt(brake.inertia_ratio1)
    root2 = math.sqrt(brake.inertia_ratio2)
    poses[0, 0] = q1
    poses[0, 1] = q2
    count = 1
    while count <= _MAX_STEPS:
        sin2 = math.sin(q2)
        cos2 = math.cos(q2)
        m11, m12, m22 = mass_matrix(body, sin2, cos2)
        load1, load2 = gravity_torque(body, math.sin(q1), math.cos(q1), sin2, cos2)
        if count > 1:
            wanted = load1 - gain * (m11 * v1 + m12 * v2), load2 - gain * (m12 * v1 + m22 * v2)
            torque1, torque2 = saturate_brake_torque(wanted, (m11, m12, m22), limit)
            if torque1 == wanted[0] and torque2 == wanted[1]:
                break
            step = brake.time_constant * (0.5 if count <= 16 else 1.0)
        coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, v1, v2)
        net1 = (torque1 - load1) / root1 - root2 * coriolis1
        net2 = (torque2 - load2) / root2 - root1 * coriolis2
        determinant = m11 * m22 - m12 * m12
        acceleration1 = (m22 * net1 - m12 * net2) / (determinant * root1)
        acceleration2 = (m11 * net2 - m12 * net1) / (determinant * root2)
        q1 += (v1 + acceleration1 * step / 2) * step
        q2 += (v2 + acceleration2 * step / 2) * step
        v1 += acceleration1 * step
        v2 += acceleration2 * step
        poses[count, 0] = q1
        poses[count, 1] = q2
        count += 1
        if abs(v1) + abs(v2) > _DIVERGED_SPEED:
            break
    poses[count, 0] = q1 + v1 * brake.inertia_ratio1 / gain
    poses[count, 1] = q2 + v2 * brake.inertia_ratio2 / gain
    return poses[: count + 1]


def room_to_stop(trajectory: np.ndarray, joint: int, limit: float, side: float) -> float:
    """The rad to spare before the lower (`side` -1) or upper (+1) `limit`. Below 0 is a fault."""
    farthest = side * trajectory[0, joint]
    for pose in range(1, len(trajectory)):
        farthest = max(farthest, side * trajectory[pose, joint])
    travel = farthest - side * trajectory[0, joint]
    if travel <= _HARMLESS_TRAVEL:
        return math.inf
    return side * limit - farthest - _LIMIT_MARGIN - _FORECAST_ERROR * travel


def room_to_wall(trajectory: np.ndarray, walls: Walls) -> tuple[float, int]:
    """The m to spare before the nearest wall, and its row in `walls`. Below 0 is a fault."""
    room = math.inf
    nearest = 0
    for pose in range(len(trajectory)):
        q1 = trajectory[pose, 0] + _FORECAST_ERROR * (trajectory[pose, 0] - trajectory[0, 0])
        q2 = trajectory[pose, 1] + _FORECAST_ERROR * (trajectory[pose, 1] - trajectory[0, 1])
        x, y = planar_tip(
            walls.length1, walls.length2, q1, walls.elbow_sign * q2 + walls.elbow_zero
        )
        for wall in range(len(walls.lines)):
            distance = walls.lines[wall, 0] * x + walls.lines[wall, 1] * y + walls.lines[wall, 2]
            if distance < room:
                room = distance
                nearest = wall
    return room, nearest

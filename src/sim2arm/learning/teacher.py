"""A controller that knows each simulated arm's true state and parameters, for the warm start.

It moves on a straight line in joint space, at the speed from which the arm can still brake.
"""

import numpy as np

from sim2arm.arm.dynamics import (
    coriolis_torque,
    friction_torque,
    gravity_torque,
    holding_torque,
    mass_matrix,
    rigid_body,
)
from sim2arm.control.observation import TARGET
from sim2arm.envs.reach import ReachBatch

_BRAKING = 0.6  # of the deceleration that the motors allow
_CRUISING = 0.6  # of the speed limit
# Each joint drags the other along, by more than the actor can foresee. So the lower speed limit
# bounds both joints' speed, and the error that their speed loops answer.
_TOP_SPEED, _SURGE = 0.7, 0.15
# The speed loop's gain, times its delay. The actor has noisier readings and must stay stable too.
_LOOP_GAIN = 0.8
_APPROACH = 0.5  # the position loop's gain over the speed loop's
_CREEP = 5.0  # tolerances a second: below this speed, friction is only partly compensated


def teacher_actions(batch: ReachBatch) -> np.ndarray:
    """Actions (count, 2) for the batch's present state. Arrays inside are (joint, arm)."""
    task, simulator = batch.task, batch.simulator
    values, scale = simulator.parameters, task.torque_scale[:, None]
    body = rigid_body(task.arm, values)
    position, velocity = simulator.state[:, :2].T, simulator.state[:, 2:].T
    (sin1, sin2), (cos1, cos2) = np.sin(position), np.cos(position)
    m11, m12, m22 = mass_matrix(body, sin2, cos2)
    mass = np.array([[m11, m12], [m12, m22]])
    gain = np.maximum(values["motor_gain"].T, 1e-3)
    late = values["delay"] + values["motor_lag"].max(axis=1)
    speed_gain = _LOOP_GAIN / (1.5 * task.period + (batch.domain.max_delay + late) / 2)

    error = batch.memory[:, TARGET : TARGET + 2].T - position - velocity * late
    distance = np.hypot(*error) + 1e-9
    direction = (error + 1e-12) / distance
    braking = _BRAKING / (abs((mass * direction).sum(axis=1)) / (gain * scale)).max(axis=0)
    # sqrt(2 braking distance) far away, and proportional to the distance close by.
    knee = braking / (_APPROACH * speed_gain)
    root = np.sqrt(2 * braking * distance + knee**2)
    cruise = _CRUISING / ((abs(direction) / task.arm.speed_limit[:, None]).max(axis=0) + 1e-9)
    slowest = task.arm.speed_limit.min()
    cruise = np.minimum(cruise, _TOP_SPEED * slowest)
    wanted = np.minimum(root - knee, cruise) * direction
    slowing = (root - knee < cruise) * braking / root * (velocity * direction).sum(axis=0)
    acceleration = speed_gain * (wanted - velocity) - slowing * direction
    acceleration /= np.maximum(1, abs(acceleration).max(axis=0) / (_SURGE * speed_gain * slowest))

    torque = (mass * acceleration).sum(axis=1) + coriolis_torque(body, sin2, cos2, *velocity)
    torque += gravity_torque(body, sin1, cos1, sin2, cos2)
    torque += values["damping"].T * velocity + values["stiffness"].T * position
    friction = friction_torque(values["friction"].T, values["load_friction"].T, torque)
    torque += friction * np.tanh(wanted / (_CREEP * task.tolerance / task.arm.reach))
    action = (torque / gain - holding_torque(task.body, position.T).T) / scale
    return (action / np.maximum(1, abs(action).max(axis=0))).T

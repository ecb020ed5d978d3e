"""What a policy observes, what it remembers, and how its action becomes torque.

The functions are elementwise and free of branches on data, so the same lines run on floats in the
policy node, on arrays in evaluation, and inside numba in training. `memory` and `out` are
sequences of such values. An action is in [-1, 1] for each joint.

fields.py names what is in `out`. The `adaptive` and `unguided` layouts are in adaptation/layout.py.
A policy file names its layout, so changing what a layout computes needs a new name.
"""

from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.dynamics import Real, RigidBody, coriolis_torque, gravity_torque, mass_matrix
from sim2arm.arm.kinematics import planar_tip
from sim2arm.control import fields
from sim2arm.control.fields import NEAR_SCALE, SLOW_SCALE
from sim2arm.tasks.setup import Setup

# Where each pair starts in `memory`.
TARGET, GOAL, _VELOCITY, _GRAVITY, _ROUGH_LOAD, _LOAD, ACTION, _OLDER, _OLDEST = range(0, 18, 2)
_HISTORY = 18
_HISTORY_WIDTH = fields.HISTORY_STEP.size
STATE_SIZES = {layout: fields.size_of(state) for layout, state in fields.STATES.items()}
_TRACKING_SIZE = STATE_SIZES["tracking"]
_AT = fields.starts(fields.TRACKING_STATE)
_LAB = fields.starts(fields.LAB_STATE)
MAX_VALUE = 1e6  # the bound of Gymnasium's observation space
_LOAD_SMOOTHING = 0.2  # of each of two filters in a row
_MAX_LOAD = 0.9
_LEAD = 3.0  # periods until a command has its effect
_BRAKING = 0.6  # the braking distance over speed^2 / acceleration: a half, and a reserve


class HoldSlots(NamedTuple):
    """Where a layout has the values by which an actor's hold is judged."""

    holding: int  # the pair of actions that hold the goal, before a tanh
    arrived: int
    last_action: int  # a pair


def _hold_slots(layout: str, holding: str) -> HoldSlots:
    at = fields.starts(fields.STATES[layout])
    return HoldSlots(getattr(at, holding), at.arrived, at.last_action)


HOLD_SLOTS = {
    "adaptive": _hold_slots("adaptive", "guide"),
    "unguided": _hold_slots("unguided", "guide"),
    "tracking": _hold_slots("tracking", "steady_load"),
}


class Normaliser(NamedTuple):
    """The scales between SI units and a network's inputs and outputs."""

    period: float  # s
    torque1: float  # N m for an action of 1
    torque2: float
    torque_limit1: float
    torque_limit2: float
    speed1: float  # rad/s for an input of 1
    speed2: float
    middle1: float  # rad: the middle of the joint's range
    middle2: float
    inverse_range1: float  # 1 at a stop; 0 for a joint that turns freely
    inverse_range2: float
    fine_error: float  # rad: about the task's tolerance
    length2: float  # m
    elbow_zero: float  # rad


def normaliser(task: Setup) -> Normaliser:
    """Choose scales that make every arm look alike to a network."""
    arm = task.arm
    right_angle = arm.elbow_sign * (np.pi / 2 - arm.elbow_zero)
    m11, _, m22 = mass_matrix(task.body, np.sin(right_angle), np.cos(right_angle))
    speed = np.minimum(np.sqrt(task.torque_scale / (m11, m22)), arm.speed_limit / 2)
    limited = np.isfinite(arm.upper - arm.lower)
    middle = (np.where(limited, arm.lower, 0) + np.where(limited, arm.upper, 0)) / 2
    scales = (
        task.period,
        *task.torque_scale,
        *arm.torque_limit,
        *speed,
        *middle,
        *(2 / (arm.upper - arm.lower)),
        2 * task.tolerance / arm.reach,
        arm.nominal["length"][1],
        arm.elbow_zero,
    )
    return Normaliser(*map(float, scales))


def history_size(task: Setup) -> int:
    """How many inputs follow the state in an observation, for the context encoder."""
    return fields.size_of(fields.context_fields(task.settings))


def observation_size(task: Setup) -> int:
    """The length of `out`."""
    return STATE_SIZES[task.settings.observation] + history_size(task)


def bypass(task: Setup) -> np.ndarray:
    """Weights (state, 2) from the state straight to a network's output, before its tanh.

    They pass the holding action on, so that an output of 0 keeps the arm on its goal. That gives
    every policy integral action, also under loads that it never met in training.
    """
    weights = np.zeros((STATE_SIZES[task.settings.observation], 2), np.float32)
    if task.settings.observation in HOLD_SLOTS:
        hold = HOLD_SLOTS[task.settings.observation].holding
        weights[hold : hold + 2] = np.eye(2)
    return weights


def memory_size(task: Setup) -> int:
    """The length of `memory`."""
    return _HISTORY + history_size(task)


def begin(memory: Any, velocity1: Real, velocity2: Real) -> None:
    """Forget the past, but not the goal, before an episode's first observation."""
    for slot in range(_VELOCITY, len(memory)):
        memory[slot] = 0.0
    memory[_VELOCITY] = velocity1
    memory[_VELOCITY + 1] = velocity2


def saturate(value: Real) -> Real:
    """Linear near 0, and +-1 far from it."""
    return value / (1.0 + value * value) ** 0.5


def smooth(memory: Any, slot: int, first: Real, second: Real) -> None:
    """Move the pair at `slot` part of the way to new values."""
    memory[slot] = memory[slot] + _LOAD_SMOOTHING * (first - memory[slot])
    memory[slot + 1] = memory[slot + 1] + _LOAD_SMOOTHING * (second - memory[slot + 1])


def observe_tracking(
    body: RigidBody,
    scale: Normaliser,
    memory: Any,
    q1: Real,
    q2: Real,
    v1: Real,
    v2: Real,
    out: Any,
) -> None:
    """Take in one reading of positions q (rad) and velocities v (rad/s), and fill `out`."""
    sin1 = np.sin(q1)
    cos1 = np.cos(q1)
    sin2 = np.sin(q2)
    cos2 = np.cos(q2)
    m11, m12, m22 = mass_matrix(body, sin2, cos2)
    memory[_GRAVITY], memory[_GRAVITY + 1] = gravity_torque(body, sin1, cos1, sin2, cos2)

    # The action that would have moved the nominal arm as the real one just moved. Its difference
    # from the action taken shows mass, friction and delay; smoothed, it shows a steady load.
    acceleration1 = (v1 - memory[_VELOCITY]) / scale.period
    acceleration2 = (v2 - memory[_VELOCITY + 1]) / scale.period
    coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, v1, v2)
    implied_action1 = (m11 * acceleration1 + m12 * acceleration2 + coriolis1) / scale.torque1
    implied_action2 = (m12 * acceleration1 + m22 * acceleration2 + coriolis2) / scale.torque2
    action1 = memory[ACTION]
    action2 = memory[ACTION + 1]
    memory[_VELOCITY] = v1
    memory[_VELOCITY + 1] = v2
    smooth(memory, _ROUGH_LOAD, action1 - implied_action1, action2 - implied_action2)
    smooth(memory, _LOAD, memory[_ROUGH_LOAD], memory[_ROUGH_LOAD + 1])
    for slot in range(len(memory) - 1, _HISTORY + _HISTORY_WIDTH - 1, -1):
        memory[slot] = memory[slot - _HISTORY_WIDTH]
    memory[_HISTORY] = action1
    memory[_HISTORY + 1] = action2
    memory[_HISTORY + 2] = implied_action1
    memory[_HISTORY + 3] = implied_action2

    # The error at three scales, from the whole move down to the last millimetres.
    error1 = memory[TARGET] - q1
    error2 = memory[TARGET + 1] - q2
    fine = scale.fine_error
    near = NEAR_SCALE * scale.fine_error
    out[_AT.error] = error1 / 2.0
    out[_AT.error + 1] = error2 / 2.0
    out[_AT.near_error] = saturate(error1 / near)
    out[_AT.near_error + 1] = saturate(error2 / near)
    out[_AT.fine_error] = saturate(error1 / fine)
    out[_AT.fine_error + 1] = saturate(error2 / fine)
    speed1 = v1 / scale.speed1
    speed2 = v2 / scale.speed2
    out[_AT.velocity] = speed1
    out[_AT.velocity + 1] = speed2
    out[_AT.fine_velocity] = saturate(speed1 / SLOW_SCALE)
    out[_AT.fine_velocity + 1] = saturate(speed2 / SLOW_SCALE)
    out[_AT.position] = (q1 - scale.middle1) * scale.inverse_range1
    out[_AT.position + 1] = (q2 - scale.middle2) * scale.inverse_range2
    out[_AT.elbow] = sin2
    out[_AT.elbow + 1] = cos2
    out[_AT.holding_torque] = memory[_GRAVITY] / scale.torque1
    out[_AT.holding_torque + 1] = memory[_GRAVITY + 1] / scale.torque2
    out[_AT.velocity_torque] = coriolis1 / scale.torque1
    out[_AT.velocity_torque + 1] = coriolis2 / scale.torque2
    out[_AT.steady_load] = np.arctanh(clip(memory[_LOAD], _MAX_LOAD))
    out[_AT.steady_load + 1] = np.arctanh(clip(memory[_LOAD + 1], _MAX_LOAD))

    # The error and the speed as each motor feels them, through its row of the mass matrix, and
    # what would be left of that error after braking now: its sign is the time-optimal torque's.
    motor_error1 = error1 + m12 / m11 * error2
    motor_error2 = error2 + m12 / m22 * error1
    motor_velocity1 = v1 + m12 / m11 * v2
    motor_velocity2 = v2 + m12 / m22 * v1
    lead = _LEAD * scale.period
    stopping_time1 = lead + _BRAKING * abs(motor_velocity1) * m11 / scale.torque1
    stopping_time2 = lead + _BRAKING * abs(motor_velocity2) * m22 / scale.torque2
    error_after_braking1 = motor_error1 - motor_velocity1 * stopping_time1
    error_after_braking2 = motor_error2 - motor_velocity2 * stopping_time2
    out[_AT.motor_error] = saturate(2.0 * motor_error1)
    out[_AT.motor_error + 1] = saturate(2.0 * motor_error2)
    out[_AT.motor_velocity] = motor_velocity1 / scale.speed1
    out[_AT.motor_velocity + 1] = motor_velocity2 / scale.speed2
    out[_AT.near_error_after_braking] = saturate(error_after_braking1 / (1.5 * near))
    out[_AT.near_error_after_braking + 1] = saturate(error_after_braking2 / (1.5 * near))
    out[_AT.fine_error_after_braking] = saturate(error_after_braking1 / (1.5 * fine))
    out[_AT.fine_error_after_braking + 1] = saturate(error_after_braking2 / (1.5 * fine))

    # The last three actions, some of which may not have reached the motors yet.
    for joint in range(2):
        last = memory[ACTION + joint]
        older = memory[_OLDER + joint]
        out[_AT.last_action + joint] = last
        out[_AT.second_last_action + joint] = older
        out[_AT.third_last_action + joint] = memory[_OLDEST + joint]
        memory[_OLDEST + joint] = older
        memory[_OLDER + joint] = last
    away = (error1 * error1 + error2 * error2) / (0.25 * fine * fine)
    out[_AT.arrived] = 1.0 / (1.0 + away + 100.0 * (speed1 * speed1 + speed2 * speed2))
    for slot in range(_HISTORY, len(memory)):
        out[_TRACKING_SIZE + slot - _HISTORY] = memory[slot]


def observe_lab(
    body: RigidBody,
    scale: Normaliser,
    memory: Any,
    q1: Real,
    q2: Real,
    v1: Real,
    v2: Real,
    out: Any,
) -> None:
    """The lab's observation: positions, velocities and the tip's error, unscaled."""
    x, y = planar_tip(body.length1, scale.length2, q1, body.elbow_sign * q2 + scale.elbow_zero)
    out[_LAB.joint_position] = q1
    out[_LAB.joint_position + 1] = q2
    out[_LAB.joint_velocity] = v1
    out[_LAB.joint_velocity + 1] = v2
    out[_LAB.tip_error] = x - memory[GOAL]
    out[_LAB.tip_error + 1] = y - memory[GOAL + 1]


OBSERVERS = {"tracking": observe_tracking, "lab": observe_lab}


def act(scale: Normaliser, memory: Any, action1: Real, action2: Real) -> tuple[Real, Real]:
    """The torques (N m) for an action, on top of those that hold the nominal arm up."""
    gravity1 = memory[_GRAVITY]
    gravity2 = memory[_GRAVITY + 1]
    torque1 = clip(gravity1 + scale.torque1 * action1, scale.torque_limit1)
    torque2 = clip(gravity2 + scale.torque2 * action2, scale.torque_limit2)
    note_sent(scale, memory, torque1, torque2)
    return torque1, torque2


def note_sent(scale: Normaliser, memory: Any, torque1: Real, torque2: Real) -> None:
    """Remember these torques (N m) as the last action."""
    memory[ACTION] = (torque1 - memory[_GRAVITY]) / scale.torque1
    memory[ACTION + 1] = (torque2 - memory[_GRAVITY + 1]) / scale.torque2


def nominal_holding(memory: Any) -> tuple[Real, Real]:
    """The torques (N m) that an action of 0 gives."""
    return memory[_GRAVITY], memory[_GRAVITY + 1]


def clip(value: Real, limit: Real) -> Real:
    """`value` within +-`limit`. NaN stays NaN, for the caller to refuse."""
    return np.minimum(np.maximum(value, -limit), limit)

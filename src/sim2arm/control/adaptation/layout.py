"""The `adaptive` observation: the arm after the delay, as the estimate sees it.

`unguided` is the same, with 0 in place of adaptive computed torque's action.
An action is in [-1, 1] for each joint, and adds to the torque that holds the estimated arm still.
"""

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation.estimation.delay_line import ringing
from sim2arm.control.adaptation.records import (
    DELAY,
    FRICTION,
    GAIN_RATIO,
    INERTIA1,
    INERTIA2,
    MOMENT2,
    Record,
)
from sim2arm.control.adaptation.scalars import arctanh, between, sin_cos, soft_sign
from sim2arm.control.adaptation.steering import steer
from sim2arm.control.fields import ADAPTIVE_STATE, NEAR_SCALE, SLOW_SCALE, size_of, starts

_AT = starts(ADAPTIVE_STATE)
STATE_SIZE = size_of(ADAPTIVE_STATE)
ESTIMATED = (INERTIA1, INERTIA2, MOMENT2, GAIN_RATIO, FRICTION, FRICTION + 1, DELAY)
"""The variables behind `fields.ESTIMATE`, which follows the state."""

_MOST_GUIDE = 0.9
_RESTLESS = 3.0  # recent reversals: kept up, they would trip the guard
_TAKEOVER_TIME = 0.1  # s
_HANDBACK_TIME = 1.0  # s
_BRAKING = 0.55  # the braking distance over speed^2 / acceleration: a half, and a reserve


def observe(model: Record, limits: Record, state: Record) -> None:
    """Fill `state.observation`."""
    out = state.observation
    steer(model, limits, state)
    away = 0.0
    for joint in range(2):
        away += _observe_joint(model, limits, state, joint)
    out[_AT.elbow], out[_AT.elbow + 1] = sin_cos(state.position[1])
    out[_AT.delay] = soft_sign(0.3 * state.mean[DELAY] / model.period)
    out[_AT.inertia_uncertainty] = soft_sign(5.0 * state.doubt)
    out[_AT.arrived] = 1.0 / (1.0 + away)
    for slot in range(len(ESTIMATED)):
        index = ESTIMATED[slot]
        deviation = model.prior_covariance[index][index] ** 0.5
        offset = (state.mean[index] - model.prior[index]) / (deviation + 1e-12)
        out[STATE_SIZE + slot] = between(offset, -4.0, 4.0)


def act(model: Record, state: Record) -> None:
    """Turn the action in `state.torque` into a torque.

    A network may ring where it has seen little. Adaptive computed torque then takes over, and
    hands back only far from the goal: near it, the network would ring again.
    """
    away = abs(state.target[0] - state.position[0]) + abs(state.target[1] - state.position[1])
    is_far = between(away / (NEAR_SCALE * model.fine_error) - 1.0, 0.0, 1.0)
    rate = model.relieved * ringing(state, _RESTLESS) / _TAKEOVER_TIME - is_far / _HANDBACK_TIME
    state.handover = between(state.handover + model.period * rate, 0.0, 1.0)
    for joint in range(2):
        action = between(state.torque[joint], -1.0, 1.0)
        action += state.handover * (state.guide[joint] - action)
        state.torque[joint] = state.holding[joint] + model.torque_scale[joint] * action


def _observe_joint(model: Record, limits: Record, state: Record, joint: int) -> Real:
    """Returns how far the joint is from resting on its target, as a square."""
    out = state.observation
    other = 1 - joint
    scale = model.torque_scale[joint]
    holding = state.holding[joint]
    fine = model.fine_error
    near = NEAR_SCALE * fine
    error = state.target[joint] - state.position[joint]
    speed = state.velocity[joint] / model.speed_scale[joint]
    out[_AT.error + joint] = error / 2.0
    out[_AT.near_error + joint] = soft_sign(error / near)
    out[_AT.fine_error + joint] = soft_sign(error / fine)
    out[_AT.velocity + joint] = speed
    out[_AT.fine_velocity + joint] = soft_sign(speed / SLOW_SCALE)
    width = limits.upper[joint] - limits.lower[joint]
    out[_AT.position + joint] = 2.0 * (state.position[joint] - limits.lower[joint]) / width - 1.0
    out[_AT.holding_torque + joint] = holding / scale
    out[_AT.velocity_torque + joint] = (state.bias[joint] - holding) / scale
    guide = (state.torque[joint] - holding) / scale
    state.guide[joint] = guide
    out[_AT.guide + joint] = model.guided * arctanh(between(guide, -_MOST_GUIDE, _MOST_GUIDE))
    out[_AT.last_action + joint] = (state.commands[joint][0] - holding) / scale

    # The error and the speed as the motor feels them, through its row of the mass matrix, and what
    # would be left of that error after braking now: its sign is the time-optimal torque's.
    inertia = state.mass[joint][joint]
    coupling = state.mass[joint][other] / inertia
    motor_error = error + coupling * (state.target[other] - state.position[other])
    motor_velocity = state.velocity[joint] + coupling * state.velocity[other]
    stopping_time = model.period + _BRAKING * abs(motor_velocity) * inertia / scale
    error_after_braking = motor_error - motor_velocity * stopping_time
    out[_AT.motor_error + joint] = soft_sign(2.0 * motor_error)
    out[_AT.motor_velocity + joint] = motor_velocity / model.speed_scale[joint]
    out[_AT.near_error_after_braking + joint] = soft_sign(error_after_braking / (1.5 * near))
    out[_AT.fine_error_after_braking + joint] = soft_sign(error_after_braking / (1.5 * fine))
    usual = inertia * model.speed_scale[joint] * model.speed_scale[joint]
    out[_AT.agility + joint] = 2.0 * (scale - usual) / (scale + usual)
    return error * error / (0.25 * fine * fine) + 100.0 * speed * speed

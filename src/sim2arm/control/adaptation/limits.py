"""The limit filter's constants for an experiment."""

import numpy as np

from sim2arm.arm.dynamics import holding_torque, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.control.adaptation.estimation.prior import variables_of
from sim2arm.control.adaptation.records import LIMITS_DTYPE
from sim2arm.experiment import Experiment

# The share of a speed limit that is allowed, and the inertia's error that is always reckoned with.
# A gripper may take hold or let go at any time, so it needs more room.
_SPEED_SHARE = 0.85
_SPEED_SHARE_WITH_GRIPPER = 0.65
_LEAST_DOUBT = 0.1
_DOUBT_WITH_GRIPPER = 0.2
_STOP_SHARE = 0.6  # of the room between a stop and the nearest goal that is kept clear
_WALL_MARGIN = 0.025  # of the reach
_CENTRIFUGAL_NEAR_WALLS = 0.25  # of motor 2's torque: in a stop, the forearm is flung out
_HOLDING_ROOM = 0.04  # rad, or reaches, between a held pose and a margin; with less they fight
_MOVING_SLACK = 0.01  # reaches, or twice as many rad
_LEAST_BRAKING = 0.15  # of the torque limit
_NO_LIMIT = 1e4  # rad, m or their rates: finite, so that no arithmetic makes a NaN
_ANGLES = np.linspace(-np.pi, np.pi, 37)


def limits_for(trained: Experiment, running: Experiment | None = None) -> np.ndarray:
    """A LIMITS_DTYPE record of shape (), for a policy that was `trained` in one experiment.

    Of the one that it is `running` in count the `hardware` section, a gripper, and tighter limits.
    """
    running = running or trained
    tasks = trained.setup, running.setup
    has_gripper = any(task.has_gripper for task in tasks)
    speed_limit = np.minimum(*(task.arm.speed_limit for task in tasks))
    torque_limit = running.hardware.torque_fraction * running.nominal_arm.torque_limit
    limits = np.zeros((), LIMITS_DTYPE)
    limits["lower"] = np.maximum(*(_blend(task.arm.lower, task.ik.pose_lower) for task in tasks))
    limits["upper"] = np.minimum(*(_blend(task.arm.upper, task.ik.pose_upper) for task in tasks))
    limits["speed"] = np.minimum(speed_share(trained, running) * speed_limit, _NO_LIMIT)
    limits["torque"] = np.minimum(torque_limit, trained.nominal_arm.torque_limit)
    spare = limits["torque"] - _heaviest_load(trained)
    limits["braking_torque"] = np.maximum(spare, _LEAST_BRAKING * limits["torque"])
    limits["nominal"] = variables_of(running.nominal_arm, running.nominal_arm.nominal_batch())[0]
    limits["length1"] = running.setup.body.length1
    limits["least_doubt"] = _DOUBT_WITH_GRIPPER if has_gripper else _LEAST_DOUBT
    if running.hardware.workspace is not None:
        _set_walls(limits, running.nominal_arm, *np.transpose(running.hardware.workspace))
    centrifugal_share = _CENTRIFUGAL_NEAR_WALLS if limits["wall_axes"] else 1.0
    limits["centrifugal_torque"] = centrifugal_share * limits["braking_torque"][1]
    return limits


def speed_share(trained: Experiment, running: Experiment) -> float:
    """The share of the speed limits that the filter allows."""
    has_gripper = trained.setup.has_gripper or running.setup.has_gripper
    most = _SPEED_SHARE_WITH_GRIPPER if has_gripper else _SPEED_SHARE
    return min(most, trained.task.speed_share or 1.0)


def slack_for(
    limits: np.ndarray, reach: float, poses: np.ndarray, tips: np.ndarray, parked: np.ndarray
) -> np.ndarray:
    """How far (arms, 3) the margins must give way for arms to stay where they are, undisturbed.

    `poses` (arms, 2) are in rad, and `tips` (arms, 2) in m in the arm's plane. An arm that is not
    `parked` (arms,) gets only a part of each margin.
    """
    beyond_stops = np.maximum(limits["lower"] - poses, poses - limits["upper"]) + _HOLDING_ROOM
    used = slice(int(limits["wall_axes"]))
    along = limits["origin"][used] + tips @ limits["axes"][used].T
    beyond = np.maximum(limits["lower_wall"][used] - along, along - limits["upper_wall"][used])
    beyond_walls = beyond.max(axis=1, initial=-np.inf) + _HOLDING_ROOM * reach
    most = np.where(parked[:, None], np.inf, _MOVING_SLACK * np.array([2.0, 2.0, reach]))
    return np.column_stack([beyond_stops, beyond_walls]).clip(0.0, most)


def _set_walls(limits: np.ndarray, arm: Arm, low: np.ndarray, high: np.ndarray) -> None:
    span = arm.reach * np.linalg.norm(arm.axes[:2], axis=0)  # of the tip, along each axis
    has_lower = low > arm.origin - span
    has_upper = high < arm.origin + span
    axes = np.flatnonzero((span > 1e-6 * arm.reach) & (has_lower | has_upper))
    used = slice(len(axes))
    limits["wall_axes"] = len(axes)
    limits["lower_wall"][used] = np.where(has_lower, low + _WALL_MARGIN * span, -_NO_LIMIT)[axes]
    limits["upper_wall"][used] = np.where(has_upper, high - _WALL_MARGIN * span, _NO_LIMIT)[axes]
    limits["origin"][used] = arm.origin[axes]
    limits["axes"][used] = arm.axes[:2].T[axes]


def _blend(stop: np.ndarray, nearest_goal: np.ndarray) -> np.ndarray:
    return np.clip((1 - _STOP_SHARE) * stop + _STOP_SHARE * nearest_goal, -_NO_LIMIT, _NO_LIMIT)


def _heaviest_load(experiment: Experiment) -> np.ndarray:
    """The most command (2,) that holds the heaviest training arm up in any pose, in N m."""
    arm = experiment.nominal_arm
    domain = experiment.training_domain
    poses = np.stack(np.meshgrid(_ANGLES, _ANGLES), axis=-1).reshape(-1, 2)
    load = holding_torque(rigid_body(arm, domain.high), poses.clip(arm.lower, arm.upper))
    return abs(load).max(axis=0) / np.maximum(domain.low["motor_gain"], 1e-3)

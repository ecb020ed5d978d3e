"""The figures that the guard works with, from an experiment and from preflight."""

import math
from typing import NamedTuple

import numpy as np

from sim2arm.arm.dynamics import (
    coriolis_torque,
    hanging_pose,
    holding_torque,
    inertia_at,
    least_inertia,
    potential_energy,
    rigid_body,
)
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.experiment.motors import rated_torque

GRAVITY = 9.81  # m/s^2
_LONGEST_TICK = 0.005  # s between reads of the motors: 200 Hz or more, whatever the control rate
_TIMEOUT_PERIODS = 2.5  # control periods: the default timeout, which outlasts one lost command
_SHORTEST_TIMEOUT = 0.025  # s: a stock kernel keeps no shorter deadline
_USUAL_SPEED = 10.0  # rad/s, for a joint without a limit
_MOTOR_DAMPING_TIME = 0.01  # s: a motor's damping is stable if it stops a link no sooner than this
_MAX_BRAKE_RATE = 20.0  # 1/s: any quicker, it would only amplify noise
_PULSE_SHARE = 0.3  # of the peak limit, for preflight, beside its support against gravity
_UNKNOWN_FRICTION = 0.05  # of the usual torque: friction that a URDF may leave out
# Of the peak limit, for motors with no known rating. Goals a second apart take 0.73 on the lab arm.
_UNRATED_SHARE = 0.75
_POSES = 512  # sampled from the task's region, to find the largest gravity torque


class Fault(Exception):
    """The arm must stop, or may not start. The message names the cause.

    Faults of one `kind` are the same cause, whatever figures their messages give.
    """

    def __init__(self, message: str, kind: str | None = None) -> None:
        super().__init__(message)
        self.kind = kind or message


class Response(NamedTuple):
    """How the arm responds to a torque, as preflight measured it."""

    delay: float  # s from a command to the reading that shows it
    inertia_ratio1: float  # the joint's effective inertia over the URDF's
    inertia_ratio2: float
    lag: float = 0.0  # s by which feedback is filtered, because the joints flex

    @property
    def inertia_ratios(self) -> np.ndarray:
        """Both joints' ratios (2,)."""
        return np.array([self.inertia_ratio1, self.inertia_ratio2])

    @property
    def least_inertia_ratio(self) -> float:
        """The lesser ratio, by which a gain is safe on both joints."""
        return min(self.inertia_ratio1, self.inertia_ratio2)


class SafetyLimits:
    """Limits, and the URDF's arm. Arrays have shape (2,), one value a joint; units are SI.

    No threshold comes from the randomization ranges, which say what a policy should withstand and
    not what this arm is. The one exception is the payload that a gripper may pick up.
    """

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.settings = experiment.hardware
        arm = experiment.nominal_arm
        self.arm = arm
        self.body = experiment.setup.body
        self.period = experiment.setup.period
        self.names = arm.joint_names
        self.ticks = math.ceil(self.period / _LONGEST_TICK - 1e-9)  # in a control period
        self.tick = self.period / self.ticks
        self.timeout = self.settings.timeout or max(
            _TIMEOUT_PERIODS * self.period, _SHORTEST_TIMEOUT
        )
        if self.timeout < 1.5 * self.period:
            raise InputError(
                f"hardware.timeout ({self.timeout:g} s) must be at least 1.5 control periods, "
                f"{1.5 * self.period:g} s"
            )
        self.torque_limit = self.settings.torque_fraction * arm.torque_limit
        self.pulse_torque = np.minimum(_PULSE_SHARE * arm.torque_limit, self.torque_limit)
        self.usual_torque = np.minimum(experiment.setup.torque_scale, self.torque_limit)
        # The most that friction may hold a limp joint against, before it is measured.
        self.holding_friction = 3 * arm.nominal["friction"] + _UNKNOWN_FRICTION * self.usual_torque
        self.continuous_torque = _continuous_torque(experiment)
        self.least_inertia = float(np.min(least_inertia(self.body)))
        self.speed = np.where(np.isfinite(arm.speed_limit), arm.speed_limit, _USUAL_SPEED)
        # Within the speed limit, this damping stays within the torque limit.
        damping = np.minimum(
            self.torque_limit / self.speed, self.least_inertia / _MOTOR_DAMPING_TIME
        )
        self.damping = np.array(self.settings.damping or damping)

        loaded = arm.nominal.copy()
        domains = experiment.training_domain, experiment.test_domain
        loaded["payload"] = max(domain.high["payload"] for domain in domains)
        self._loaded_body = rigid_body(arm, loaded) if experiment.setup.has_gripper else None
        poses = experiment.setup.ik.sample_poses(np.random.default_rng(0), _POSES)
        nominal = holding_torque(self.body, poses)
        self.max_gravity_torque = abs(nominal).max(axis=0)  # N m
        self.hangs = bool((self.max_gravity_torque > 0.01 * self.usual_torque).any())
        reduced = self.settings.torque_fraction < 1
        if reduced and (self.max_gravity_torque > self.torque_limit).any():
            needed = min(1.0, (self.max_gravity_torque / arm.torque_limit).max())
            raise InputError(
                f"hardware.torque_fraction ({self.settings.torque_fraction:g}) is too low to hold "
                f"the arm up: its weight alone needs {math.ceil(100 * needed) / 100:g}"
            )
        middle = np.mean(experiment.task.start, axis=1)
        limp = hanging_pose(self.body, middle) if self.hangs else np.zeros(2)
        self.rest_pose = np.array(self.settings.rest_pose or np.clip(limp, arm.lower, arm.upper))

    def inertia(self, position: np.ndarray) -> np.ndarray:
        """The nominal mass matrix (2, 2), in kg m^2."""
        return inertia_at(self.body, position)

    def joint_inertia(self, position: np.ndarray) -> np.ndarray:
        """What a loop on one joint (2,) has to move, in kg m^2: the geometric mean of its inertia
        with the other joint held and with it free."""
        (m11, m12), (_, m22) = self.inertia(position).tolist()
        return np.array([m11, m22]) * math.sqrt(1 - m12 * m12 / (m11 * m22))

    def mobility(self, position: np.ndarray, duration: float) -> np.ndarray:
        """The nominal accelerations (2, 2) for 1 N m, once damping has acted for `duration` s."""
        damping = np.diag(self.arm.nominal["damping"])
        return np.linalg.inv(self.inertia(position) + duration * damping)

    def gravity_torque(self, position: np.ndarray) -> np.ndarray:
        """The torque that holds the nominal arm up, in N m."""
        return holding_torque(self.body, position) if self.hangs else np.zeros_like(position)

    def gravity_torque_if_hanging(self, turn: np.ndarray) -> np.ndarray:
        """`gravity_torque` at `turn` (..., 2) rad from hanging, even for a level arm."""
        body = self.body if self.hangs else self.body._replace(gravity_x=GRAVITY, gravity_y=0.0)
        return holding_torque(body, hanging_pose(body, np.zeros(2)) + turn)

    def payload_torque(self, position: np.ndarray) -> np.ndarray:
        """The most torque, in N m, that what the gripper holds can add."""
        if self._loaded_body is None or not self.hangs:
            return np.zeros(2)
        return abs(holding_torque(self._loaded_body, position) - self.gravity_torque(position))

    def potential_energy(self, position: np.ndarray) -> float:
        """The nominal arm's, in J."""
        first, second = position.tolist()
        angles = math.sin(first), math.cos(first), math.sin(second), math.cos(second)
        return potential_energy(self.body, *angles) if self.hangs else 0.0

    def coriolis(self, position: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """The nominal arm's Coriolis and centrifugal torque, in N m, for states (..., 2)."""
        elbow = position.T[1]
        return np.array(coriolis_torque(self.body, np.sin(elbow), np.cos(elbow), *velocity.T)).T

    def reaction_time(self, response: Response) -> float:
        """The time in s from a reading that calls for a stop to the brake's torque."""
        return response.delay + response.lag + 2 * self.tick

    def brake_rate(self, response: Response) -> float:
        """The rate in 1/s at which the brake decelerates: a third of the rate that is unstable."""
        return min(0.5 / self.reaction_time(response), _MAX_BRAKE_RATE)


def _continuous_torque(experiment: Experiment) -> np.ndarray:
    """In N m at the joints (2,): as set, or as the motors are rated, or a share of the peak."""
    settings = experiment.hardware
    if settings.continuous_torque:
        return np.array(settings.continuous_torque)
    if settings.driver == "cubemars" and settings.cubemars.motor:
        ratings = [rated_torque(name) for name in settings.cubemars.motor]
        return np.divide(ratings, settings.torque_scale)
    return _UNRATED_SHARE * experiment.nominal_arm.torque_limit


def saturate(values: np.ndarray, limit: np.ndarray) -> np.ndarray:
    """`values` clipped to +-`limit`; several times quicker than numpy's clip on a pair."""
    return np.minimum(np.maximum(values, -limit), limit)

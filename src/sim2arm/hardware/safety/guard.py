"""The checks on the arm's motion. They never shape a torque: they pass it, or raise a Fault."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sim2arm.arm.kinematics import tip_position
from sim2arm.control.ringing import Reversals
from sim2arm.control.workspace import walls_of
from sim2arm.hardware.preflight.result import PreflightResult
from sim2arm.hardware.preflight.wiring_faults import LIMIT_TOLERANCE, outside_limits
from sim2arm.hardware.safety.forecast import (
    MAX_POSES,
    acting_share,
    braking,
    braking_trajectory,
    room_to_stop,
    room_to_wall,
)
from sim2arm.hardware.safety.heat import Heat
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits
from sim2arm.hardware.state_filter import State, StateFilter

_LARGE_TORQUE = 0.25  # of the usual torque: more than this, beyond friction, must move a joint
_GRAVITY_ERROR = 0.3  # of the gravity torque, beyond what the measured inertia implies
_GEAR_LOSS = 0.1  # of the torque that a gear may lose, beyond the URDF's load friction
# The share of the thermal budget, or of the heat that tripped, below which the arm may restart.
_RESTART_HEAT = 0.8
_SINK_TIME = 1.5  # s for which a stop may have to hold the arm's present weight
SHAKING = 24  # reversals in a row, each by over `_LARGE_TORQUE` of the usual torque
_READABLE_SPEED = 0.98  # of the speed at which a reading saturates: no higher limit could trip
# Timeouts over which a stuck joint is judged. The short window counts only readings that repeat
# exactly, because one late command could fill it.
_SHORT_WINDOW = 0.7
_LONG_WINDOW = 4.0


class _Sample(NamedTuple):
    time: float  # s, of its arrival
    excess_torque: list[float]  # N m for each joint, beyond what may have no effect
    velocity: list[float]  # rad/s


class Stuck(Fault):
    """A joint shows no motion under a large torque: it is blocked, or its sensor is frozen."""

    def __init__(self, message: str, joint: int) -> None:
        super().__init__(message)
        self.joint = joint


def shaking_amplitude(limits: SafetyLimits) -> np.ndarray:
    """The swing of torque (2,), in N m, from which a reversal counts toward SHAKING."""
    return _LARGE_TORQUE * limits.usual_torque


def heat_after_stop(
    limits: SafetyLimits,
    heat: Heat,
    torque: np.ndarray,
    load: np.ndarray,
    position: np.ndarray,
    inertia_ratios: np.ndarray | None,
) -> np.ndarray:
    """The level that a stop would leave; over 1 is a fault. Arrays are (..., 2), in SI units.

    `load` is the recent mean of `torque`. With `inertia_ratios`, the arm is let down too.
    """
    level = heat.after(torque, 2 * limits.period)
    if inertia_ratios is None or not limits.hangs:
        return level
    gravity = abs(limits.gravity_torque(position)) * inertia_ratios
    held = np.minimum(gravity + limits.payload_torque(position), abs(load))
    return np.maximum(level, heat.after(held, _SINK_TIME))


class Guard:
    """Watches position, speed, the tip, heat, and whether the arm answers its torque."""

    def __init__(self, state_filter: StateFilter) -> None:
        self._state_filter = state_filter
        self.limits = state_filter.limits
        self._arm = state_filter.limits.arm
        self._walls = walls_of(self._arm, self.limits.settings.workspace)
        self._poses = np.empty((MAX_POSES, 2))
        # A cable's spring is known only from `identify`. A wider range does not raise its low end.
        self._stiffness = self.limits.experiment.training_domain.low["stiffness"]
        readable = _READABLE_SPEED * np.array(state_filter.driver.speed_range)
        self._speed_limit = np.minimum(self._arm.speed_limit, readable)
        self._restart_heat = np.full(2, _RESTART_HEAT)
        self.reset()

    def reset(self) -> None:
        """Forget the motion so far."""
        self._history: deque[_Sample] = deque()
        self._in_flight_torque = np.zeros(2)
        self._failed_once: set[str] = set()
        self._reversals = Reversals()

    def check_start(self, state: State) -> None:
        """Refuse to start from a pose, or with a heat, that would be a fault at once."""
        self._check_joints(state)
        self._check_tip(state.position[None], "is outside")
        heat = self._state_filter.heat.level
        if (is_hot := heat > self._restart_heat).any():
            raise Fault(f"the motor of {self.limits.names[is_hot.argmax()]} has not cooled yet")
        self._restart_heat[:] = _RESTART_HEAT

    def check_speed(self, state: State) -> None:
        """It holds whatever drives the arm, and wherever its zero is."""
        with self._debounced("speed"):
            for joint, name in enumerate(self.limits.names):
                if abs(state.velocity[joint]) > self._speed_limit[joint]:
                    raise Fault(
                        f"{name} turns at {state.velocity[joint]:.1f} rad/s, over its speed limit "
                        f"of {self._speed_limit[joint]:g}",
                        kind=f"speed limit of {name}",
                    )

    def check_pose(self, state: State, in_workspace: bool) -> None:
        """It holds whatever drives the arm. But a stopped one may sink out of its box."""
        with self._debounced("pose"):
            self._check_joints(state)
            if in_workspace:
                self._check_tip(state.position[None], "is outside")

    def check_heat(self, state: State, response: Response | None) -> None:
        """With a `response`, enough of the budget must be left to let the arm down."""
        limits = self.limits
        state_filter = self._state_filter
        inertia_ratios = response.inertia_ratios if response else None
        heat = heat_after_stop(
            limits,
            state_filter.heat,
            state_filter.applied(),
            state_filter.load,
            state.position,
            inertia_ratios,
        )
        if heat.max() > 1:
            joint = heat.argmax()
            self._restart_heat[joint] = min(
                self._restart_heat[joint], _RESTART_HEAT * state_filter.heat.level[joint]
            )
            raise Fault(
                f"{limits.names[joint]} has been over its continuous torque of "
                f"{limits.continuous_torque[joint]:g} N m for too long "
                "(hardware.continuous_torque)"
            )

    def check_controllable(
        self, state: State, preflight_result: PreflightResult, response: Response
    ) -> None:
        """Whether the arm responds to its controller, does not oscillate, and can still stop."""
        limits = self.limits
        torque = self._state_filter.torque
        self._check_stuck(
            state, torque - limits.gravity_torque(state.position), preflight_result, response
        )
        swings = self._reversals.count(state.time, torque, shaking_amplitude(limits))
        if max(swings) >= SHAKING:
            raise Fault(
                f"the controller shakes {limits.names[np.argmax(swings)]}: the arm flexes, or "
                "has more delay or less inertia than the controller can take"
            )
        share = 1.0 if len(self._history) == 1 else acting_share(limits, response)
        self._in_flight_torque = self._in_flight_torque + share * (torque - self._in_flight_torque)
        age = self._state_filter.driver.now() - state.time
        motion = (*state.position.tolist(), *self._state_filter.feedback.velocity.tolist())
        brake = braking(limits, response)
        torque1, torque2 = self._in_flight_torque.tolist()
        trajectory = braking_trajectory(
            limits.body, brake, motion, (torque1, torque2), age, self._poses
        )
        with self._debounced("way"):
            self._check_braking_distance(state, trajectory)

    @contextmanager
    def _debounced(self, check: str) -> Iterator[None]:
        """Let a Fault through only if the last reading had one too: one may be garbled."""
        try:
            yield
        except Fault:
            if check in self._failed_once:
                raise
            self._failed_once.add(check)
        else:
            self._failed_once.discard(check)

    def _check_joints(self, state: State) -> None:
        arm = self._arm
        for joint, angle in enumerate(state.position.tolist()):
            if (
                not arm.lower[joint] - LIMIT_TOLERANCE
                <= angle
                <= arm.upper[joint] + LIMIT_TOLERANCE
            ):
                fault = outside_limits(self.limits, state.position, joint)
                fault.kind = f"position limit of {arm.joint_names[joint]}"
                raise fault

    def _check_braking_distance(self, state: State, trajectory: np.ndarray) -> None:
        arm = self._arm
        for side, joint_limits in ((-1.0, arm.lower), (1.0, arm.upper)):
            for joint, name in enumerate(arm.joint_names):
                if room_to_stop(trajectory, joint, joint_limits[joint], side) < 0:
                    raise Fault(
                        f"{name} was running into its position limit of "
                        f"{joint_limits[joint]:.2f} rad, from {state.position[joint]:.2f} rad at "
                        f"{state.velocity[joint]:.1f} rad/s"
                    )
        self._check_tip(trajectory, "was about to leave")

    def _check_tip(self, trajectory: np.ndarray, verb: str) -> None:
        box = self.limits.settings.workspace
        if box is None:
            return
        room, wall = room_to_wall(trajectory, self._walls)
        if room < 0:
            axis = wall % 3
            tip = tip_position(self._arm, trajectory[0])
            raise Fault(
                f"the tip {verb} hardware.workspace: its {'xyz'[axis]} is {tip[axis]:.2f} m, "
                f"and must stay in {list(box[axis])}"
            )

    def _check_stuck(
        self,
        state: State,
        net_torque: np.ndarray,
        preflight_result: PreflightResult,
        response: Response,
    ) -> None:
        """A resting arm may repeat its readings, so only a torque that has no effect is a fault.

        `net_torque` (2,) is the command less the gravity torque, in N m.
        """
        limits = self.limits
        history = self._history
        torque = net_torque - limits.coriolis(state.position, state.velocity)
        resistance = self._most_resistance(state, preflight_result, response)
        excess = np.sign(torque) * np.maximum(abs(torque) - resistance, 0.0)
        history.append(_Sample(state.arrival, excess.tolist(), state.velocity.tolist()))
        oldest_needed = (
            state.arrival - _LONG_WINDOW * limits.timeout - limits.reaction_time(response)
        )
        while len(history) > 1 and history[1].time < oldest_needed:
            history.popleft()
        for joint in np.flatnonzero(excess).tolist():
            if self._is_stuck(state, joint, math.copysign(1.0, excess[joint]), response):
                raise Stuck(
                    f"{limits.names[joint]} does not move under {torque[joint]:.2g} N m: it "
                    f"is blocked, its motor is off, or its state is stuck",
                    joint,
                )

    def _most_resistance(
        self, state: State, preflight_result: PreflightResult, response: Response
    ) -> np.ndarray:
        """The torque (2,) in N m that may have no effect on a healthy arm."""
        limits = self.limits
        gear_loss = _GEAR_LOSS + self._arm.nominal["load_friction"]
        resistance = _LARGE_TORQUE * limits.usual_torque + 2 * preflight_result.friction
        resistance += gear_loss * abs(self._state_filter.torque)
        resistance += 2 * preflight_result.damping * abs(state.velocity)
        resistance += 3 * self._stiffness * abs(state.position)
        if limits.hangs:
            gravity_error = _GRAVITY_ERROR + abs(response.inertia_ratios - 1).max()
            resistance += gravity_error * limits.max_gravity_torque
            resistance += limits.payload_torque(state.position)
        return resistance

    def _is_stuck(self, state: State, joint: int, direction: float, response: Response) -> bool:
        """Whether, in a window, the excess torque's impulse was over twice the momentum gained."""
        limits = self.limits
        history = self._history
        delay = limits.reaction_time(response)
        for timeouts in (_SHORT_WINDOW, _LONG_WINDOW):
            window = timeouts * limits.timeout
            began = state.arrival - window
            if history[0].time > began - delay:
                return False
            acted = (sample for sample in history if sample.time >= began - delay)
            least_excess = min(direction * sample.excess_torque[joint] for sample in acted)
            if least_excess <= 0:
                return False
            samples = [sample for sample in history if sample.time >= began]
            if len(samples) < 3 or samples[-1].time - samples[0].time < window / 2:
                continue  # a stall left a gap
            velocities = zip(*(sample.velocity for sample in samples), strict=True)
            speed_change = [max(column) - min(column) for column in velocities]
            if timeouts == _SHORT_WINDOW and speed_change[joint]:
                continue
            momentum = abs(limits.inertia(state.position)[joint]) @ speed_change
            if least_excess * window > 2 * response.inertia_ratios.max() * momentum:
                return True
        return False

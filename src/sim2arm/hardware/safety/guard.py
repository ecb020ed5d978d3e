"""The checks on the arm's motion. They never shape a torque: they pass it, or raise a Fault."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sim2arm.arm.kinematics import tip_position
from sim2arm.control.ringing import Reversals
from sim2arm.hardware.preflight.result import PreflightResult
from sim2arm.hardware.preflight.wiring_faults import PAST_STOP, outside_limits
from sim2arm.hardware.safety.forecast import (
    MAX_POSES,
    acting_share,
    braking,
    room_to_stop,
    room_to_wall,
    way_to_rest,
)
from sim2arm.hardware.safety.heat import Heat
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits
from sim2arm.hardware.safety.workspace import walls_of
from sim2arm.hardware.state_filter import State, StateFilter

_LARGE = 0.25  # of the usual torque: more than this must move a joint
_WEIGHT_DOUBT = 0.3  # of the weight, beyond what the measured inertia says of it
_GEAR_LOSS = 0.1  # of the torque, beyond the URDF's load friction
_COOL = 0.8  # of the thermal budget, or of the heat at which it was found spent
_SINK_TIME = 1.5  # s for which a stop may have to hold the arm's present weight
SHAKING = 24  # reversals in a row, each by over `_LARGE` of the usual torque
_READABLE = 0.98  # of the speed at which a reading saturates: no higher limit could trip


class Stuck(Fault):
    """A joint shows no motion under a large torque: it is blocked, or its sensor is frozen."""

    def __init__(self, message: str, joint: int) -> None:
        super().__init__(message)
        self.joint = joint


def shaking_amplitude(limits: SafetyLimits) -> np.ndarray:
    """The swing of torque (2,), in N m, from which a reversal counts toward SHAKING."""
    return _LARGE * limits.usual_torque


def heat_ahead(
    limits: SafetyLimits,
    heat: Heat,
    torque: np.ndarray,
    load: np.ndarray,
    position: np.ndarray,
    weights: np.ndarray | None,
) -> np.ndarray:
    """The level that a stop would leave; over 1 is a fault. Arrays are (..., 2), in SI units.

    `load` is the recent mean of `torque`. With the response's `weights`, the arm is let down too.
    """
    level = heat.after(torque, 2 * limits.period)
    if weights is None or not limits.hangs:
        return level
    weight = abs(limits.weight(position)) * weights
    held = np.minimum(weight + limits.payload_weight(position), abs(load))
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
        readable = _READABLE * np.array(state_filter.driver.speed_range)
        self._speed_limit = np.minimum(self._arm.speed_limit, readable)
        self._cool = np.full(2, _COOL)
        self.reset()

    def reset(self) -> None:
        """Forget the motion so far."""
        self._history: deque[tuple[float, list[float], list[float]]] = deque()
        self._acting = np.zeros(2)
        self._doubted: set[str] = set()
        self._reversals = Reversals()

    def check_start(self, state: State) -> None:
        """Refuse to start from a pose, or with a heat, that would be a fault at once."""
        self._check_joints(state)
        self._check_tip(state.position[None], "is outside")
        heat = self._state_filter.heat.level
        if (is_hot := heat > self._cool).any():
            raise Fault(f"the motor of {self.limits.names[is_hot.argmax()]} has not cooled yet")
        self._cool[:] = _COOL

    def check_speed(self, state: State) -> None:
        """It holds whatever drives the arm, and wherever its zero is."""
        with self._second_time("speed"):
            for joint, name in enumerate(self.limits.names):
                if abs(state.velocity[joint]) > self._speed_limit[joint]:
                    raise Fault(
                        f"{name} turns at {state.velocity[joint]:.1f} rad/s, over its speed limit "
                        f"of {self._speed_limit[joint]:g}",
                        kind=f"speed limit of {name}",
                    )

    def check_pose(self, state: State, in_workspace: bool) -> None:
        """It holds whatever drives the arm. But a stopped one may sink out of its box."""
        with self._second_time("pose"):
            self._check_joints(state)
            if in_workspace:
                self._check_tip(state.position[None], "is outside")

    def check_heat(self, state: State, response: Response | None) -> None:
        """With a `response`, enough of the budget must be left to let the arm down."""
        limits = self.limits
        state_filter = self._state_filter
        weights = response.weights if response else None
        heat = heat_ahead(
            limits,
            state_filter.heat,
            state_filter.applied(),
            state_filter.load,
            state.position,
            weights,
        )
        if heat.max() > 1:
            joint = heat.argmax()
            self._cool[joint] = min(self._cool[joint], _COOL * state_filter.heat.level[joint])
            raise Fault(
                f"{limits.names[joint]} has been over its continuous torque of "
                f"{limits.continuous_torque[joint]:g} N m for too long "
                "(hardware.continuous_torque)"
            )

    def check_course(
        self, state: State, preflight_result: PreflightResult, response: Response
    ) -> None:
        """Whether an arm that a controller drives answers it, and can still be stopped."""
        limits = self.limits
        torque = self._state_filter.torque
        self._check_motion(
            state, torque - limits.weight(state.position), preflight_result, response
        )
        swings = self._reversals.count(state.time, torque, shaking_amplitude(limits))
        if max(swings) >= SHAKING:
            raise Fault(
                f"the controller shakes {limits.names[np.argmax(swings)]}: the arm flexes, or "
                "has more delay or less inertia than the controller can take"
            )
        share = 1.0 if len(self._history) == 1 else acting_share(limits, response)
        self._acting = self._acting + share * (torque - self._acting)
        age = self._state_filter.driver.now() - state.time
        motion = (*state.position.tolist(), *self._state_filter.feedback.velocity.tolist())
        brake = braking(limits, response)
        acting1, acting2 = self._acting.tolist()
        way = way_to_rest(limits.body, brake, motion, (acting1, acting2), age, self._poses)
        with self._second_time("way"):
            self._check_way(state, way)

    @contextmanager
    def _second_time(self, check: str) -> Iterator[None]:
        """Let a Fault through only if the last reading had one too: one may be garbled."""
        try:
            yield
        except Fault:
            if check in self._doubted:
                raise
            self._doubted.add(check)
        else:
            self._doubted.discard(check)

    def _check_joints(self, state: State) -> None:
        arm = self._arm
        for joint, angle in enumerate(state.position.tolist()):
            if not arm.lower[joint] - PAST_STOP <= angle <= arm.upper[joint] + PAST_STOP:
                fault = outside_limits(self.limits, state.position, joint)
                fault.kind = f"position limit of {arm.joint_names[joint]}"
                raise fault

    def _check_way(self, state: State, way: np.ndarray) -> None:
        arm = self._arm
        for side, stops in ((-1.0, arm.lower), (1.0, arm.upper)):
            for joint, name in enumerate(arm.joint_names):
                if room_to_stop(way, joint, stops[joint], side) < 0:
                    raise Fault(
                        f"{name} was running into its position limit of {stops[joint]:.2f} rad, "
                        f"from {state.position[joint]:.2f} rad at {state.velocity[joint]:.1f} rad/s"
                    )
        self._check_tip(way, "was about to leave")

    def _check_tip(self, way: np.ndarray, verb: str) -> None:
        box = self.limits.settings.workspace
        if box is None:
            return
        room, wall = room_to_wall(way, self._walls)
        if room < 0:
            axis = wall % 3
            tip = tip_position(self._arm, way[0])
            raise Fault(
                f"the tip {verb} hardware.workspace: its {'xyz'[axis]} is {tip[axis]:.2f} m, "
                f"and must stay in {list(box[axis])}"
            )

    def _check_motion(
        self,
        state: State,
        surplus: np.ndarray,
        preflight_result: PreflightResult,
        response: Response,
    ) -> None:
        """A resting arm may repeat its readings, so only a push that has no effect is a fault."""
        limits = self.limits
        history = self._history
        push = surplus - limits.coriolis(state.position, state.velocity)
        absorbed = _LARGE * limits.usual_torque + 2 * preflight_result.friction
        absorbed += (_GEAR_LOSS + self._arm.nominal["load_friction"]) * abs(
            self._state_filter.torque
        )
        absorbed += 2 * preflight_result.damping * abs(state.velocity)
        absorbed += 3 * self._stiffness * abs(state.position)
        if limits.hangs:
            absorbed += (_WEIGHT_DOUBT + abs(response.weights - 1).max()) * limits.heaviest_load
            absorbed += limits.payload_weight(state.position)
        excess = np.sign(push) * np.maximum(abs(push) - absorbed, 0.0)
        history.append((state.arrival, excess.tolist(), state.velocity.tolist()))
        # The short window is for exact repeats only: one late command could fill it.
        windows = 0.7 * limits.timeout, 4 * limits.timeout
        delay = limits.reaction(response)
        while len(history) > 1 and history[1][0] < state.arrival - windows[1] - delay:
            history.popleft()
        for joint in np.flatnonzero(excess).tolist():
            for window in windows:
                began = state.arrival - window
                if history[0][0] > began - delay:
                    break
                side = math.copysign(1.0, excess[joint])
                least = min(side * e[joint] for time, e, _ in history if time >= began - delay)
                times, _, speeds = zip(*(row for row in history if row[0] >= began), strict=True)
                if least <= 0:
                    break
                if len(times) < 3 or times[-1] - times[0] < window / 2:  # a stall left a gap
                    continue
                change = [max(column) - min(column) for column in zip(*speeds, strict=True)]
                if window == windows[0] and change[joint]:
                    continue
                momentum = abs(limits.inertia(state.position)[joint]) @ change
                if least * window > 2 * response.weights.max() * momentum:
                    raise Stuck(
                        f"{limits.names[joint]} does not move under {push[joint]:.2g} N m: it "
                        f"is blocked, its motor is off, or its state is stuck",
                        joint,
                    )

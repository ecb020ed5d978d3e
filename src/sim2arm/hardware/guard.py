"""The checks on the arm's motion. They never shape a torque: they pass it, or raise a Fault."""

import math
from collections import deque

import numpy as np

from sim2arm.arm.kinematics import tip_position
from sim2arm.hardware.brake import way_to_rest
from sim2arm.hardware.envelope import Envelope, Fault, Response
from sim2arm.hardware.link import State
from sim2arm.hardware.wiring_faults import PAST_STOP, outside_limits

_NUDGE = 0.015  # rad: a joint that needs less to stop may meet its stop
_ROOM, _DOUBT = 0.02, 0.05  # rad kept before a stop, and the share by which a forecast may be short
_LARGE = 0.25  # of the usual torque: more than this must move a joint
_COOL = 0.8  # of the thermal budget


class Stuck(Fault):
    """A joint shows no motion under a large torque: it is blocked, or its sensor is frozen."""

    def __init__(self, message: str, joint: int) -> None:
        super().__init__(message)
        self.joint = joint


class Guard:
    """Watches position, speed, the tip, heat, and whether the arm answers its torque."""

    def __init__(self, envelope: Envelope) -> None:
        self.envelope, self._arm = envelope, envelope.arm
        box = envelope.settings.workspace
        self._box = None if box is None else np.transpose(box)
        self.heat = np.zeros(2)  # 1 is the steady heat of the continuous torque
        self.reset()

    def reset(self) -> None:
        """Forget the motion so far. The heat stays."""
        self._history: deque[tuple[float, list[float], list[float]]] = deque()
        self._acting = np.zeros(2)
        self._doubted: State | None = None

    def warm(self, torque: np.ndarray, elapsed: float) -> None:
        """Account for `torque` in N m over `elapsed` s, whoever commanded it."""
        share = 1 - math.exp(-elapsed / self.envelope.settings.thermal_time)
        self.heat += share * ((torque / self.envelope.continuous_torque) ** 2 - self.heat)

    def check_start(self, state: State) -> None:
        """Refuse to start from a pose, or with a heat, that would be a fault at once."""
        self.check_pose(state)
        if self.heat.max() > _COOL:
            name = self.envelope.names[self.heat.argmax()]
            raise Fault(f"the motor of {name} has not cooled yet")

    def check_pose(self, state: State) -> None:
        """The limits that need no knowledge of how the arm responds."""
        arm = self._arm
        for joint, name in enumerate(arm.joint_names):
            angle, low, high = state.position[joint], arm.lower[joint], arm.upper[joint]
            if not low - PAST_STOP <= angle <= high + PAST_STOP:
                raise outside_limits(self.envelope, state.position, joint)
            if abs(state.velocity[joint]) > arm.speed_limit[joint]:
                raise Fault(
                    f"{name} turns at {state.velocity[joint]:.1f} rad/s, over its speed limit of "
                    f"{arm.speed_limit[joint]:g}"
                )
        self._check_tip(state.position, "is outside")

    def check(self, state: State, torque: np.ndarray, response: Response | None) -> None:
        """Check a new state, with `torque` in N m acting."""
        if self.heat.max() > 1:
            joint = self.heat.argmax()
            raise Fault(
                f"{self.envelope.names[joint]} has been over its continuous torque of "
                f"{self.envelope.continuous_torque[joint]:g} N m for too long"
            )
        surplus = torque - self.envelope.weight(state.position)
        if response:
            self._check_motion(state, surplus, response)
            # What is on its way to the motors is about the mean of the latest commands.
            share = min(2 * self.envelope.tick / self.envelope.reaction(response), 1.0)
            self._acting = (
                torque
                if len(self._history) == 1
                else self._acting + share * (torque - self._acting)
            )
        try:
            self.check_pose(state)
            if response:
                self._check_way(state, way_to_rest(self.envelope, response, state, self._acting))
        except Fault:
            doubted, self._doubted = self._doubted, state
            if doubted:  # one reading may be garbled
                raise
        else:
            self._doubted = None

    def _check_way(self, state: State, way: np.ndarray) -> None:
        arm, extremes = self._arm, (way.min(axis=0).tolist(), way.max(axis=0).tolist())
        for side, stops, ends in zip((-1, 1), (arm.lower, arm.upper), extremes, strict=True):
            for joint, name in enumerate(arm.joint_names):
                travel = side * (ends[joint] - state.position[joint])
                if (
                    travel > _NUDGE
                    and side * (stops[joint] - ends[joint]) < _ROOM + _DOUBT * travel
                ):
                    raise Fault(
                        f"{name} was running into its position limit of {stops[joint]:.2f} rad, "
                        f"from {state.position[joint]:.2f} rad at {state.velocity[joint]:.1f} rad/s"
                    )
        self._check_tip(way + _DOUBT * (way - state.position), "was about to leave")

    def _check_tip(self, position: np.ndarray, verb: str) -> None:
        if self._box is None:
            return
        tip = tip_position(self._arm, position).reshape(-1, 3)
        outside = ((tip < self._box[0] - 1e-9) | (tip > self._box[1] + 1e-9)).any(axis=0)
        if outside.any():
            axis = outside.argmax()
            raise Fault(
                f"the tip {verb} hardware.workspace: its {'xyz'[axis]} is {tip[0, axis]:.2f} m, "
                f"and must stay in {self._box[:, axis].tolist()}"
            )

    def _check_motion(self, state: State, surplus: np.ndarray, response: Response) -> None:
        """A resting arm may repeat its readings, so only a push that has no effect is a fault."""
        envelope, most, history = self.envelope, self.envelope.most, self._history
        push = surplus - envelope.coriolis(state.position, state.velocity)
        absorbed = _LARGE * envelope.usual_torque + envelope.weight_error + 2 * most["friction"]
        absorbed += most["load_friction"] * abs(surplus + envelope.weight(state.position))
        absorbed += 2 * (most["damping"] * abs(state.velocity))
        absorbed += 2 * (most["stiffness"] * abs(state.position))
        excess = np.sign(push) * np.maximum(abs(push) - absorbed, 0.0)
        history.append((state.arrival, excess.tolist(), state.velocity.tolist()))
        # The short window is for exact repeats only: one late command could fill it.
        windows = 0.7 * envelope.timeout, 4 * envelope.timeout
        delay = envelope.reaction(response)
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
                momentum = abs(envelope.inertia(state.position)[joint]) @ change
                if least * window > 2 * max(response[1:]) * momentum:
                    raise Stuck(
                        f"{envelope.names[joint]} does not move under {push[joint]:.2g} N m: it "
                        f"is blocked, its motor is off, or its state is stuck",
                        joint,
                    )

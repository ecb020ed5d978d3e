"""The interface of both simulators, and everything in them but the rigid bodies."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.arm.dynamics import holding_torque, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import MAX_DELAY, check_parameters, longest_delay
from sim2arm.errors import InputError
from sim2arm.sim.actuators import MOTOR_DTYPE, actuate
from sim2arm.sim.jit import kernel
from sim2arm.sim.sensors import sense


class Simulator(ABC):
    """`count` arms, each with its own parameters, stepped one control period at a time.

    Call `reset` first. These arrays are overwritten in place by each step:
        state: (count, 4), the true positions (rad) and velocities (rad/s).
        measured: (count, 4), the same as the sensors report them.
        limit_reached: (count,), whether the last step met a position or speed limit.
    `gripping` (count,) says which arms hold their payload; in `parameters`, the others' is 0.
    `max_delay` (s) sizes the delay lines; large batches save memory with a small one.
    """

    def __init__(
        self, arm: Arm, period: float, substeps: int, count: int = 1, max_delay: float = MAX_DELAY
    ) -> None:
        self.arm, self.period, self.substeps, self.count = arm, period, substeps, count
        self.max_delay = max_delay
        self.parameters = arm.nominal_batch(count)
        self.measured = np.zeros((count, 4))
        self.limit_reached = np.zeros(count, bool)
        self.gripping = np.ones(count, bool)
        self._payload = np.zeros(count)
        self._torque = np.zeros((substeps, count, 2))
        self._path = np.zeros((substeps + 1, count, 4))
        self.state = self._path[-1]
        depth = 1 << (int(max_delay / period) + 1).bit_length()
        self._commands = np.zeros((count, depth, 2))
        self._samples = np.zeros((count, depth, 4))
        self._motors = np.zeros((count, 2), MOTOR_DTYPE)
        self._streams = np.zeros(count, np.uint64)
        self._bounds = np.array([[*arm.lower, *-arm.speed_limit], [*arm.upper, *arm.speed_limit]])
        self._all = np.arange(count)
        self._tick = 0

    def reset(
        self,
        parameters: np.ndarray,
        position: ArrayLike,
        seeds: ArrayLike = 0,
        velocity: ArrayLike = 0.0,
        rows: np.ndarray | None = None,
        gripping: ArrayLike = True,
    ) -> np.ndarray:
        """Start the arms `rows` (default: all) at `position` (n, 2), and return `measured`.

        `seeds` (n,) fix each arm's noise. Until now, the motors held each arm against gravity.
        """
        rows = self._all if rows is None else rows
        state = np.empty((len(rows), 4))
        state[:, :2], state[:, 2:] = position, velocity
        if not np.isfinite(state).all():
            raise InputError("the start position and velocity must be finite")
        self._store(parameters, rows, gripping)
        self._path[:, rows] = state
        self._load(rows)
        drawn = self.parameters[rows]
        gain, limit = drawn["motor_gain"], self.arm.torque_limit
        holding = holding_torque(rigid_body(self.arm, drawn), state[:, :2])
        command = np.clip(holding / np.maximum(gain, 1e-9), -limit, limit)
        motors = np.zeros((len(rows), 2), MOTOR_DTYPE)
        motors["torque"] = gain * command
        motors["slack"] = np.sign(command) * drawn["backlash"] / 2
        state[:, :2] += motors["slack"]
        self._motors[rows], self._streams[rows] = motors, seeds
        self._commands[rows], self._samples[rows] = command[:, None], state[:, None]
        self.limit_reached[rows] = False
        self._sense(rows)
        return self.measured

    def set_parameters(self, parameters: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Swap the dynamics of the arms `rows` (default: all) in mid-motion."""
        rows = self._all if rows is None else rows
        self._store(parameters, rows, self.gripping[rows])
        self._load(rows)

    def grip(self, closed: ArrayLike) -> None:
        """Take on each arm's payload or let go of it, at once. `closed` is (count,), or one."""
        rows = np.flatnonzero(self.gripping != closed)
        if len(rows):
            self.gripping[:] = closed
            self.parameters["payload"] = self._payload * self.gripping
            self._load_payload(rows)

    def step(self, torque: np.ndarray) -> np.ndarray:
        """Command `torque` (count, 2) in N m for one period, and return `measured`."""
        torque = np.ascontiguousarray(torque, float)
        if torque.shape != (self.count, 2):
            raise InputError(f"the torque needs the shape {(self.count, 2)}, not {torque.shape}")
        if not actuate(
            self.parameters,
            self._motors,
            self._commands,
            self._streams,
            torque,
            self.arm.torque_limit,
            self._tick + 1,
            self.period,
            self._torque,
        ):
            raise InputError(f"the torque is not finite: {torque}")
        self._tick += 1
        self._path[0] = self.state
        self._integrate()
        _find_limits(self._path, self._bounds, self.limit_reached)
        self._sense(self._all)
        return self.measured

    def close(self) -> None:  # noqa: B027
        """Release the engine."""

    @abstractmethod
    def tip(self) -> np.ndarray:
        """The true tips (count, 3) in the URDF's root frame, in m."""

    @abstractmethod
    def _load(self, rows: np.ndarray) -> None:
        """Give the engine `parameters` and `state` for these arms."""

    @abstractmethod
    def _integrate(self) -> None:
        """Fill `_path[1:]` from `_path[0]`, under `_torque`, damping, springs and friction."""

    def _load_payload(self, rows: np.ndarray) -> None:
        """`_load`, where only the payload has changed."""
        self._load(rows)

    def _store(self, parameters: np.ndarray, rows: np.ndarray, gripping: ArrayLike) -> None:
        check_parameters(parameters)
        if longest_delay(parameters) > self.max_delay:
            raise InputError(f"this simulator was built for delays of up to {self.max_delay:g} s")
        self.gripping[rows], self._payload[rows] = gripping, parameters["payload"]
        self.parameters[rows] = parameters
        self.parameters["payload"][rows] *= self.gripping[rows]

    def _sense(self, rows: np.ndarray) -> None:
        sense(
            self.parameters,
            self._motors,
            self._samples,
            self._streams,
            self._path,
            rows,
            self._tick,
            self.period,
            self.measured,
        )


@kernel
def _find_limits(path: np.ndarray, bounds: np.ndarray, reached: np.ndarray) -> None:
    reached[:] = False
    for substep in range(1, len(path)):
        for arm in range(len(reached)):
            inside = True
            for channel in range(4):
                value = path[substep, arm, channel]
                inside &= (bounds[0, channel] < value) & (value < bounds[1, channel])
            reached[arm] |= not inside

"""The interface of both simulators, and everything in them but the rigid bodies."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.arm.compliance import RIGID_ABOVE, flex_rate, resonance
from sim2arm.arm.dynamics import holding_torque, rigid_body
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import MAX_DELAY, check_parameters, longest_delay
from sim2arm.errors import InputError
from sim2arm.sim.actuators import MOTOR_DTYPE, actuate
from sim2arm.sim.jit import kernel
from sim2arm.sim.sensors import sense
from sim2arm.sim.transmissions import ROTOR_FRICTION, TRANSMISSION_DTYPE, describe

_LONGEST_FLEX_STEP = 1.5  # rad of a resonance in one physics step; at 2 it diverges


class Simulator(ABC):
    """`count` arms, each with its own parameters, stepped one control period at a time.

    Call `reset` first. These arrays are overwritten in place by each step:
        state: (count, 4), the links' true positions (rad) and velocities (rad/s).
        measured: (count, 4), the same as the sensors report them.
        limit_reached: (count,), whether the last step met a position or speed limit.
    `gripping` (count,) says which arms hold their payload; in `parameters`, the others' is 0.
    `transmissions` (count, 2) has the rotors of the joints that are `compliant` (count, 2).
    `max_delay` (s) sizes the delay lines; large batches save memory with a small one.
    """

    def __init__(
        self, arm: Arm, period: float, substeps: int, count: int = 1, max_delay: float = MAX_DELAY
    ) -> None:
        self.arm = arm
        self.period = period
        self.substeps = substeps
        self.count = count
        self.max_delay = max_delay
        self.parameters = arm.nominal_batch(count)
        self.measured = np.zeros((count, 4))
        self.limit_reached = np.zeros(count, bool)
        self.gripping = np.ones(count, bool)
        self._payload = np.zeros(count)
        self._torque = np.zeros((substeps, count, 2))
        self._path = np.zeros((substeps + 1, count, 4))
        self.state = self._path[-1]
        self.compliant = np.zeros((count, 2), bool)
        self.transmissions = np.zeros((count, 2), TRANSMISSION_DTYPE)
        self._has_flex = False
        self._rotor_path = np.zeros_like(self._path)
        self._rigid = (
            self.parameters
        )  # what is left when the compliant joints' rotors are taken out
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
        state[:, :2] = position
        state[:, 2:] = velocity
        if not np.isfinite(state).all():
            raise InputError("the start position and velocity must be finite")
        self._store(parameters, rows, gripping)
        self._path[:, rows] = state
        self._load(rows)
        drawn = self._rigid[rows]
        gain = drawn["motor_gain"]
        limit = self.arm.torque_limit
        holding = holding_torque(rigid_body(self.arm, drawn), state[:, :2])
        command = np.clip(holding / np.maximum(gain, 1e-9), -limit, limit)
        motors = np.zeros((len(rows), 2), MOTOR_DTYPE)
        motors["torque"] = gain * command
        motors["slack"] = np.sign(command) * drawn["backlash"] / 2
        if self._has_flex:
            self._wind_up(rows, motors["torque"], self.compliant[rows])
            state = self._at_encoders()[-1, rows]
        state[:, :2] += motors["slack"]
        self._motors[rows] = motors
        self._streams[rows] = seeds
        self._commands[rows] = command[:, None]
        self._samples[rows] = state[:, None]
        self.limit_reached[rows] = False
        self._sense(rows)
        return self.measured

    def set_parameters(self, parameters: np.ndarray, rows: np.ndarray | None = None) -> None:
        """Swap the dynamics of the arms `rows` (default: all) in mid-motion."""
        rows = self._all if rows is None else rows
        was_rigid = ~self.compliant[rows]
        self._store(parameters, rows, self.gripping[rows])
        if self._has_flex:
            self._wind_up(rows, self._motors["torque"][rows], was_rigid & self.compliant[rows])
        self._load(rows)

    def grip(self, closed: ArrayLike) -> None:
        """Take on each arm's payload or let go of it, at once. `closed` is (count,), or one."""
        rows = np.flatnonzero(self.gripping != closed)
        if len(rows):
            self.gripping[:] = closed
            self.parameters["payload"] = self._payload * self.gripping
            self._rigid["payload"] = self.parameters["payload"]
            self._load_payload(rows)

    def check(self, parameters: np.ndarray) -> np.ndarray:
        """Refuse records (n,) that this simulator cannot run, and say which joints (n, 2) flex."""
        check_parameters(parameters)
        if longest_delay(parameters) > self.max_delay:
            raise InputError(f"this simulator was built for delays of up to {self.max_delay:g} s")
        if not parameters["compliance"].any():
            return np.zeros((parameters.size, 2), bool)
        ringing = resonance(self.arm, parameters)
        compliant = ringing <= RIGID_ABOVE
        fastest = flex_rate(ringing, parameters["compliance_damping"])[compliant].max(initial=0.0)
        if fastest * self.period / self.substeps > _LONGEST_FLEX_STEP:
            raise InputError(
                f"this compliance needs task.substeps of {math.ceil(fastest * self.period)}, and "
                f"the simulator was started with {self.substeps}"
            )
        return compliant

    def step(self, torque: np.ndarray) -> np.ndarray:
        """Command `torque` (count, 2) in N m for one period, and return `measured`."""
        torque = np.ascontiguousarray(torque, float)
        if torque.shape != (self.count, 2):
            raise InputError(f"the torque needs the shape {(self.count, 2)}, not {torque.shape}")
        if not actuate(
            self._rigid,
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
        if self._has_flex:
            self._rotor_path[0] = self._rotor_path[-1]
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
        """Give the engine `_rigid` and `state` for these arms."""

    @abstractmethod
    def _integrate(self) -> None:
        """Fill `_path[1:]` from `_path[0]`, under `_torque`, damping, springs and friction.

        With `_has_flex`, each step's torque first passes `transmit`, which fills `_rotor_path`.
        """

    def _load_payload(self, rows: np.ndarray) -> None:
        """`_load`, where only the payload has changed."""
        self._load(rows)

    def _store(self, parameters: np.ndarray, rows: np.ndarray, gripping: ArrayLike) -> None:
        self.compliant[rows] = self.check(parameters)
        self.gripping[rows] = gripping
        self._payload[rows] = parameters["payload"]
        self.parameters[rows] = parameters
        self.parameters["payload"][rows] *= self.gripping[rows]
        self._has_flex = bool(self.compliant.any())
        self._rigid = self.parameters
        if self._has_flex:
            describe(self.transmissions, self.parameters, self.compliant)
            self._rigid = self.parameters.copy()
            self._rigid["rotor_inertia"][self.compliant] = 0.0
            self._rigid["backlash"][self.compliant] = 0.0
            self._rigid["friction"][self.compliant] *= 1 - ROTOR_FRICTION

    def _wind_up(self, rows: np.ndarray, torque: np.ndarray, joints: np.ndarray) -> None:
        """Move the rotors `joints` (n, 2) with their links, twisted to pass `torque` (n, 2)."""
        rotors = self.transmissions[rows]
        links = self.state[rows]
        lead = torque * self.parameters["compliance"][rows] + np.sign(torque) * rotors["half_gap"]
        rotors["angle"][joints] = (links[:, :2] + lead)[joints]
        rotors["speed"][joints] = links[:, 2:][joints]
        self.transmissions[rows] = rotors
        self._rotor_path[:, rows] = np.hstack([rotors["angle"], rotors["speed"]])

    def _at_encoders(self) -> np.ndarray:
        """`_path` on the motors' side of the springs."""
        if not self._has_flex:
            return self._path
        return np.where(np.tile(self.compliant, 2), self._rotor_path, self._path)

    def _sense(self, rows: np.ndarray) -> None:
        sense(
            self.parameters,
            self._motors,
            self._samples,
            self._streams,
            self._at_encoders(),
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

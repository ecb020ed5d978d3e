"""The emulator's arm: simulated motors that hold their last command for ever, and can be broken."""

import math
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from sim2arm.arm.dynamics import holding_torque, rigid_body
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment
from sim2arm.hardware.driver import Pair, Reading
from sim2arm.hardware.emulation.faults import FAULTS, strikes
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.sim.simulator import Simulator

_LEAST_FRICTION = 0.02  # N m, as in any gear. With none, a parked arm would creep off for minutes
_HALF_BENT = 0.6  # rad: the elbow's start, clear of the straight arm's singularity


class Plant:
    """Commands and readings are in the motors' own signs, zeros and order, as `hardware` has them.

    `simulator` must be for one arm; its period is the plant's step. `time` starts at 0 s.
    `geared` motors have to be homed, so the arm then starts in its rest pose.
    """

    def __init__(self, experiment: Experiment, simulator: Simulator, geared: bool) -> None:
        self.simulator = simulator
        self.time = 0.0
        self._steps = 0
        settings = experiment.hardware
        self._settings = settings
        domain = getattr(experiment, f"{settings.emulator.dynamics}_domain")
        self.parameters = domain.sample(np.random.default_rng(settings.emulator.seed), 1)
        self.parameters["friction"] = np.maximum(
            self.parameters["friction"], geared * _LEAST_FRICTION
        )
        self.faults: set[str] = set()
        self.on_command: Callable[[np.ndarray], None] = lambda acting: None
        self._queue: deque[tuple[float, np.ndarray]] = deque()
        self._acting = np.zeros((2, 2))  # the torque, then the damping, of each joint
        self._last: Reading | None = None
        limits = SafetyLimits(experiment)
        self._rest_pose = limits.rest_pose
        start = self._rest_pose if geared else _resting_pose(limits)
        self._place(np.array(settings.emulator.start or start), not experiment.setup.has_gripper)
        self._body = rigid_body(simulator.arm, self.parameters[0])
        self.set_faults(settings.emulator.faults)

    def set_faults(self, faults: Iterable[str]) -> None:
        """Replace the active FAULTS."""
        faults = set(faults)
        for name in faults - FAULTS.keys():
            raise InputError(unknown_name("fault", name, FAULTS))
        if strikes(faults, "to_rest_pose"):
            self._place(self._rest_pose, bool(self.simulator.gripping[0]))
        changed = faults ^ self.faults
        self.faults = faults
        if "blocked" in changed:
            self.simulator.set_parameters(self._without_delay())
        sign = np.array(self._settings.sign, float)
        order = [0, 1]
        self._sign = sign * (1, -1 if "flipped_sign" in faults else 1)
        self._gain = self._sign / self._settings.torque_scale
        self._gain[0] *= -1 if "reversed_torque" in faults else 1
        self._read_order = order[::-1] if "swapped_joints" in faults else order
        self._write_order = self._read_order[:: -1 if "swapped_commands" in faults else 1]

    def command(self, effort: Pair, damping: Pair = (0.0, 0.0)) -> None:
        """Take a command now. It acts after the arm's delay, and until the next one."""
        if "cut_link" not in self.faults:
            values = np.array([effort, damping])[:, self._write_order]
            values *= (self._gain, abs(self._gain))
            self._queue.append((self.time + float(self.parameters["delay"][0]), values))
            self.on_command(values)

    def advance(self, until: float) -> None:
        """Step the physics to the step nearest to `until` s."""
        simulator = self.simulator
        step = self.simulator.period
        while self.time + step / 2 <= until:
            self._steps += 1
            self.time = self._steps * step
            mean = self._acting
            while self._queue and self._queue[0][0] < self.time:
                began, values = self._queue.popleft()
                mean = mean + (values - self._acting) * min((self.time - began) / step, 1.0)
                self._acting = values
            effort, damping = mean
            velocity = simulator.state[:, 2:]
            torque = effort - damping * velocity * ~simulator.compliant
            # A rotor on a spring is too light to be damped from outside the physics step.
            simulator.transmissions["motor_damping"] = damping * self.parameters["motor_gain"]
            if "gravity_compensation" in self.faults:
                weight = holding_torque(self._body, simulator.state[0, :2])
                torque += weight / self.parameters["motor_gain"]
            simulator.step(torque)

    def reading(self, stamp: float) -> Reading | None:
        """What the motors report now, if anything. The one-frame faults then clear themselves."""
        faults = self.faults
        if strikes(faults, "lost_frame"):
            return None
        if "no_state" in faults or "cut_link" in faults:
            return None
        if self._last and faults & {"frozen_stamps", "frozen_readings"}:
            return self._last if "frozen_stamps" in faults else self._last._replace(stamp=stamp)
        measured = self.simulator.measured[0]
        position = self._sign * (measured[:2] - self._settings.offset)
        position[0] += math.tau if "whole_turn" in faults else 0.0
        velocity = self._sign * measured[2:] / (3 if "velocity_scale" in faults else 1)
        error = "overheated" if "motor_error" in faults else None
        order = self._read_order
        self._last = Reading(stamp, position[order].tolist(), velocity[order].tolist(), error)
        if strikes(faults, "garbled_frame"):
            return Reading(stamp, (-11.0, 7.0), (20.0, -20.0), "garbled")
        return self._last

    def _place(self, pose: np.ndarray, gripping: bool) -> None:
        seed = self._settings.emulator.seed
        self.simulator.reset(self._without_delay(), pose[None], seed, gripping=gripping)

    def _without_delay(self) -> np.ndarray:
        """The simulator's parameters. The delay is the link's: a motor's own damping has none."""
        parameters = self.parameters.copy()
        parameters["delay"] = 0.0
        if "blocked" in self.faults:
            parameters["friction"] = 100 * self.simulator.arm.torque_limit
        return parameters


def _resting_pose(limits: SafetyLimits) -> np.ndarray:
    """Where a limp arm stays: hanging, or else in the middle of the task's starts."""
    arm = limits.arm
    low, high = np.transpose(limits.experiment.task.start)
    pose = (low + high) / 2 + (0.0, min(_HALF_BENT, (high[1] - low[1]) / 4))
    if limits.hangs:  # not `hanging_pose`: with one joint on its stop, the other hangs elsewhere
        for _ in range(2000):  # downhill, in steps that no slope can overshoot
            step = 0.2 * limits.gravity_torque(pose) / limits.max_gravity_torque
            pose = np.clip(pose - step, arm.lower, arm.upper)
    return pose


def make_plant(
    experiment: Experiment,
    engine: Callable[..., Simulator],
    step: float,
    geared: bool = False,
) -> Plant:
    """The experiment's emulated arm, stepped every `step` s by `engine`."""
    substeps = math.ceil(experiment.substeps * step / experiment.setup.period - 1e-9)
    return Plant(experiment, engine(experiment.nominal_arm, step, substeps), geared)

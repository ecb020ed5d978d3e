"""What the fits to preflight's pulses share. The arm moves too little for its inertia to change."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

import numpy as np

from sim2arm.hardware.preflight.pulser import Samples

MAX_DELAY = 0.25  # s: the longest loop delay that a fit tries
STEP = 0.005  # s, of the grid that the readings are put on
CONTACT_ANGLE = 0.006  # rad: less travel counts as none, and less distance to a stop as contact
SLIP_SPEED = 0.03  # rad/s at which friction counts as sliding


class JointDynamics(NamedTuple):
    """One joint's equation of motion, in commanded torque."""

    inertia: np.ndarray  # (2,), kg m^2: its row of the mass matrix
    friction: float  # N m
    damping: float  # N m s/rad


class Scale(NamedTuple):
    """A regression's slope. Errors in the angles shrink it, by `r_squared` at the most."""

    slope: float
    r_squared: float


class PulseFit(ABC):
    """Every signal is smoothed by one window, which keeps the equations of motion true."""

    delay: float
    """In s, from a command to the reading that shows it."""
    mobility: np.ndarray
    """(2, 2): each joint's acceleration, by row, for one N m on each joint."""
    explained: float
    """The share of the accelerations' variance that the torques and friction explain."""
    decay = 0.0
    """In 1/s: the rate at which damping and friction take speed away, summed over the joints."""
    flexes = np.zeros(2, bool)
    """Which joints' encoders move apart from their links."""
    twist = np.zeros(2)
    """How far they do so during the pulses, backlash included, over the links' own travel."""

    def __init__(self, samples: Samples, sent: np.ndarray, window: float) -> None:
        """`sent` (m, 3) has times, and the torques held from then on. `window` is in s."""
        self._window = window
        self._time = np.arange(samples.time[0], samples.time[-1], STEP)
        self._position = _resample(self._time, samples.time, samples.position)
        self._velocity = _resample(self._time, samples.time, samples.velocity)
        self._sent_at = sent[:, 0]
        impulses = sent[:-1, 1:] * np.diff(self._sent_at)[:, None]
        self._impulses = np.vstack([[0, 0], np.cumsum(impulses, axis=0)])
        self.pose = np.median(self._position, axis=0)
        self.travel = np.ptp(self._smooth(self._position), axis=0)

    @abstractmethod
    def joint_dynamics(self, joint: int) -> JointDynamics | None:
        """None if the joint did not move freely for long enough."""

    def fits_both_joints(self) -> bool:
        """Whether `joint_dynamics` finds an inertia for each joint."""
        return all(
            (each := self.joint_dynamics(joint)) and each.inertia[joint] > 0 for joint in (0, 1)
        )

    def velocity_scale(self, joint: int, backlash: bool = False) -> Scale:
        """The reported velocity over the rate at which the angle changes.

        With `backlash`, the angle may also step whenever the torque changes sign.
        """
        change = self._slope(self._position[:, [joint]])
        reported = self._smooth(self._velocity[:, [joint]])
        others = [derivative(change)]  # a filter makes the velocity lag
        if backlash:
            others = [derivative(reported), self._slope(self._backlash_side(joint))]
        pair = self._smooth(np.hstack([change, reported]))
        columns = self._smooth(np.hstack(others))
        pair = pair - columns @ np.linalg.lstsq(columns, pair, rcond=None)[0]
        (angles, shared), (_, velocities) = pair.T @ pair + 1e-30
        return Scale(float(shared / angles), float(shared**2 / (angles * velocities)))

    def _backlash_side(self, joint: int) -> np.ndarray:
        """The sign (n, 1) of the last torque that acted on `joint`: the side of its backlash."""
        impulse = self._impulse_at(self._time - self.delay)[:, joint]
        sign = np.sign(np.diff(impulse, prepend=impulse[0]).round(9))
        latest = np.maximum.accumulate(np.arange(len(sign)) * (sign != 0))
        return sign[latest, None]

    def _impulse_at(self, times: np.ndarray) -> np.ndarray:
        """The torques' integrals (n, 2) in N m s."""
        return _resample(times, self._sent_at, self._impulses)

    def _smooth(self, values: np.ndarray) -> np.ndarray:
        return smooth(values, self._window, "valid")

    def _slope(self, values: np.ndarray) -> np.ndarray:
        return self._smooth(derivative(values))


def smooth(values: np.ndarray, window: float, mode: Literal["valid", "same"]) -> np.ndarray:
    """Columns (n, k) under a Hann window of `window` s: without the ends, or as many rows."""
    weights = np.hanning(2 * round(window / STEP / 2) + 1)
    weights /= weights.sum()
    return np.transpose([np.convolve(column, weights, mode) for column in values.T])


def derivative(values: np.ndarray) -> np.ndarray:
    """Of columns on the grid, per s."""
    return np.gradient(values, STEP, axis=0)


def _resample(grid: np.ndarray, times: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return np.transpose([np.interp(grid, times, joint) for joint in pairs.T])

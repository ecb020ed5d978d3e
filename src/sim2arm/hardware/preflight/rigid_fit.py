"""Linear fits of a rigid arm to preflight's pulses."""

import numpy as np

from sim2arm.hardware.preflight.pulse_fit import (
    CONTACT_ANGLE,
    MAX_DELAY,
    SLIP_SPEED,
    STEP,
    JointDynamics,
    PulseFit,
    derivative,
)
from sim2arm.hardware.preflight.pulser import Samples
from sim2arm.hardware.state_filter import StateFilter

_WINDOW = 0.06  # s of the Hann window that smooths every signal
_SLIDING_SHARE = 0.15  # of a joint's top speed: below it, friction may be holding the joint
_MAX_NEGATIVE_DECAY = 5.0  # 1/s of negative `decay` that noise or a poor fit can show
_LEAST_ROWS = 24  # of free motion, for a joint's regression
_MAX_ROWS = 400  # neighbours are much alike after smoothing


class RigidFit(PulseFit):
    """It assumes nothing of the wiring or of gravity, and tries every delay."""

    def __init__(self, state_filter: StateFilter, samples: Samples, sent: np.ndarray) -> None:
        super().__init__(samples, sent, _WINDOW)
        limits = state_filter.limits
        arm = state_filter.limits.arm
        position = self._position
        velocity = self._velocity
        self._acceleration = self._slope(velocity)
        self._weight = self._smooth(limits.gravity_torque(position))
        self._coriolis = self._smooth(limits.coriolis(position, velocity))
        # Which way a joint slides is read from whichever signal has less noise.
        angle_is_cleaner = state_filter.noise.position / STEP < state_filter.noise.velocity
        sliding = np.where(angle_is_cleaner, derivative(position), velocity)
        self._speed = self._smooth(sliding)
        self._friction = self._smooth(np.tanh(sliding / SLIP_SPEED))
        touching = (position < arm.lower + CONTACT_ANGLE) | (position > arm.upper - CONTACT_ANGLE)
        touching = self._smooth(touching * 1.0)
        speed = self._smooth(abs(sliding))
        self._free = (speed > _SLIDING_SHARE * speed.max(axis=0)) & (touching < 0.02)

        delays = np.arange(0.0, MAX_DELAY, STEP / 2)
        # Smoothed once for each half step, and then only shifted: this runs between two ticks.
        lead = len(delays) // 2
        count = len(speed)
        grid = self._time[0] + STEP * np.arange(-lead, len(self._time))
        smoothed = [self._slope(self._impulse_at(grid - half)) for half in (0.0, STEP / 2)]
        shifts = [smoothed[k % 2][lead - k // 2 :][:count].T for k in range(len(delays))]
        # The quiet rows tell a delay from the one, half a cycle off, that flips every sign.
        rows = np.flatnonzero(touching.sum(axis=1) == 0)
        rows = rows if len(rows) >= 4 * _LEAST_ROWS else np.arange(count)
        rows = rows[:: 1 + len(rows) // _MAX_ROWS]
        torques = np.array([shift[:, rows] for shift in shifts])
        slopes, errors, decay = self._regress(torques, rows)
        # Under heavy damping the speed follows the torque, and a slightly longer delay fits as well
        # with every sign flipped. That arm would have negative damping, and no real one does.
        is_active = decay < -_MAX_NEGATIVE_DECAY
        misfit = np.log(errors + 1e-3).sum(axis=1)
        best = int(np.lexsort((misfit, is_active))[0])
        self._torque = shifts[best].T
        self.delay = float(delays[best])
        self.mobility = slopes[best].T
        self.decay = float(decay[best])
        self.explained = 1 - float(errors[best].min())

    def _regress(
        self, torques: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the accelerations to each of the torques (k, 2, n): the slopes (k, 2, 2), the
        unexplained shares (k, 2), and the `decay` (k,)."""
        others = np.column_stack([self._friction, self._speed, self._weight])[rows]
        others = np.column_stack([others, np.ones(len(rows))])
        accelerations = self._acceleration[rows]
        spread = accelerations.var(axis=0) * len(accelerations) + 1e-30
        # With the other causes projected out, each delay needs only a 2 by 2 solve.
        basis, sizes, _ = np.linalg.svd(others, full_matrices=False)
        basis = basis[:, sizes > 1e-12 * sizes[0]]
        accelerations = accelerations - basis @ (basis.T @ accelerations)
        shared = torques @ basis
        overlap = np.einsum("kin,kjn->kij", torques, torques) - shared @ shared.transpose(0, 2, 1)
        cross_products = torques @ accelerations
        slopes = np.linalg.pinv(overlap) @ cross_products
        errors = ((accelerations**2).sum(axis=0) - (slopes * cross_products).sum(axis=1)) / spread
        # What the torques leave of the accelerations, against the speeds alone.
        by_speed = np.linalg.pinv(self._speed[rows] - self._speed[rows].mean(axis=0))
        drag = by_speed @ self._acceleration[rows] - by_speed @ torques.transpose(0, 2, 1) @ slopes
        return slopes, errors, -np.trace(drag, axis1=1, axis2=2)

    def joint_dynamics(self, joint: int) -> JointDynamics | None:
        rows = self._free[:, joint]
        if rows.sum() < _LEAST_ROWS or self.travel[joint] <= CONTACT_ANGLE:
            return None
        # Noise in the accelerations would shrink a plain regression: the torques are instruments.
        shared = [self._speed[:, joint], np.ones(len(rows))]
        own = [self._weight[:, joint], self._friction[:, joint]]
        design = np.column_stack([self._acceleration, *own, *shared])[rows]
        instruments = np.column_stack([self._torque, self._friction, self._weight, *shared])[rows]
        expected = instruments @ np.linalg.lstsq(instruments, design, rcond=1e-9)[0]
        wanted = (self._torque - self._coriolis)[rows, joint]
        *inertia, _, friction, damping, _ = np.linalg.lstsq(expected, wanted, rcond=None)[0]
        return JointDynamics(np.array(inertia), friction, damping)

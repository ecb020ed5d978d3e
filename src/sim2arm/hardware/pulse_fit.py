"""Linear fits to preflight's pulses. The arm moves too little for its mass matrix to change."""

import numpy as np

from sim2arm.hardware.envelope import Envelope

MAX_DELAY = 0.25  # s
_STEP, _WINDOW = 0.005, 0.06  # s
_CONTACT = 0.006  # rad
_SLIP = 0.03  # rad/s at which friction counts as sliding
_STIRRING = 0.15  # of a joint's top speed: below it, friction may be holding the joint
_ENOUGH, _MAX_ROWS = 24, 400  # rows; neighbours are much alike after smoothing


class PulseFit:
    """Every signal is smoothed by one window, which keeps the equations of motion true.

    delay: s from a command to the reading that shows it.
    mobility: (2, 2), each joint's acceleration, by row, for one N m on each joint.
    explained: the share of the accelerations' variance that the torques and friction explain.
    """

    def __init__(self, envelope: Envelope, states: np.ndarray, sent: np.ndarray) -> None:
        """`states` (n, 5): time, angles, velocities. `sent` (m, 3): time, and the torques held."""
        arm = envelope.arm
        self._time = np.arange(states[0, 0], states[-1, 0], _STEP)
        columns = [np.interp(self._time, states[:, 0], row) for row in states.T[1:]]
        self._position, self._velocity = position, velocity = np.hsplit(np.transpose(columns), 2)
        self.pose, self.travel = np.median(position, axis=0), np.ptp(_smooth(position), axis=0)
        self._acceleration, self._weight = _slope(velocity), _smooth(envelope.weight(position))
        self._coriolis = _smooth(envelope.coriolis(position, velocity))
        # Which way a joint slides is read from whichever signal has less noise.
        sharper = envelope.most["position_noise"] / _STEP < envelope.most["velocity_noise"]
        sliding = np.where(sharper, np.gradient(position, _STEP, axis=0), velocity)
        self._speed, self._friction = _smooth(sliding), _smooth(np.tanh(sliding / _SLIP))
        touching = (position < arm.lower + _CONTACT) | (position > arm.upper - _CONTACT)
        speed = _smooth(abs(sliding))
        self._free = (speed > _STIRRING * speed.max(axis=0)) & (_smooth(touching * 1.0) < 0.02)

        delays = np.arange(0.0, MAX_DELAY, _STEP / 2)
        sent_at, torque = sent[:, 0], sent[:, 1:]
        impulses = np.vstack([[0, 0], np.cumsum(torque[:-1] * np.diff(sent_at)[:, None], axis=0)])
        # Smoothed once for each half step, and then only shifted: this runs between two ticks.
        lead, count = len(delays) // 2, len(speed)
        grid = self._time[0] + _STEP * np.arange(-lead, len(self._time))
        smoothed = [
            _slope(np.transpose([np.interp(grid - half, sent_at, joint) for joint in impulses.T]))
            for half in (0.0, _STEP / 2)
        ]
        shifts = [smoothed[k % 2][lead - k // 2 :][:count].T for k in range(len(delays))]
        # The quiet rows tell a delay from the one, half a cycle off, that flips every sign.
        rows = _smooth(touching.any(axis=1) * 1.0) == 0
        rows = rows if rows.sum() >= 4 * _ENOUGH else np.ones_like(rows)
        rows = np.flatnonzero(rows)[:: 1 + rows.sum() // _MAX_ROWS]
        slopes, errors = self._regress(np.array([shift[:, rows] for shift in shifts]), rows)
        best = int(np.log(errors + 1e-3).sum(axis=1).argmin())
        self.delay, self._torque = float(delays[best]), shifts[best].T
        self.mobility, self.explained = slopes[best].T, 1 - float(errors[best].min())

    def _regress(self, causes: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Fit the accelerations to each of the torques (k, 2, n): slopes and unexplained shares."""
        others = np.column_stack([self._friction, self._speed, self._weight])[rows]
        others = np.column_stack([others, np.ones(len(rows))])
        effects = self._acceleration[rows]
        spread = effects.var(axis=0) * len(effects) + 1e-30
        # With the other causes projected out, each delay needs only a 2 by 2 solve.
        basis, sizes, _ = np.linalg.svd(others, full_matrices=False)
        basis = basis[:, sizes > 1e-12 * sizes[0]]
        effects, shared = effects - basis @ (basis.T @ effects), causes @ basis
        overlap = np.einsum("kin,kjn->kij", causes, causes) - shared @ shared.transpose(0, 2, 1)
        pushes = causes @ effects
        slopes = np.linalg.pinv(overlap) @ pushes
        return slopes, ((effects**2).sum(axis=0) - (slopes * pushes).sum(axis=1)) / spread

    def velocity_scale(self, joint: int) -> float:
        """The reported velocity over the rate at which the angle changes."""
        change = _slope(self._position[:, [joint]])
        # Angles alone are smooth enough to be the regressors; a filter makes the velocity lag.
        columns = _smooth(np.hstack([change, np.gradient(change, _STEP, axis=0)]))
        reported = _smooth(_smooth(self._velocity[:, joint]))
        return float(np.linalg.lstsq(columns, reported, rcond=None)[0][0])

    def slides(self, joint: int) -> bool:
        """Whether the joint moved freely for long enough to be weighed."""
        return bool(self._free[:, joint].sum() >= _ENOUGH and self.travel[joint] > _CONTACT)

    def weigh(self, joint: int) -> np.ndarray:
        """The joint's row (2,) of the effective mass matrix, in kg m^2.

        Noise in the accelerations would shrink a plain regression, so the torques are instruments.
        """
        rows = self._free[:, joint]
        shared = [np.ones(len(rows)), self._speed[:, joint]]
        own = [self._weight[:, joint], self._friction[:, joint]]
        design = np.column_stack([self._acceleration, *own, *shared])[rows]
        instruments = np.column_stack([self._torque, self._friction, self._weight, *shared])[rows]
        expected = instruments @ np.linalg.lstsq(instruments, design, rcond=1e-9)[0]
        wanted = (self._torque - self._coriolis)[rows, joint]
        return np.linalg.lstsq(expected, wanted, rcond=None)[0][:2]


def _smooth(values: np.ndarray) -> np.ndarray:
    """Columns under a Hann window, without the ends."""
    window = np.hanning(round(_WINDOW / _STEP) + 1)
    return np.lib.stride_tricks.sliding_window_view(values, len(window), 0) @ window / window.sum()


def _slope(values: np.ndarray) -> np.ndarray:
    return _smooth(np.gradient(values, _STEP, axis=0))

"""From logs to a fitted model: choose the windows, guess, refine, and choose the optional terms."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from sim2arm.arm.model import Arm
from sim2arm.errors import InputError
from sim2arm.identification.fit.flex.resonance import Resonance, find_resonances
from sim2arm.identification.fit.flex.search import fit_flex
from sim2arm.identification.fit.kernels import TIME
from sim2arm.identification.fit.prediction import (
    POSITIONS,
    STEP,
    TORQUES,
    VELOCITIES,
    WINDOW,
    Model,
    Windows,
)
from sim2arm.identification.fit.regression import check_reading, linear_weights, regress
from sim2arm.identification.fit.solver import Linearized, Solver
from sim2arm.identification.fit.unknowns import Unknowns, prior_cost
from sim2arm.identification.logs.log import Log

_MAX_WINDOWS = 600  # more would only sharpen estimates that the ranges' floors already outweigh
_MIN_ROWS = 5  # of a window
_MIN_MOTION = 2.0  # s for which each joint must move
_MIN_SWING = 0.05  # rad that each joint must cover
_GROWTH = 3.3  # a window lasts at most this many of a falling link's time constants
_AT_STOP = 0.003  # rad from a joint limit, within which a reading counts as touching it
_FOLDS = 5  # of the cross-validation that admits an optional term


@dataclass(frozen=True)
class Fit:
    """A converged solver, its cost's shape at the optimum, and the sensors' noise (4,)."""

    solver: Solver
    linear: Linearized
    noise: np.ndarray
    horizon: float  # s: the length of the windows
    resonances: list[Resonance]

    @property
    def model(self) -> Model:
        """The fitted arm."""
        return self.solver.model


def fit_logs(arm: Arm, logs: list[Log], may_flex: bool = True) -> Fit:
    """Fit `arm` to `logs`, or raise an InputError that says why they cannot show its dynamics."""
    rows = Windows.of([_in_step(log) for log in logs])
    noise = _noise(logs)
    row_time = max(float(np.median(np.diff(log.time))) for log in logs)
    brief = _usable(arm, rows, max(WINDOW / 2, _MIN_ROWS * row_time), noise)
    _check_motion(arm, brief, noise)
    sampled = brief.sample_rows(_MIN_ROWS).ravel()
    torque = np.sqrt(np.mean(rows.drive[sampled, TORQUES] ** 2, axis=0))
    if not torque.any():
        raise InputError("the torques are all zero, and motion alone cannot show an arm's mass")
    speed = np.sqrt(np.mean(rows.state[sampled, VELOCITIES] ** 2, axis=0))
    unknowns = Unknowns(arm, torque + 0.05 * torque.max(), speed, logs)
    scores = _first_guess(unknowns, brief)

    body = unknowns.model(scores).body
    weight = math.hypot(body.gravity_x, body.gravity_y) * math.hypot(body.moment2_x, body.moment2_y)
    falling = math.sqrt(weight / (body.inertia2 + body.rotor2))
    horizon = WINDOW if falling * WINDOW < _GROWTH else _GROWTH / falling
    for length in np.maximum([horizon / 3, horizon], (_MIN_ROWS + 1) * row_time):
        windows = _usable(arm, rows, length, noise)
        solver = Solver(unknowns, windows, scores, noise, min(STEP, horizon / 250))
        solver.free |= scores != 0
        solver.solve()
        scores = solver.scores
    everything = np.ones(len(unknowns), bool)
    while (term := _best_term(solver, solver.linearize(everything))) is not None:
        solver.free[term] = True
        solver.solve()
    resonances = find_resonances(logs)
    if may_flex and (flexible := fit_flex(solver, noise, resonances)):
        solver = flexible
    else:
        solver.anchor_starts()
        solver.solve()
    return Fit(solver, solver.linearize(solver.free), noise, float(length), resonances)


def check_log(arm: Arm, log: Log) -> None:
    """Raise an InputError if one log's signs, order or units are clearly wrong."""
    length = max(WINDOW / 2, _MIN_ROWS * float(np.median(np.diff(log.time))))
    noise = _noise([log])
    windows = _usable(arm, Windows.of([log]), length, noise)
    if (_moving_time(windows, noise) >= _MIN_MOTION).all() and log.torque.any():
        check_reading(arm, windows, log.name)


def _in_step(log: Log) -> Log:
    """The log with its speeds moved back to the time of its angles."""
    if not log.velocity_lag:
        return log
    speeds = [np.interp(log.time + log.velocity_lag, log.time, each) for each in log.velocity.T]
    return replace(log, velocity=np.transpose(speeds))


def _noise(logs: list[Log]) -> np.ndarray:
    """The standard deviations (4,) of positions and speeds, from their fourth differences."""
    pieces = [
        np.diff(np.hstack([log.position[rows], log.velocity[rows]]), 4, axis=0)
        for log in logs
        for rows in (slice(first, first + 2000) for first in range(0, len(log.time), 20_000))
    ]
    sizes = abs(np.concatenate(pieces))
    noise = np.quantile(sizes, 0.68, axis=0) / math.sqrt(70)
    if not all(log.measured_velocity for log in logs):
        row_time = min(np.median(np.diff(log.time)) for log in logs)
        noise[VELOCITIES] = np.maximum(noise[VELOCITIES], noise[POSITIONS] / row_time)
    return np.maximum(noise, [1e-5, 1e-5, 1e-3, 1e-3])


def _swings(windows: Windows, noise: np.ndarray) -> np.ndarray:
    """Whether each joint moves in each window, (count, 2)."""
    return (
        np.ptp(windows.state[windows.sample_rows(_MIN_ROWS), POSITIONS], axis=1)
        > 6 * noise[POSITIONS] + 2e-3
    )


def _moving_time(windows: Windows, noise: np.ndarray) -> np.ndarray:
    """For how long (s) each joint moves."""
    time = windows.drive[:, TIME]
    spans = windows.spans
    return (time[spans["last"]] - time[spans["first"]]) @ _swings(windows, noise)


def _usable(arm: Arm, rows: Windows, length: float, noise: np.ndarray) -> Windows:
    """Half-overlapping windows in which the arm moves and no joint rests on its stop."""
    spans = np.concatenate([rows.cut(length, shift).spans for shift in (0.0, length / 2)])
    spans = np.sort(spans[spans["last"] - spans["first"] >= _MIN_ROWS - 1], order="first")
    spans = spans[_swings(rows.having(spans), noise).any(axis=1)]
    gaps = np.minimum(
        abs(rows.state[:, POSITIONS] - arm.lower), abs(rows.state[:, POSITIONS] - arm.upper)
    )
    touches = np.r_[0, np.cumsum((gaps < _AT_STOP).any(axis=1))]
    spans = spans[touches[spans["last"] + 1] == touches[spans["first"]]]
    # At random, since every n-th window could meet a periodic motion always in the same phase.
    chosen = np.random.default_rng(0).permutation(len(spans))[:_MAX_WINDOWS]
    return rows.having(spans[np.sort(chosen)])


def _check_motion(arm: Arm, windows: Windows, noise: np.ndarray) -> None:
    swing = np.ptp(windows.state[:, POSITIONS], axis=0)
    for joint, seconds in enumerate(_moving_time(windows, noise) / 2):
        if seconds < _MIN_MOTION or swing[joint] < _MIN_SWING:
            raise InputError(
                f"the logs show too little motion: joint {arm.joint_names[joint]!r} moves for "
                f"{seconds:.1f} s, over {swing[joint]:.2g} rad. Both joints must move, clear of "
                "their stops and with no gaps in the log, as in `sim2arm record`"
            )


def _first_guess(unknowns: Unknowns, windows: Windows) -> np.ndarray:
    """The possible arm, nearest to the URDF's, that has the regression's weights."""
    estimate = regress(unknowns.arm, windows)
    free = unknowns.required
    scores = np.zeros(len(unknowns))

    def residuals(values: np.ndarray) -> np.ndarray:
        scores[free] = values
        error = linear_weights(unknowns.model(scores)) - estimate.weights
        return np.r_[estimate.matrix @ error / 3, np.sign(values) * np.sqrt(prior_cost(values))]

    low = unknowns.low[free]
    high = unknowns.high[free]
    start = np.clip(0.01, low + 0.01, high - 0.01)
    scores[free] = least_squares(residuals, start, bounds=(low, high), max_nfev=150, ftol=1e-4).x
    echoed = estimate.clearly_late and not windows.spans["commanded"].any()
    for k, unknown in enumerate(unknowns.each):
        if unknown.name == "delay" or (unknown.name == "sensor_delay" and echoed):
            scores[k] = (estimate.delay - unknown.prior) / unknown.spread
    return scores


def _best_term(solver: Solver, linear: Linearized) -> int | None:
    """The optional term that most lowers the error on held-out stretches, if one clearly does."""
    folds = np.array_split(np.arange(len(linear.cost)), _FOLDS)
    hessians = np.array([linear.hessian[fold].sum(axis=0) for fold in folds])
    slopes = np.array([linear.gradient[fold].sum(axis=0) for fold in folds])

    def held_out(free: np.ndarray) -> float:
        cost = linear.cost.sum()
        for hessian, slope in zip(hessians, slopes, strict=True):
            rest = hessians.sum(axis=0) - hessian, slopes.sum(axis=0) - slope
            step = solver.best_step(*rest, free)
            cost += step @ (hessian @ step + 2 * slope)
        return float(cost)

    present = held_out(solver.free)
    best = None
    most = 0.0
    for k in np.flatnonzero(~solver.free).tolist():
        saved = 1 - held_out(solver.free | (np.arange(len(solver.free)) == k)) / present
        if saved > max(most, solver.unknowns.each[k].must_save):
            best = k
            most = saved
    return best

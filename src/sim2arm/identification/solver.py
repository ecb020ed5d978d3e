"""Least squares on multi-step prediction error, by multiple shooting.

Each window's first state is an unknown too. Taking the noisy logged one as exact would favour arms
that forget their start, which are those with too much damping.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from sim2arm.identification.prediction import Windows, bounded
from sim2arm.identification.unknowns import Unknowns, prior_cost, prior_precision

_SAMPLES = 25  # rows of a window that are compared
_NUDGE = 1e-6  # of a prior standard deviation, for derivatives
_START_NUDGE = 1e-7
_OUTLIER = 16.0  # times the median window's squared error, beyond which a window counts ever less
_ITERATIONS = 20
_CONVERGED = 0.1  # fall in cost, where 1 is a standard deviation
_LEAST_ERROR = 1e-5  # rad


@dataclass(frozen=True)
class Linearized:
    """Each window's share of the cost as a quadratic in the scores, with its start eliminated."""

    curvature: np.ndarray  # (windows, unknowns, unknowns)
    slope: np.ndarray  # (windows, unknowns)
    cost: np.ndarray  # (windows,)
    start_step: np.ndarray  # (windows, 4, unknowns + 1): times (step, 1), the starts' best step


class Solver:
    """The fit to one set of windows. `noise` (4,) is that of the logged positions and speeds."""

    def __init__(
        self,
        unknowns: Unknowns,
        windows: Windows,
        scores: np.ndarray,
        noise: np.ndarray,
        step: float,
    ) -> None:
        self.unknowns, self.windows, self.scores = unknowns, windows, scores
        self.free = unknowns.required.copy()
        self.starts = windows.starts
        lengths = windows.spans["last"] - windows.spans["first"] + 1
        self._rows = windows.sample_rows(min(_SAMPLES, int(np.median(lengths))))
        self.logged = windows.state[self._rows, :2]
        self.times = windows.drive[self._rows, 0]
        self._logged_starts, self._noise, self._step = windows.starts, noise, step
        self.errors = self._errors(scores, self.starts)
        self._reweigh()

    def solve(self) -> None:
        """Gauss and Newton's steps on the free unknowns, within bounds, shortened if they fail."""
        damping = 0.0
        for _ in range(_ITERATIONS):
            linear = self.linearize(self.free)
            curvature, slope = linear.curvature.sum(axis=0), linear.slope.sum(axis=0)
            costs = self._costs(self.errors, self.starts)
            before = after = costs.sum() + prior_cost(self.scores).sum()
            while damping < 50:
                step = self.best_step(curvature, slope, self.free, damping)
                scores, starts, errors, costs = self._trial(step, linear)
                after = costs.sum() + prior_cost(scores).sum()
                if after < before:
                    self.scores, self.starts, self.errors = scores, starts, errors
                    damping /= 4
                    break
                damping = max(4 * damping, 1.0)
            self._reweigh()
            if before - after < _CONVERGED:
                return

    def anchor_starts(self) -> None:
        """Hold the starts nearer to the logged ones, as far as the error is the model's and not
        the sensors': free starts would hide such an error, and predictions begin from logged ones.
        """
        self._noise = self._noise / self._repeats.min()

    def best_step(
        self, curvature: np.ndarray, slope: np.ndarray, free: np.ndarray, damping: float = 0.0
    ) -> np.ndarray:
        """The change of the scores that minimizes a quadratic cost plus the prior's."""
        precision = prior_precision(self.scores)
        matrix = (1 + damping) * (curvature + np.diag(precision))
        root = cholesky(matrix[np.ix_(free, free)])
        target = -solve_triangular(root, (slope + precision * self.scores)[free], trans="T")
        bounds = [(end - self.scores)[free] for end in (self.unknowns.low, self.unknowns.high)]
        step = np.zeros(len(slope))
        step[free] = lsq_linear(root, target, bounds, "bvls").x
        return step

    def linearize(self, wanted: np.ndarray) -> Linearized:
        """Differentiate by the unknowns that `wanted` marks; the others get zeros."""
        count, size = len(self.starts), len(self.unknowns)
        changes = np.zeros((4 + size + 1, *self.errors.shape))
        for k, nudge in enumerate(_START_NUDGE * np.eye(4)):
            changes[k] = (self._errors(self.scores, self.starts + nudge) - self.errors) / nudge[k]
        for k in np.flatnonzero(wanted).tolist():
            scores = self.scores + _NUDGE * np.eye(size)[k]
            changes[4 + k] = (self._errors(scores, self.starts) - self.errors) / _NUDGE
        changes[-1] = self.errors
        columns = (changes * self._weights).reshape(len(changes), count, -1).transpose(1, 0, 2)
        # The logged start is one more measurement of the true one.
        measured = np.zeros((count, len(changes), 4))
        measured[:, :4] = np.diag(1 / self._noise)
        measured[:, -1] = (self.starts - self._logged_starts) / self._noise
        columns = np.concatenate([columns, measured], axis=2)
        basis, triangle = np.linalg.qr(columns[:, :4].transpose(0, 2, 1))
        absorbed = columns[:, 4:] @ basis
        left = columns[:, 4:] - absorbed @ basis.transpose(0, 2, 1)
        products = left @ left.transpose(0, 2, 1)
        start_step = -np.linalg.solve(triangle, absorbed.transpose(0, 2, 1))
        return Linearized(
            products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], start_step
        )

    def _trial(self, step: np.ndarray, linear: Linearized) -> tuple[np.ndarray, ...]:
        """Scores, starts, errors and costs after a step. A window may keep its start."""
        scores = self.unknowns.moved(self.scores, step)
        starts = np.array([self.starts, self.starts + linear.start_step @ np.r_[step, 1.0]])
        errors = np.array([self._errors(scores, each) for each in starts])
        costs = np.array([self._costs(*each) for each in zip(errors, starts, strict=True)])
        best = costs.argmin(axis=0), np.arange(len(self.starts))
        return scores, starts[best], errors[best], costs[best]

    def _errors(self, scores: np.ndarray, starts: np.ndarray) -> np.ndarray:
        model = self.unknowns.model(scores)
        zeros = self.unknowns.zeros(scores)[self.windows.spans["log"]]
        starts = starts - np.pad(zeros, ((0, 0), (0, 2)))
        predicted = self.windows.predict(model, starts, self._rows, self._step) + zeros[:, None]
        return bounded(predicted - self.logged)

    def _costs(self, errors: np.ndarray, starts: np.ndarray) -> np.ndarray:
        moved = (starts - self._logged_starts) / self._noise
        return ((errors * self._weights) ** 2).sum(axis=(1, 2)) + (moved**2).sum(axis=1)

    def _reweigh(self) -> None:
        """Scale the errors so that the cost counts independent measurements."""
        squares = np.mean(self.errors**2, axis=1) + _LEAST_ERROR**2
        sizes = (squares / np.median(squares, axis=0)).mean(axis=1)
        self.trust = np.minimum(1.0, _OUTLIER / sizes)
        self.variance = np.mean(squares * self.trust[:, None], axis=0)
        # Noise differs from row to row. A model's error is smooth, so its rows say the same.
        rough = np.mean(np.diff(self.errors, axis=1) ** 2, axis=1) + _LEAST_ERROR**2
        rough = np.mean(rough * self.trust[:, None], axis=0)
        self._repeats = np.clip(4 * self.variance / rough - 1, 1.0, self.errors.shape[1] / 2)
        self._weights = np.sqrt(self.trust[:, None, None] / (self.variance * self._repeats))

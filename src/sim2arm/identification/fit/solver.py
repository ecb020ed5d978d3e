"""Least squares on multi-step prediction error, by multiple shooting.

Each window's first state is an unknown too. Taking the noisy logged one as exact would favour arms
that forget their start, which are those with too much damping.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from sim2arm.identification.fit.kernels import TIME
from sim2arm.identification.fit.prediction import POSITIONS, Model, Windows, bounded
from sim2arm.identification.fit.unknowns import Unknowns, prior_cost, prior_precision

_SAMPLES = 25  # rows of a window that are compared
_DIFFERENCE_STEP = 1e-6  # of a prior standard deviation, for finite differences
_START_DIFFERENCE_STEP = 1e-7  # the same for a window's first state, in its SI units
_OUTLIER = 16.0  # times the median window's squared error, beyond which a window counts ever less
_ITERATIONS = 20
_CONVERGED = 0.1  # fall in cost (chi-squared) in one step, below which the fit has converged
_LEAST_ERROR = 1e-5  # rad: a floor on the residual, so that a noiseless log has finite weights


@dataclass(frozen=True)
class Linearized:
    """Each window's share of the cost as a quadratic in the scores, with its start eliminated."""

    hessian: np.ndarray  # (windows, unknowns, unknowns)
    gradient: np.ndarray  # (windows, unknowns)
    cost: np.ndarray  # (windows,)
    start_step: np.ndarray  # (windows, start, unknowns + 1): times (step, 1), the starts' best step
    start_freedom: float  # the cost that the starts' leeway adds, when models are compared


class Solver:
    """The fit to one set of windows. `noise` (4,) is that of the logged positions and speeds.

    For a compliant arm, four more values say how far the springs' unseen starts may be from rest.
    """

    def __init__(
        self,
        unknowns: Unknowns,
        windows: Windows,
        scores: np.ndarray,
        noise: np.ndarray,
        step: float,
    ) -> None:
        self.unknowns = unknowns
        self.windows = windows
        self.scores = scores
        self.free = unknowns.required.copy()
        self.starts = np.pad(windows.starts, ((0, 0), (0, len(noise) - 4)))
        lengths = windows.spans["last"] - windows.spans["first"] + 1
        self._rows = windows.sample_rows(min(_SAMPLES, int(np.median(lengths))))
        self.logged = windows.state[self._rows, POSITIONS]
        self.times = windows.drive[self._rows, TIME]
        self._logged_starts = self.starts
        self._noise = noise
        self._step = step
        self.errors = self._errors(scores, self.starts)
        self._reweigh()

    @property
    def model(self) -> Model:
        """The arm as it is fitted so far."""
        return self.unknowns.model(self.scores)

    def solve(self, iterations: int = _ITERATIONS) -> None:
        """Levenberg-Marquardt steps on the free unknowns, within their bounds."""
        damping = 0.0
        for _ in range(iterations):
            linear = self.linearize(self.free)
            hessian = linear.hessian.sum(axis=0)
            gradient = linear.gradient.sum(axis=0)
            costs = self._costs(self.errors, self.starts)
            before = costs.sum() + prior_cost(self.scores).sum()
            after = before
            while damping < 50:
                step = self.best_step(hessian, gradient, self.free, damping)
                scores, starts, errors, costs = self._trial(step, linear)
                after = costs.sum() + prior_cost(scores).sum()
                if after < before:
                    self.scores = scores
                    self.starts = starts
                    self.errors = errors
                    damping /= 4
                    break
                damping = max(4 * damping, 1.0)
            self._reweigh()
            if before - after < _CONVERGED:
                return

    def restarted(
        self,
        unknowns: Unknowns,
        scores: np.ndarray,
        noise: np.ndarray | None = None,
        step: float = np.inf,
        every: int = 1,
    ) -> Solver:
        """A new fit to `every` n-th window, with steps of at most `step` s.

        `unknowns` may differ from this fit's in their springs, which are always free.
        """
        windows = self.windows.having(self.windows.spans[::every])
        noise = self._noise if noise is None else noise
        solver = Solver(unknowns, windows, scores, noise, min(step, self._step))
        solver.free[: len(self.free)] = self.free[: len(unknowns)]
        for _ in range(2):  # or the first step would bend the model to starts that are far off
            solver._settle_starts()
        return solver

    def evidence(self, judge: Solver) -> float:
        """The cost by the weights of `judge`, a fit to the same windows, with the starts
        integrated out: a model gains nothing by having more of them."""
        weighed = copy.copy(self)
        weighed._weights = judge._weights
        linear = weighed.linearize(np.zeros_like(self.free))
        return float(linear.cost.sum() + linear.start_freedom)

    def move_to(self, scores: np.ndarray) -> None:
        """Go on from other scores, with the same starts and weights."""
        self.scores = scores
        self.errors = self._errors(scores, self.starts)

    def anchor_starts(self) -> None:
        """Hold the starts nearer to the logged ones, as far as the error is the model's and not
        the sensors': free starts would hide such an error, and predictions begin from logged ones.
        """
        self._noise = self._noise / self._repeats.min()

    def best_step(
        self, hessian: np.ndarray, gradient: np.ndarray, free: np.ndarray, damping: float = 0.0
    ) -> np.ndarray:
        """The change of the scores that minimizes a quadratic cost plus the prior's."""
        precision = prior_precision(self.scores)
        matrix = (1 + damping) * (hessian + np.diag(precision))
        root = cholesky(matrix[np.ix_(free, free)])
        target = -solve_triangular(root, (gradient + precision * self.scores)[free], trans="T")
        bounds = [(end - self.scores)[free] for end in (self.unknowns.low, self.unknowns.high)]
        step = np.zeros(len(gradient))
        step[free] = lsq_linear(root, target, bounds, "bvls").x
        return step

    def linearize(self, wanted: np.ndarray, patterns: np.ndarray | None = None) -> Linearized:
        """Differentiate by the unknowns that `wanted` marks; the others get zeros.

        Each of `patterns` (n, windows, samples, 2) is one more unknown, after the others: the
        multiple of it that is added to the predicted angles.
        """
        count, width = self.starts.shape
        size = len(self.unknowns)
        patterns = np.empty((0, *self.errors.shape)) if patterns is None else patterns
        changes = np.zeros((width + size + len(patterns) + 1, *self.errors.shape))
        for k, perturbation in enumerate(_START_DIFFERENCE_STEP * np.eye(width)):
            changes[k] = (
                self._errors(self.scores, self.starts + perturbation) - self.errors
            ) / perturbation[k]
        for k in np.flatnonzero(wanted).tolist():
            scores = self.scores + _DIFFERENCE_STEP * np.eye(size)[k]
            changes[width + k] = (
                self._errors(scores, self.starts) - self.errors
            ) / _DIFFERENCE_STEP
        changes[width + size : -1] = patterns
        changes[-1] = self.errors
        columns = (changes * self._weights).reshape(len(changes), count, -1).transpose(1, 0, 2)
        # The logged start is one more measurement of the true one.
        measured = np.zeros((count, len(changes), width))
        measured[:, :width] = np.diag(1 / self._noise)
        measured[:, -1] = (self.starts - self._logged_starts) / self._noise
        columns = np.concatenate([columns, measured], axis=2)
        basis, triangle = np.linalg.qr(columns[:, :width].transpose(0, 2, 1))
        absorbed = columns[:, width:] @ basis
        left = columns[:, width:] - absorbed @ basis.transpose(0, 2, 1)
        products = left @ left.transpose(0, 2, 1)
        start_step = -np.linalg.solve(triangle, absorbed.transpose(0, 2, 1))
        freedom = 2 * np.log(abs(triangle.diagonal(axis1=1, axis2=2)) * self._noise).sum()
        return Linearized(
            products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], start_step, freedom
        )

    def _settle_starts(self) -> None:
        linear = self.linearize(np.zeros_like(self.free))
        _, self.starts, self.errors, _ = self._trial(np.zeros_like(self.scores), linear)
        self._reweigh()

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
        starts = starts - np.pad(zeros, ((0, 0), (0, starts.shape[1] - 2)))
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

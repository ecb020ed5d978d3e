"""Finding joint compliance: a spring between rotor and link, seen from an encoder on the rotor.

A cheap test asks whether the angles give way in proportion to the torque. Backlash and a lagging
motor do much the same, so fitted springs are kept only if they explain the logs clearly better.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from sim2arm.identification.fit.flex.compliance import link_frequency
from sim2arm.identification.fit.flex.resonance import Resonance
from sim2arm.identification.fit.flex.spring_fit import (
    fit_springs,
    guess_compliance,
    refine_springs,
    without_spring,
)
from sim2arm.identification.fit.prediction import POSITIONS, VELOCITIES
from sim2arm.identification.fit.solver import Solver
from sim2arm.identification.fit.unknowns import prior_precision

_START_SPEED_ERROR = 0.3  # of the RMS speed: a ringing rotor's speed says little of its link's
_SMOOTHING = 0.008  # s of torque that a twist is taken to follow
# Falls in cost, where 1 is a standard deviation and 9 is three.
_WORTH_FITTING = 12.0  # enough to try a fit with springs
_SIGNIFICANT = 25.0  # five standard deviations: no chance
_CLEARLY_BACKLASH = 1.5  # times the fall that compliance gives
_MAX_RESIDUAL = 0.48  # of the squared error beyond the noise; springs leave over half of backlash's
_WORTH_REFINING = 0.65  # the same share, after the first search
_RIGID_ABOVE = 80.0  # Hz of a link on its spring; a stiffer one fits only the logs' rounding
_NOISE_ERROR = 0.15  # of the noise's variance, which is only estimated


class _Explanation(NamedTuple):
    """A term added to the predicted angles, with one coefficient (2,) for each joint."""

    fall: float  # in cost
    coefficients: np.ndarray


def fit_flex(rigid: Solver, noise: np.ndarray, resonances: list[Resonance]) -> Solver | None:
    """`rigid` fitted again with the springs that its logs show, or None if they show none.

    `noise` (4,) is that of the logged positions and speeds. `resonances` speak for springs
    by themselves: these then need only beat the rigid arm, and may leave backlash unexplained.
    """
    speed = np.sqrt(np.mean(rigid.windows.starts[:, VELOCITIES] ** 2, axis=0))
    start_noise = noise + np.r_[np.sqrt(rigid.variance), _START_SPEED_ERROR * speed]
    loose = rigid.restarted(rigid.unknowns, rigid.scores, start_noise)
    loose.solve(iterations=4)
    apparent = _explain(loose, backlash=False)
    if not resonances and apparent.fall < _WORTH_FITTING:
        return None
    rival = _with_lag(loose)
    backlash = 0.0
    if not resonances:
        backlash = _explain(rival, backlash=True).fall
        if _explain(rival, backlash=False).fall < max(_WORTH_FITTING, backlash / _CLEARLY_BACKLASH):
            return None
    guesses = {each.joint: guess_compliance(loose.model, each) for each in resonances}
    guesses |= {j: float(value) for j, value in enumerate(apparent.coefficients) if value > 0}
    if not guesses:
        return None
    flexible = fit_springs(loose, guesses, start_noise)
    if not (resonances or _explains(flexible, loose, noise, _WORTH_REFINING)):
        return None
    flexible = _needed_springs(_with_lag(refine_springs(flexible)))
    # Springs may only have led the way to a lag, which then does as well without them.
    stripped = reduce(without_spring, flexible.unknowns.springs, flexible)
    if stripped.evidence(flexible) < flexible.evidence(flexible) + _SIGNIFICANT:
        return None
    is_soft = link_frequency(flexible.model).min() < _RIGID_ABOVE
    is_better = flexible.evidence(rival) < rival.evidence(rival) - backlash - _SIGNIFICANT
    is_spring = bool(resonances) or _explains(flexible, rival, noise, _MAX_RESIDUAL)
    return flexible if is_soft and is_better and is_spring else None


def _explains(flexible: Solver, rigid: Solver, noise: np.ndarray, share: float) -> bool:
    """Whether the springs leave at most this `share` of the squared error beyond the noise."""
    left, before = (
        np.maximum(each.variance / noise[POSITIONS] ** 2 - 1, 0).sum() for each in (flexible, rigid)
    )
    return bool(left < share * before + _NOISE_ERROR)


def _explain(solver: Solver, backlash: bool) -> _Explanation:
    """The angles' giving way to the torque: by its sign for `backlash`, or else in proportion."""
    values = solver.model.parameters
    command_delay = values["delay"] + values["motor_lag"].mean()
    delay = np.where(solver.windows.spans["commanded"], command_delay, values["sensor_delay"])
    times = solver.times - delay[:, None]
    impulse = solver.windows.impulse(times) - solver.windows.impulse(times - _SMOOTHING)
    shape = np.sign(impulse) if backlash else impulse / _SMOOTHING
    patterns = np.array([(shape - shape[:, :1]) * joint for joint in np.eye(2)])
    linear = solver.linearize(solver.free, patterns)
    precision = np.diag(np.r_[prior_precision(solver.scores), 1e-9, 1e-9])
    covariance = np.linalg.inv(linear.hessian.sum(axis=0) + precision)
    coefficients = -(covariance @ linear.gradient.sum(axis=0))[-2:]
    fall = coefficients @ np.linalg.solve(covariance[-2:, -2:], coefficients)
    return _Explanation(float(fall), coefficients)


def _needed_springs(solver: Solver) -> Solver:
    """The fit without one of its two springs, if the other does about as well alone."""
    if len(solver.unknowns.springs) < 2:
        return solver
    frequency = link_frequency(solver.model)
    if frequency.max() > _RIGID_ABOVE:
        return without_spring(solver, int(frequency.argmax()))
    alone = [without_spring(solver, joint) for joint in (0, 1)]
    best = min(alone, key=lambda each: each.evidence(solver))
    return best if best.evidence(solver) < solver.evidence(solver) + _SIGNIFICANT else solver


def _with_lag(solver: Solver) -> Solver:
    """The fit with a part of its delay as motor lag, if that is clearly better.

    A small lag acts just like a delay, so no step from a lag of 0 would find it.
    """
    unknowns = solver.unknowns
    lags = [k for k, each in enumerate(unknowns.each) if each.name == "motor_lag"]
    if not lags or solver.free[lags].all():
        return solver
    delay = float(solver.model.parameters["delay"])
    scores = solver.scores.copy()
    for k in [unknowns.index("delay", None), *lags]:
        scores[k] = unknowns.each[k].score(delay / 2)
    lagging = solver.restarted(unknowns, scores)
    lagging.free[lags] = True
    lagging.solve(iterations=8)
    return lagging if lagging.evidence(solver) < solver.evidence(solver) - _SIGNIFICANT else solver

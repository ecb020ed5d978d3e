"""How well a fit knows each quantity, and which parameters the logs cannot tell apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sim2arm.arm.parameters import PARAMETERS
from sim2arm.identification.fit.fitting import Fit
from sim2arm.identification.fit.prediction import POSITIONS, Model
from sim2arm.identification.fit.unknowns import (
    BALANCE,
    SIDEWAYS,
    ZERO,
    Unknown,
    has_weight,
    prior_precision,
)

_CLUSTER = 4  # neighbouring windows overlap and share their errors, so they count as one
_SAME_EFFECT = 1e-6  # share of an unknown's effect that the others may leave unexplained
_DETERMINED = 0.3  # of the prior's standard deviation


@dataclass(frozen=True)
class Quantity:
    """A number that the motion depends on. `deviation` is its standard error."""

    name: str
    joint: int | None
    unit: str
    before: float
    value: float
    deviation: float
    determined: bool
    of: Callable[[Model], np.ndarray]


def quantities(fit: Fit) -> dict[tuple[str, int | None], Quantity]:
    """The combinations of masses and lengths that logs can show, and each fitted parameter."""
    unknowns = fit.solver.unknowns
    scores = fit.solver.scores
    free = fit.solver.free
    getters: dict[tuple[str, int | None], tuple[str, Callable[[Model], np.ndarray]]] = {
        ("joint_inertia", 0): ("kg m^2", lambda m: m.joint_inertia[0]),
        ("joint_inertia", 1): ("kg m^2", lambda m: m.joint_inertia[1]),
        ("first_moment", 0): ("kg m", lambda m: np.hypot(m.body.moment1_x, m.body.moment1_y)),
        ("first_moment", 1): ("kg m", lambda m: np.hypot(m.body.moment2_x, m.body.moment2_y)),
    }
    if not has_weight(fit.model):
        del getters["first_moment", 0]
    for unknown in (each for each, used in zip(unknowns.each, free, strict=True) if used):
        if unknown.name == BALANCE:
            getters["motor_gain", 1] = "", _getter("motor_gain", 1)
        elif unknown.name not in (SIDEWAYS, ZERO):
            unit = PARAMETERS[unknown.name].unit
            getters[unknown.name, unknown.joint] = unit, _getter(unknown.name, unknown.joint)

    model = fit.model
    urdf = Model(unknowns.arm, unknowns.arm.nominal)
    nudged = [unknowns.model(scores + nudge) for nudge in 1e-4 * np.eye(len(scores))[free]]
    covariances = _covariances(fit)
    prior = 1 / prior_precision(scores[free])
    found = {}
    for (name, joint), (unit, of) in getters.items():
        value = float(of(model))
        slope = np.array([(of(each) - value) / 1e-4 for each in nudged])
        deviation = math.sqrt(max(slope @ covariance @ slope for covariance in covariances))
        determined = deviation < _DETERMINED * math.sqrt(slope**2 @ prior)
        in_first_link = (name, joint) == ("rotor_inertia", 0) and 0 not in unknowns.springs
        if name in ("mass", "inertia", "center_of_mass") or in_first_link:
            determined = False  # only their combinations show; the rest is the prior's doing
        numbers = float(of(urdf)), value, deviation
        found[name, joint] = Quantity(name, joint, unit, *numbers, determined, of)
    return found


def score_deviations(fit: Fit) -> np.ndarray:
    """Each unknown's standard error, in its prior's standard deviations; 0 unless it is free."""
    deviations = np.zeros(len(fit.solver.free))
    variances = np.max([covariance.diagonal() for covariance in _covariances(fit)], axis=0)
    deviations[fit.solver.free] = np.sqrt(variances)
    return deviations


def difference_deviation(fit: Fit, first: int, second: int) -> float:
    """The standard error of the difference between two unknowns' scores, by their indices."""
    slope = np.zeros(len(fit.solver.free))
    slope[first] += 1
    slope[second] -= 1
    slope = slope[fit.solver.free]
    return math.sqrt(max(slope @ covariance @ slope for covariance in _covariances(fit)))


def unexplained_change(fit: Fit, name: str, joint: int | None) -> float:
    """How far an unknown alone must move to cause the error that is left beyond the noise.

    It is in the unknown's unit or, for a mass, of its logarithm.
    """
    solver = fit.solver
    beyond_noise = np.clip(1 - 1.5 * fit.noise[POSITIONS] ** 2 / solver.variance, 0, 1).max()
    k, unknown = next(
        (k, each)
        for k, each in enumerate(solver.unknowns.each)
        if (each.name, each.joint) == (name, joint)
    )
    effect = fit.linear.hessian[:, k, k].sum()
    cost = beyond_noise * fit.linear.cost.sum()
    return unknown.spread * math.sqrt(cost / (effect + cost + 1e-12))


def confounded(fit: Fit) -> list[tuple[Unknown, list[Unknown]]]:
    """Each unknown whose effect on the logs some earlier ones can mimic, with those ones."""
    each = fit.solver.unknowns.each
    hessian = fit.linear.hessian.sum(axis=0)
    sizes = np.sqrt(hessian.diagonal()) + 1e-30
    overlap = hessian / np.outer(sizes, sizes)
    distinct: list[int] = []
    found: list[tuple[Unknown, list[Unknown]]] = []
    for k in np.flatnonzero(fit.solver.free & [one.log is None for one in each]).tolist():
        shares = np.linalg.solve(overlap[np.ix_(distinct, distinct)], overlap[distinct, k])
        if sizes[k] < 1e-4:
            found.append((each[k], []))
        elif 1 - shares @ overlap[distinct, k] < _SAME_EFFECT:
            alike = [
                each[j] for j, share in zip(distinct, shares, strict=True) if abs(share) > 0.03
            ]
            found.append((each[k], alike))
        else:
            distinct.append(k)
    return found


def _covariances(fit: Fit) -> list[np.ndarray]:
    """Of the free scores: from the cost's curvature, and from how the windows disagree."""
    solver = fit.solver
    free = fit.solver.free
    prior = np.diag(prior_precision(solver.scores[free]))
    inverse = np.linalg.inv(fit.linear.hessian.sum(axis=0)[np.ix_(free, free)] + prior)
    slopes = fit.linear.gradient[:, free]
    slopes = np.add.reduceat(slopes - slopes.mean(axis=0), np.arange(0, len(slopes), _CLUSTER))
    return [inverse, inverse @ (slopes.T @ slopes + prior) @ inverse]


def _getter(name: str, joint: int | None) -> Callable[[Model], np.ndarray]:
    return lambda model: (
        model.parameters[name] if joint is None else model.parameters[name][..., joint]
    )

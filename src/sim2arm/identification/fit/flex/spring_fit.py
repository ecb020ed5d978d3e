"""Adding springs to a rigid fit. A resonance gives the cost many minima, so it takes a search."""

import math

import numpy as np

from sim2arm.identification.fit.flex.resonance import Resonance
from sim2arm.identification.fit.prediction import Model
from sim2arm.identification.fit.solver import Solver
from sim2arm.identification.fit.unknowns import Unknowns

_ROTOR_SHARES = (
    0.015,
    0.03,
    0.05,
    0.08,
    0.12,
    0.17,
    0.24,
    0.35,
    0.55,
)  # of a joint's inertia, to start from
_USUAL_SHARE = 0.1  # of a joint's inertia: the first guess of its rotor's
_LEAST_SHARE = 0.003  # of a joint's inertia: the least that its rotor may have
_FIRST_DAMPING = 0.1  # so high that a wrong resonance still overlaps the true one
_SUSPECT_DAMPING = 0.2
_RINGING = 0.2  # of the RMS torque: how far a spring's torque may start from its motor's
_ADJUSTED = ("mass", "center_of_mass", "inertia", "motor_balance", "friction", "delay")
_SEARCH_WINDOWS = 80
_STEP = 0.001  # s: the trapezoidal rule then slows a resonance of 100 Hz by 3%


def fit_springs(rigid: Solver, apparent: dict[int, float], start_noise: np.ndarray) -> Solver:
    """Fit a spring to each joint whose `apparent` compliance in rad/(N m) is given.

    `start_noise` (4,) says how far a window's first angles and speeds may be from the logged ones.
    """
    inertia = rigid.model.joint_inertia
    unknowns = rigid.unknowns.with_springs(apparent, _LEAST_SHARE * inertia)
    noise = np.r_[start_noise, np.tile(_RINGING * unknowns.torque, 2)]
    scores = np.pad(rigid.scores, (0, len(unknowns) - len(rigid.scores)))
    for joint in apparent:
        scores = _with_rotor(unknowns, scores, joint, _USUAL_SHARE)
    return _searched(rigid.restarted(unknowns, scores, noise, _STEP), list(apparent))


def guess_compliance(model: Model, resonance: Resonance) -> float:
    """The rad/(N m) on which a usual rotor would ring so."""
    rotor = _USUAL_SHARE * model.joint_inertia[resonance.joint]
    return float(1 / (rotor * (math.tau * resonance.frequency) ** 2))


def refine_springs(solver: Solver) -> Solver:
    """Search again where a spring came out overdamped, as one does that misses the resonance."""
    damping = solver.model.parameters["compliance_damping"]
    joints = [joint for joint in solver.unknowns.springs if damping[joint] > _SUSPECT_DAMPING]
    if not joints:
        return solver
    again = _searched(solver, joints)
    return again if again.evidence(solver) < solver.evidence(solver) else solver


def without_spring(solver: Solver, joint: int) -> Solver:
    """The fit again, with this joint rigid."""
    unknowns = solver.unknowns.without_spring(joint)
    kept = [each in unknowns.each for each in solver.unknowns.each]
    stiff = solver.restarted(unknowns, solver.scores[kept])
    stiff.solve(iterations=4)
    return stiff


def _searched(solver: Solver, joints: list[int]) -> Solver:
    """A converged fit from the best of several rotors for each of `joints`."""
    unknowns = solver.unknowns
    scores = solver.scores
    search = solver.restarted(unknowns, scores, every=-(-len(solver.starts) // _SEARCH_WINDOWS))
    for joint in joints:
        guesses = [_with_rotor(unknowns, scores, joint, share) for share in _ROTOR_SHARES]
        scores = min(guesses, key=lambda guess: _reachable_cost(search, guess))
    found = solver.restarted(unknowns, scores)
    found.solve(iterations=12)
    return found


def _with_rotor(unknowns: Unknowns, scores: np.ndarray, joint: int, share: float) -> np.ndarray:
    """Scores with this `share` of a joint's inertia in its rotor, and the same slow motion."""
    model = unknowns.model(scores)
    scores = scores.copy()
    body = model.body
    inertia = model.joint_inertia
    # Only the link's share of the torque twists the spring, and the rotor shows that share of it.
    link_share = 1 - model.parameters["rotor_inertia"][joint] / inertia[joint]
    values = {
        "rotor_inertia": share * inertia[joint],
        "compliance": model.parameters["compliance"][joint] * (link_share / (1 - share)) ** 2,
        "compliance_damping": _FIRST_DAMPING,
    }
    for name, value in values.items():
        k = unknowns.index(name, joint)
        scores[k] = unknowns.each[k].score(value)
    if joint == 1:
        link = (1 - share) * inertia[1]
        body = body._replace(inertia1=inertia[0] - link, inertia2=link, rotor2=inertia[1] - link)
    return unknowns.reshaped(scores, np.array(body, float))


def _reachable_cost(solver: Solver, scores: np.ndarray) -> float:
    """The cost that one step from `scores` promises, if the resonances stay."""
    adjusted = solver.free & [each.name in _ADJUSTED for each in solver.unknowns.each]
    solver.move_to(scores)
    linear = solver.linearize(adjusted)
    curvature = linear.hessian.sum(axis=0)
    slope = linear.gradient.sum(axis=0)
    step = solver.best_step(curvature, slope, adjusted)
    return float(linear.cost.sum() + linear.start_freedom + step @ (curvature @ step + 2 * slope))

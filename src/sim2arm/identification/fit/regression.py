"""The equations of motion as a linear regression: a first guess, and a check of the log's signs.

It needs no starting point, so it works however wrong the URDF's inertias are. Its estimates are
biased by noise, and only start the fit on prediction error.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import lsq_linear

from sim2arm.arm.dynamics import RigidBody, holding_torque, nominal_body, rigid_torque
from sim2arm.arm.model import Arm
from sim2arm.errors import InputError
from sim2arm.identification.fit.kernels import TIME
from sim2arm.identification.fit.prediction import POSITIONS, VELOCITIES, Model, Windows

_SAMPLES = 13  # a window
_INERTIAS = ("inertia1", "inertia2", "rotor2")
_MOMENTS = (("moment1_x", "moment1_y"), ("moment2_x", "moment2_y"))
_DELAYS = np.r_[0.0, np.geomspace(0.004, 0.2, 12)]  # s
_CLEARLY_BETTER = 0.5  # share of the unexplained torque that another reading may leave


@dataclass(frozen=True)
class Estimate:
    """`weights` are as in `linear_weights`; `matrix` times their error gives the added cost."""

    weights: np.ndarray
    matrix: np.ndarray
    unexplained: float  # RMS, as a share of the torque
    delay: float
    clearly_late: bool = False  # whether no delay would fit far worse


@dataclass(frozen=True)
class _Motion:
    """Samples (windows, _SAMPLES, 2) of the logs, and the torque between them."""

    steps: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    torque: np.ndarray


def linear_weights(model: Model) -> np.ndarray:
    """The numbers in which the torque is linear: inertias, moments, damping and friction."""
    body = model.body
    moments = [
        getattr(body, x) * along[0] + getattr(body, y) * along[1]
        for (x, y), along in zip(_MOMENTS, _directions(model.arm), strict=True)
    ]
    inertias = [getattr(body, name) for name in _INERTIAS]
    return np.r_[inertias, moments, model.parameters["damping"], model.parameters["friction"]]


def regress(arm: Arm, windows: Windows) -> Estimate:
    """The best estimate over a range of delays."""
    motion = _sample(windows, 0.0)
    terms = _terms(arm, motion)
    fits = [_solve(terms, _sample(windows, delay).torque, delay) for delay in _DELAYS]
    best = min(fits, key=lambda estimate: estimate.unexplained)
    return replace(best, clearly_late=best.unexplained < _CLEARLY_BETTER * fits[0].unexplained)


def check_reading(arm: Arm, windows: Windows, name: str) -> None:
    """Raise an InputError if the log makes far more sense with another sign, order or unit."""
    given = regress(arm, windows)
    if given.unexplained < 0.05:
        return
    motions = {delay: _sample(windows, delay) for delay in {0.0, min(given.delay, 0.04), 0.02}}
    errors = {
        cause: min(
            _solve(_terms(arm, changed), changed.torque, delay).unexplained
            for delay, motion in motions.items()
            for changed in [_reread(motion, *change)]
        )
        for cause, change in _misreadings(arm).items()
    }
    errors["the motors held the weight themselves (switch that off, or zero arm.gravity)"] = (
        _unexplained_if_held(arm, _sample(windows, given.delay))
    )
    least = min(errors.values())
    if least < _CLEARLY_BETTER * given.unexplained:
        causes = [cause for cause, error in errors.items() if error < 1.1 * least + 0.005]
        raise InputError(
            f"{name} does not fit this arm: {given.unexplained:.0%} of its torque is unexplained, "
            f"and only {least:.0%} would be if " + "; or if ".join(causes[:3])
        )


def _unexplained_if_held(arm: Arm, motion: _Motion) -> float:
    """With all of the weight, or else the URDF's, taken by a torque that the log does not show."""
    weightless = _solve(_terms(replace(arm, gravity=np.zeros(3)), motion), motion.torque, 0.0)
    poses = (motion.position[:, 1:] + motion.position[:, :-1]) / 2
    whole = motion.torque + _smooth(holding_torque(nominal_body(arm), poses), motion.steps)
    held = _solve(_terms(arm, motion), whole, 0.0)
    # Both as shares of the logged torque.
    added = np.mean(whole**2, axis=0) / (np.mean(motion.torque**2, axis=0) + 1e-12)
    return min(weightless.unexplained, held.unexplained * math.sqrt(added.mean()))


_Change = tuple[np.ndarray, np.ndarray, np.ndarray]  # matrices for motion and torque; an offset


def _misreadings(arm: Arm) -> dict[str, _Change]:
    same = np.eye(2)
    swap = np.eye(2)[::-1]
    none = np.zeros(2)
    changes = {
        "both torques had the other sign (--unit tau=-1)": (same, -same, none),
        "the joints changed places (see --column)": (swap, swap, none),
        "the torques changed places (see --column)": (same, swap, none),
        "it were in degrees (--unit pos=deg --unit vel=deg/s)": (same * math.pi / 180, same, none),
        "both joints turned the other way (--unit pos=-1 --unit vel=-1 --unit tau=-1)": (
            -same,
            -same,
            none,
        ),
    }
    for joint, name in enumerate(arm.joint_names):
        flip = same - 2 * np.diag(same[joint])
        k = joint + 1
        motion = f"--unit pos{k}=-1 --unit vel{k}=-1"
        torque = f"--unit tau{k}=-1"
        changes[f"the torque of {name!r} had the other sign ({torque})"] = same, flip, none
        changes[f"the angle of {name!r} had the other sign ({motion})"] = flip, same, none
        changes[f"{name!r} turned the other way ({motion} {torque})"] = flip, flip, none
        for turn in (0.25, 0.5, -0.25):
            cause = f"{turn * 360:g} degrees were added to {name!r} (zero it as in the URDF)"
            changes[cause] = same, same, same[joint] * turn * 2 * math.pi
    return changes


def _reread(motion: _Motion, turn: np.ndarray, push: np.ndarray, offset: np.ndarray) -> _Motion:
    position = motion.position @ turn + offset
    velocity = motion.velocity @ turn
    return replace(motion, position=position, velocity=velocity, torque=motion.torque @ push)


def _sample(windows: Windows, delay: float) -> _Motion:
    rows = windows.sample_rows(_SAMPLES)
    times = windows.drive[rows, TIME]
    commanded = windows.spans["commanded"][:, None]
    earlier = times - delay * (commanded | ~commanded.any())
    impulse = windows.impulse(earlier)
    steps = np.maximum(np.diff(times), 1e-9)[..., None]
    torque = np.diff(impulse, axis=1) / steps
    return _Motion(
        steps,
        windows.state[rows, POSITIONS],
        windows.state[rows, VELOCITIES],
        _smooth(torque, steps),
    )


def _smooth(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each window's mean under a bell, whose ends hide the noise of a differenced velocity."""
    ends = np.cumsum(steps, axis=1)
    bell = np.sin(math.pi * (ends - steps / 2) / ends[:, -1:]) ** 2 * steps
    return (values * bell).sum(axis=-2) / bell.sum(axis=1)


def _directions(arm: Arm) -> list[np.ndarray]:
    """Where each first moment points in the URDF, or along the link if it has almost none."""
    body = nominal_body(arm)
    directions = []
    for index, (x, y) in enumerate(_MOMENTS):
        angle = index * arm.elbow_zero
        along = np.array([math.cos(angle), math.sin(angle)])
        small = 0.01 * arm.nominal["mass"][index] * arm.nominal["length"][index]
        moment = np.array([getattr(body, x), getattr(body, y)]) + small * along
        directions.append(moment / np.linalg.norm(moment))
    return directions


def _terms(arm: Arm, motion: _Motion) -> np.ndarray:
    """The torque (windows, 2, weights) that each weight stands for."""
    units = np.eye(len(_INERTIAS) + len(_MOMENTS))[..., None, None]
    fields = dict(zip(_INERTIAS, units, strict=False))
    for (x, y), along, unit in zip(_MOMENTS, _directions(arm), units[-2:], strict=True):
        fields[x] = along[0] * unit
        fields[y] = along[1] * unit
    body = RigidBody(**(nominal_body(arm)._asdict() | fields))
    q, v = ((each[:, 1:] + each[:, :-1]) / 2 for each in (motion.position, motion.velocity))
    rigid = rigid_torque(body, q, v, np.diff(motion.velocity, axis=1) / motion.steps)
    joints = [term * unit for term in (v, np.sign(v)) for unit in np.eye(2)]
    return np.moveaxis(_smooth(np.concatenate([rigid, joints]), motion.steps), 0, -1)


def _solve(terms: np.ndarray, torque: np.ndarray, delay: float) -> Estimate:
    """Least squares with no negative weight, and then again without the worst windows."""
    # A joint that swings freely has no torque of its own to be measured against.
    scale = np.sqrt(np.mean(torque**2, axis=0) + 0.01 * np.mean(torque**2))
    terms = terms / scale[:, None]
    torque = torque / scale
    kept = np.ones(len(torque), bool)
    for _ in range(2):
        matrix = terms[kept].reshape(-1, terms.shape[-1])
        target = torque[kept].ravel()
        sizes = np.linalg.norm(matrix, axis=0) + 1e-12
        weights = lsq_linear(matrix / sizes, target, (0, np.inf), "bvls").x / sizes
        errors = np.mean((terms @ weights - torque) ** 2, axis=1)
        kept = errors <= np.quantile(errors, 0.95)
    unexplained = math.sqrt(errors[kept].mean() / max(np.mean(torque[kept] ** 2), 1e-12))
    root = np.linalg.qr(matrix)[1] / math.sqrt(errors[kept].mean() + 1e-6)
    return Estimate(weights, root, unexplained, delay)

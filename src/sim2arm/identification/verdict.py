"""Whether a fit deserves trust, and what its user should know even if it does."""

import math

import numpy as np

from sim2arm.experiment import Experiment
from sim2arm.identification.fit.fitting import Fit
from sim2arm.identification.fit.flex.compliance import compliant_joints
from sim2arm.identification.fit.kernels import TIME
from sim2arm.identification.fit.prediction import POSITIONS, VELOCITIES, Windows, bounded
from sim2arm.identification.fit.uncertainty import Quantity
from sim2arm.identification.fit.zeros import zero_spread
from sim2arm.identification.logs.log import Log

Found = dict[tuple[str, int | None], Quantity]
_MAX_UNEXPLAINED = 0.7  # of the motion; backlash can leave a half, and unrelated torque nearly all
_MAX_MISPREDICTED = 0.6  # of the error of assuming that the joints keep their speeds
_MAX_INERTIA_ERROR = 0.15  # an inertia's standard error, as a share of it
_SUSPECT_SCALE = 2.0  # times the URDF's inertias, either way, beyond which a fit gets a warning
_WRONG_SCALE = 4.0  # the same, beyond which it fails
_SUSPECT_BALANCE = 1.4  # one motor's gain over the other's, beyond which a fit gets a warning
_WRONG_BALANCE = 2.0  # the same, beyond which it fails
# Under this share of the URDF's first moment, the arm has gravity compensation or a counterweight.
_HELD_WEIGHT = 0.35
# A counterweight leaves less than this share of the motion unexplained, and a hidden torque more.
_HELD_UNEXPLAINED = 0.1
_FLEX_MISFIT = 2.0  # times the encoders' noise: a larger residual is more than the springs
_BACKLASH_MISFIT = 10.0  # times the encoders' noise: a larger residual suggests backlash
_LEAST_BACKLASH = 0.003  # rad of residual, below which backlash is not suggested
_MAX_MASS_ANGLE = 0.08  # rad by which a centre of mass may lie off the URDF's line unremarked


def problems(fit: Fit, found: Found, logs: list[Log]) -> list[str]:
    """Why the fit must not be trained on; empty if it may."""
    names = fit.model.arm.joint_names
    reasons = []
    left = unexplained_motion(fit)
    if left > _MAX_UNEXPLAINED:
        return [
            f"The best model leaves {left:.0%} of the motion unexplained. Check that the torque "
            "columns are all the torque that acted (with no position loop or gravity compensation "
            "in the motors), that nothing touched the arm, and that the URDF and arm.gravity are "
            "this arm's."
        ]
    if not 1 / _WRONG_SCALE < (scale := _scale(found)) < _WRONG_SCALE:
        reasons.append(
            f"The whole arm comes out {scale:.3g} times as heavy as its URDF. Either the torque is "
            "not in N m at the joint (see --unit), or the URDF's masses need correcting first."
        )
    weight = found.get(("first_moment", 0))
    if weight and weight.value < _HELD_WEIGHT * weight.before and left > _HELD_UNEXPLAINED:
        reasons.append(
            f"The logs show only {weight.value / weight.before:.0%} of the URDF's weight, and fit "
            "badly. If the motors hold the weight themselves, switch that off or zero arm.gravity."
        )
    if not 1 / _WRONG_BALANCE < (balance := _balance(fit)) < _WRONG_BALANCE:
        reasons.append(_unbalanced(names, balance))
    for joint, name in enumerate(names):
        inertia = found["joint_inertia", joint]
        if inertia.deviation > _MAX_INERTIA_ERROR * inertia.value:
            reasons.append(
                f"The logs fix the inertia at joint {name!r} only to "
                f"{inertia.deviation / inertia.value:.0%}. Record longer or faster motion."
            )
    for log in logs:
        share = _mispredicted(fit, log)
        if share > _MAX_MISPREDICTED:
            reasons.append(
                f"The model predicts {log.name} little better than no model ({share:.0%} of its "
                "error). Check that it is of the same arm, with the same load and units."
            )
    return reasons


def warnings(fit: Fit, found: Found, given: Experiment) -> list[str]:
    """What may be wrong although the model predicts well."""
    notes = []
    model = fit.model
    urdf = fit.solver.unknowns.arm
    springs = fit.solver.unknowns.springs
    misfit = np.sqrt(fit.solver.variance)
    if springs and (misfit > _FLEX_MISFIT * fit.noise[POSITIONS]).any():
        notes.append(
            "The springs do not explain all of the motion. Any backlash counts as compliance here, "
            "so a joint may be stiffer than fitted, and have backlash."
        )
    has_backlash = (
        misfit > np.maximum(_BACKLASH_MISFIT * fit.noise[POSITIONS], _LEAST_BACKLASH)
    ).any()
    if has_backlash and not springs and not given.training_domain.high["backlash"].any():
        notes.append(
            f"The model misses the angles by {misfit.max():.2g} rad, far more than their noise, so "
            "its inertias may be off and their ranges are wide. Backlash does that: if a joint has "
            "any, measure it by hand and give it as randomization.backlash."
        )
    assumed = given.training_domain.high["compliance"] > 0
    for joint in np.flatnonzero(assumed & (model.parameters["compliance"] == 0)).tolist():
        notes.append(
            f"The logs show no compliance at joint {urdf.joint_names[joint]!r}, so the fitted "
            "experiment has it rigid, although the given one did not."
        )
    if not 1 / _SUSPECT_SCALE < (scale := _scale(found)) < _SUSPECT_SCALE:
        notes.append(
            f"The whole arm comes out {scale:.3g} times as heavy as its URDF: check that the "
            "torque is in N m at the joint, after the gear."
        )
    if not 1 / _SUSPECT_BALANCE < (balance := _balance(fit)) < _SUSPECT_BALANCE:
        notes.append(_unbalanced(urdf.joint_names, balance))
    if ("delay", None) not in found:
        notes.append(
            "The logs hold measured torque and not commands, so they cannot show the whole "
            "delay. Its range is not narrowed."
        )
    mass_angle = (model.arm.sideways_center - urdf.sideways_center) / model.parameters["length"]
    if abs(mass_angle).max() > _MAX_MASS_ANGLE:
        notes.append(
            "A centre of mass comes out well to the side of where the URDF has it. A joint whose "
            "zero is off looks the same, and would miss its goals: check both zeros."
        )
    for name, spread in zip(urdf.joint_names, zero_spread(fit), strict=True):
        if spread:
            notes.append(
                f"The zero of joint {name!r} differs by {spread:.2g} rad between the logs, so "
                "randomization.encoder_offset now spans that either way. No policy can make up "
                "for it, and `evaluate` counts the goals that it misses: zero the joint on a "
                "fixture, record again, and identify without that range."
            )
    if (ignored := float(np.mean(fit.solver.trust < 0.5))) > 0.02:
        notes.append(
            f"{ignored:.0%} of the motion fits far worse than the rest and counts for little, as "
            "when something touches the arm."
        )
    return notes


def flex_notes(fit: Fit) -> list[str]:
    """Which joints are compliant, or ring. It may be why a fit fails, so it is always said."""
    if springs := compliant_joints(fit.model):
        return list(map(str, springs))
    return [
        f"Joint {fit.model.arm.joint_names[joint]!r} rings at about {frequency:.0f} Hz, but no "
        "spring between rotor and link fits it. Look for a loose belt, link or base."
        for joint, frequency in fit.resonances
    ]


def unexplained_motion(fit: Fit) -> float:
    """The RMS residual over the RMS motion, both less each window's linear trend."""
    solver = fit.solver
    times = solver.times - solver.times.mean(axis=1, keepdims=True)

    def detrended_power(angles: np.ndarray) -> np.ndarray:
        angles = angles - angles.mean(axis=1, keepdims=True)
        slopes = (angles * times[..., None]).sum(axis=1) / (times**2).sum(axis=1)[:, None]
        squares = np.mean((angles - slopes[:, None] * times[..., None]) ** 2, axis=1)
        return np.mean(squares * solver.trust[:, None], axis=0)

    beyond_noise = np.maximum(detrended_power(solver.errors) - fit.noise[POSITIONS] ** 2, 0.0)
    return float(np.sqrt(beyond_noise / detrended_power(solver.logged)).max())


def _mispredicted(fit: Fit, log: Log) -> float:
    """The median window's error over that of coasting, among the windows that accelerate most."""
    windows = Windows.of([log]).cut(fit.horizon)
    rows = windows.sample_rows(10)
    starts = windows.starts
    logged = windows.state[rows, POSITIONS]
    times = windows.drive[rows, TIME]
    coasting = (
        starts[:, None, POSITIONS] + starts[:, None, VELOCITIES] * (times - times[:, :1])[..., None]
    )
    naive, error = (
        np.sqrt(np.mean(bounded(each - logged) ** 2, axis=(1, 2)))
        for each in (coasting, windows.predict(fit.model, starts, rows))
    )
    noise = math.hypot(fit.noise[POSITIONS].max(), fit.noise[VELOCITIES].max() * fit.horizon)
    excited = naive > max(float(np.median(naive)), 4 * noise)
    return float(np.median(error[excited] / naive[excited])) if excited.sum() >= 3 else 0.0


def _balance(fit: Fit) -> float:
    first, second = fit.model.parameters["motor_gain"]
    return float(second / first)


def _unbalanced(names: tuple[str, str], balance: float) -> str:
    return (
        f"A logged N m does {balance:.3g} times as much at {names[1]!r} as at {names[0]!r}. Check "
        "each torque's unit and gear ratio (see --unit), and the first link's length in the URDF."
    )


def _scale(found: Found) -> float:
    """The least factor by which every inertia and weight differs from the URDF's."""
    ratios = [
        each.value / each.before
        for (name, _), each in found.items()
        if name in ("joint_inertia", "first_moment") and each.before > 1e-9 * each.value
    ]
    return float(np.clip(1.0, min(ratios), max(ratios)))

"""Whether a fit deserves trust, and what its user should know even if it does."""

import math

import numpy as np

from sim2arm.experiment import Experiment
from sim2arm.identification.fit.fitting import Fit
from sim2arm.identification.fit.flex.compliance import compliant_joints
from sim2arm.identification.fit.prediction import Windows, bounded
from sim2arm.identification.fit.uncertainty import Quantity
from sim2arm.identification.fit.zeros import zero_spread
from sim2arm.identification.logs.log import Log

Found = dict[tuple[str, int | None], Quantity]
_MAX_UNEXPLAINED = 0.7  # of the motion; backlash can leave a half, and unrelated torque nearly all
_MAX_MISPREDICTED = 0.6  # of the error of assuming that the joints keep their speeds
_MAX_DOUBT = 0.15  # an inertia's standard error, as a share of it
_SUSPECT_SCALE = 2.0
_WRONG_SCALE = 4.0
_SUSPECT_BALANCE = 1.4
_WRONG_BALANCE = 2.0
_HELD_WEIGHT = 0.35  # a counterweight fits well; a hidden torque does not
_HELD_UNEXPLAINED = 0.1
_FLEX_MISFIT = 2.0  # times the encoders' noise
_PLAY_MISFIT = 10.0  # the same
_LEAST_PLAY = 0.003  # rad
_MAX_TWIST = 0.08  # rad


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
        if inertia.deviation > _MAX_DOUBT * inertia.value:
            reasons.append(
                f"The logs fix the inertia at joint {name!r} only to "
                f"{inertia.deviation / inertia.value:.0%}. Record longer or livelier motion."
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
    if springs and (misfit > _FLEX_MISFIT * fit.noise[:2]).any():
        notes.append(
            "The springs do not explain all of the motion. Any backlash counts as compliance here, "
            "so a joint may be stiffer than fitted, and have play."
        )
    has_play = (misfit > np.maximum(_PLAY_MISFIT * fit.noise[:2], _LEAST_PLAY)).any()
    if has_play and not springs and not given.training_domain.high["backlash"].any():
        notes.append(
            f"The model misses the angles by {misfit.max():.2g} rad, far more than their noise, so "
            "its inertias may be off and their ranges are wide. Backlash does that: if a joint has "
            "play, measure it by hand and give it as randomization.backlash."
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
    twist = (model.arm.sideways_center - urdf.sideways_center) / model.parameters["length"]
    if abs(twist).max() > _MAX_TWIST:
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
    """The share of the windows' bending, away from a steady speed, that the fit gets wrong."""
    solver = fit.solver
    times = solver.times - solver.times.mean(axis=1, keepdims=True)

    def bent(angles: np.ndarray) -> np.ndarray:
        angles = angles - angles.mean(axis=1, keepdims=True)
        slopes = (angles * times[..., None]).sum(axis=1) / (times**2).sum(axis=1)[:, None]
        squares = np.mean((angles - slopes[:, None] * times[..., None]) ** 2, axis=1)
        return np.mean(squares * solver.trust[:, None], axis=0)

    beyond_noise = np.maximum(bent(solver.errors) - fit.noise[:2] ** 2, 0.0)
    return float(np.sqrt(beyond_noise / bent(solver.logged)).max())


def _mispredicted(fit: Fit, log: Log) -> float:
    """The median window's error over that of coasting, among the windows with most going on."""
    windows = Windows.of([log]).cut(fit.horizon)
    rows = windows.sample_rows(10)
    starts = windows.starts
    logged = windows.state[rows, :2]
    times = windows.drive[rows, 0]
    coasting = starts[:, None, :2] + starts[:, None, 2:] * (times - times[:, :1])[..., None]
    naive, error = (
        np.sqrt(np.mean(bounded(each - logged) ** 2, axis=(1, 2)))
        for each in (coasting, windows.predict(fit.model, starts, rows))
    )
    noise = math.hypot(fit.noise[:2].max(), fit.noise[2:].max() * fit.horizon)
    lively = naive > max(float(np.median(naive)), 4 * noise)
    return float(np.median(error[lively] / naive[lively])) if lively.sum() >= 3 else 0.0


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

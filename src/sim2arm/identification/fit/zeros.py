"""The joints' zeros as gravity shows them, and the `hardware.offset` that corrects them."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from sim2arm.arm.model import Arm
from sim2arm.identification.fit.fitting import Fit
from sim2arm.identification.fit.uncertainty import difference_deviation, score_deviations
from sim2arm.identification.fit.unknowns import ZERO, has_weight
from sim2arm.identification.logs.log import Log

_DEVIATIONS = 3.0  # standard errors by which a zero must be off
_LEAST_ERROR = 0.004  # rad: backlash and noisy speeds can look like less
_MAX_DEVIATION = 0.02  # rad: a zero that is known worse is not shown
_MAX_CORRECTION = 0.5  # rad: offsets that differ by more mean that a motor was zeroed anew
_CERTAIN_SPREAD = 0.04  # rad between logs: too much to pass over, however uncertain the fit


@dataclass(frozen=True)
class Zero:
    """One joint's zero, in rad. `error` is how much higher than the URDF's its angles read."""

    joint: str
    error: float | None  # None where gravity does not show it
    deviation: float | None
    offset_before: float
    offset: float  # the fitted experiment's
    ambiguous: bool = False  # it is off, but the logs do not say which offset they include


def in_frame(log: Log, offset: np.ndarray) -> Log:
    """The log as if recorded with `offset` (2,), so that no correction is ever made twice."""
    if log.offset is None:
        return log
    if abs(offset - log.offset).max() > _MAX_CORRECTION:
        return replace(log, offset=None)
    return replace(log, position=log.position + offset - log.offset, offset=offset)


def settle_zeros(fit: Fit, logs: list[Log], offset: np.ndarray) -> tuple[Fit, list[Zero]]:
    """Judge each zero, and fit the rest again with those that are not clearly off at 0.

    `logs` are `in_frame` of the experiment's `offset` (2,).
    """
    solver = fit.solver
    names = fit.model.arm.joint_names
    zeros = [
        Zero(name, None, None, now, now) for name, now in zip(names, offset.tolist(), strict=True)
    ]
    if not has_weight(fit.model):
        return fit, zeros
    deviations = score_deviations(fit)
    scores = solver.scores.copy()
    # Zeros that differ from log to log say only so much about the next run's.
    scatter = solver.unknowns.zeros(scores).var(axis=0) / max(len(logs) - 1, 1)
    is_stated = all(log.offset is not None for log in logs)
    for joint, zero in enumerate(zeros):
        k = solver.unknowns.index(ZERO, joint)
        unknown = solver.unknowns.each[k]
        error = float(unknown.value(scores[k]))
        deviation = math.hypot(unknown.spread * deviations[k], math.sqrt(scatter[joint]))
        margin = max(_DEVIATIONS * deviation, _LEAST_ERROR)
        solver.free[k] = False
        if abs(error) > margin or deviation < _MAX_DEVIATION:
            zero = replace(zero, error=error, deviation=deviation)
        if abs(error) <= margin:
            scores[k] = 0.0
        elif is_stated or zero.offset_before == 0:
            zero = replace(zero, offset=round(zero.offset_before - error, 4))
        elif abs(error + zero.offset_before) > margin:  # else they are the driver's own angles
            zero = replace(zero, ambiguous=True)
        zeros[joint] = zero
    solver.move_to(scores)
    solver.solve()
    return replace(fit, linear=solver.linearize(solver.free)), zeros


def zero_spread(fit: Fit) -> np.ndarray:
    """By how much (2,) in rad each joint's zero differs between the logs; 0 unless clearly so."""
    unknowns = fit.solver.unknowns
    spread = np.zeros(2)
    if not has_weight(fit.model):
        return spread
    for joint, zeros in enumerate(unknowns.zeros(fit.solver.scores).T):
        by_log = [
            k
            for k, each in enumerate(unknowns.each)
            if each.log is not None and each.joint == joint
        ]
        if not by_log:
            continue
        highest = by_log[zeros.argmax()]
        lowest = by_log[zeros.argmin()]
        deviation = unknowns.each[highest].spread * difference_deviation(fit, highest, lowest)
        margin = np.clip(_DEVIATIONS * deviation, 2 * _LEAST_ERROR, _CERTAIN_SPREAD)
        if np.ptp(zeros) > margin:
            spread[joint] = np.ptp(zeros)
    return spread


def zero_problems(zeros: list[Zero]) -> list[str]:
    """Why a zero that is off cannot be corrected."""
    return [
        f"The angles of joint {zero.joint!r} read {zero.error:+.3f} rad off, and the logs do not "
        f"say whether they include its hardware.offset of {zero.offset_before:g}. Pass --angles "
        "joint if they do, or --angles driver if they are the driver's own."
        for zero in zeros
        if zero.ambiguous
    ]


def zero_notes(zeros: list[Zero], arm: Arm) -> list[str]:
    """What was found and done for each joint, in words."""
    notes = []
    for zero in zeros:
        name = f"The zero of joint {zero.joint!r}"
        if zero.error is None:
            notes.append(f"{name} does not show against gravity here, so its offset stays.")
            continue
        reading = f"{name} reads {zero.error:+.4f} rad off (standard error {zero.deviation:.1g})"
        if zero.offset == zero.offset_before:
            notes.append(f"{reading}, and its offset stays at {zero.offset:g}.")
            continue
        cause = "a centre of mass that the URDF has on the wrong line: then correct the URDF"
        if zero is zeros[0]:
            gravity = Rotation.from_rotvec(zero.error * arm.axes[2]).apply(arm.gravity).round(4)
            values = ",".join(f"{value + 0.0:g}" for value in gravity)
            cause = f"a tilted base: then level it, or --set 'arm.gravity=[{values}]'"
        notes.append(
            f"{reading}, so its hardware.offset goes from {zero.offset_before:g} to "
            f"{zero.offset:g}. The same would come of {cause}, and identify again."
        )
    return notes

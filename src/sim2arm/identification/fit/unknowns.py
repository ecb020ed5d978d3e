"""What a fit may change, and what is believed of it beforehand.

The optimizer sees each unknown as a number of prior standard deviations from the URDF's value.
Masses and inertias are fitted by their logarithms, so every candidate is a possible arm.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import mass_matrix, nominal_body
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import COMPLIANCE_PARAMETERS, PARAMETERS
from sim2arm.identification.fit.prediction import Model
from sim2arm.identification.logs.log import Log

# Every other unknown is named after its parameter.
SIDEWAYS = "sideways_center"  # a field of the arm
ZERO = "encoder_offset"  # of the arm; or, with `log`, of one log beside the others
BALANCE = "motor_balance"  # the second motor's gain, and the inverse of the first's
_MAX_ZEROED_LOGS = 12  # among more, the zeros average out
_SHAPE = ("mass", "center_of_mass", "inertia")
MAX_FITTED_DELAY = 0.25  # s
# Terms that few arms need fit the quirks of a short log, and then predict other motions worse.
# So each must cut the held-out error by this share.
_USUAL_TERM_SAVING = 0.02
_RARE_TERM_SAVING = 0.2
_TAILS = 3.0  # Student's degrees of freedom: a URDF's number is near the truth, or else anything


@dataclass(frozen=True)
class Unknown:
    """One number. With `must_save`, it is fitted only if that cuts held-out error by this share."""

    name: str
    joint: int | None
    prior: float
    spread: float  # in its unit, or of its logarithm
    logarithmic: bool = False
    must_save: float = 0.0
    log: int | None = None

    def value(self, score: float) -> float:
        """Its value at `score` standard deviations."""
        change = score * self.spread
        if self.logarithmic:
            return self.prior * math.exp(change)
        value = self.prior + change
        return 0.0 if abs(value) < 1e-9 * self.spread else value  # rounding must not cross a bound

    def score(self, value: float) -> float:
        """The inverse of `value`."""
        change = math.log(value / self.prior) if self.logarithmic else value - self.prior
        return change / self.spread

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest score."""
        if self.logarithmic:
            ceiling = PARAMETERS[self.name].maximum if self.name in PARAMETERS else math.inf
            return -12.0 / self.spread, min(12.0, math.log(ceiling / self.prior)) / self.spread
        if self.name == SIDEWAYS:
            return -math.inf, math.inf
        parameter = PARAMETERS[self.name]
        high = MAX_FITTED_DELAY if parameter.unit == "s" else parameter.maximum
        return (parameter.minimum - self.prior) / self.spread, (high - self.prior) / self.spread


class Unknowns:
    """The unknowns of one fit. `torque` and `speed` (2,) are the logs' RMS values."""

    def __init__(self, arm: Arm, torque: np.ndarray, speed: np.ndarray, logs: list[Log]) -> None:
        self.arm = arm
        nominal = arm.nominal
        body = nominal_body(arm)
        delayed = not all(log.measured_torque for log in logs)
        length = nominal["length"]
        m11, _, m22 = mass_matrix(body, 1.0, 0.0)
        # A point mass in the URDF still gets the chance to grow into a body.
        inertia = np.maximum(nominal["inertia"], 0.01 * nominal["mass"] * length**2)

        def pair(name: str, spread: object, prior: object = None, **kind: Any) -> list[Unknown]:
            priors = np.broadcast_to(np.array(nominal[name] if prior is None else prior), 2)
            spreads = np.broadcast_to(np.array(spread), 2)
            return [Unknown(name, j, float(priors[j]), float(spreads[j]), **kind) for j in (0, 1)]

        self.each = [
            *pair("mass", 0.6, logarithmic=True),
            *pair("damping", 0.3 * torque / speed + nominal["damping"]),
            *pair("friction", 0.3 * torque + nominal["friction"]),
            *([Unknown("delay", None, 0.0, 0.03)] if delayed else []),
            *pair("center_of_mass", 0.05 * length),
            *pair("inertia", 0.3, inertia, logarithmic=True),
            *pair("rotor_inertia", 0.03 * np.array([m11, 2 * m22])),
            Unknown(BALANCE, None, 1.0, 0.07, logarithmic=True),
            *pair("load_friction", 0.1, must_save=_USUAL_TERM_SAVING),
            *pair(SIDEWAYS, 0.05 * length, arm.sideways_center, must_save=_RARE_TERM_SAVING),
            *pair("stiffness", 0.1 * torque, must_save=_RARE_TERM_SAVING),
            *(pair("motor_lag", 0.01, must_save=_RARE_TERM_SAVING) if delayed else []),
        ]
        if has_weight(Model(arm, nominal)):
            self.each += pair(ZERO, 0.05)
        # What a driver calls measured effort is often an echo of the command, delay and all.
        if any(log.measured_torque for log in logs):
            self.each.append(Unknown("sensor_delay", None, 0.0, 0.03, must_save=_RARE_TERM_SAVING))
        # An arm zeroed by hanging stops wherever friction holds it, so each log has its own zeros.
        if 1 < len(logs) <= _MAX_ZEROED_LOGS:
            self.each += [
                Unknown(ZERO, j, 0.0, 0.03, log=k) for k in range(len(logs)) for j in (0, 1)
            ]
        self._logs = len(logs)
        self.torque = torque
        self._tabulate()

    def _tabulate(self) -> None:
        self.low, self.high = np.transpose([unknown.bounds for unknown in self.each])
        self.required = np.array([not unknown.must_save for unknown in self.each])

    def index(self, name: str, joint: int | None) -> int:
        """The place of the arm's own unknown of this name."""
        keys = [(each.name, each.joint, each.log) for each in self.each]
        return keys.index((name, joint, None))

    def with_springs(self, compliance: dict[int, float], least_rotor: np.ndarray) -> Unknowns:
        """These unknowns, and after them a spring for each joint in `compliance`, near that value.

        A spring needs a rotor, of at least `least_rotor` (2,) in kg m^2.
        """
        extended = copy.copy(self)
        extended.each = list(self.each)
        usual_damping = PARAMETERS["compliance_damping"].default
        for joint, value in compliance.items():
            extended.each.append(Unknown("compliance", joint, value, 1.0, logarithmic=True))
            extended.each.append(
                Unknown("compliance_damping", joint, usual_damping, 1.0, logarithmic=True)
            )
        extended._tabulate()
        for joint in compliance:
            k = self.index("rotor_inertia", joint)
            extended.low[k] = self.each[k].score(least_rotor[joint])
        return extended

    def without_spring(self, joint: int) -> Unknowns:
        """These unknowns, with `joint` rigid."""
        reduced = copy.copy(self)
        kept = [each.name not in COMPLIANCE_PARAMETERS or each.joint != joint for each in self.each]
        reduced.each = list(compress(self.each, kept))
        reduced.low = self.low[kept]
        reduced.high = self.high[kept]
        reduced.required = self.required[kept]
        return reduced

    @property
    def springs(self) -> list[int]:
        """The joints that have one."""
        keys = [(each.name, each.joint) for each in self.each]
        return [joint for joint in (0, 1) if ("compliance", joint) in keys]

    def __len__(self) -> int:
        return len(self.each)

    def moved(self, scores: np.ndarray, step: np.ndarray) -> np.ndarray:
        """`scores + step`, corrected so that the rigid body changes as it would to first order.

        Equivalent arms lie on a curve, and a straight step along it would spoil the fit.
        """
        now = np.array(self.model(scores).body, float)
        slope = (np.array(self.model(scores + 1e-6 * step).body, float) - now) / 1e-6
        return self.reshaped(scores + step, now + slope)

    def reshaped(self, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """`scores`, with the links changed to bring the RigidBody's fields nearest to `wanted`."""

        def body(at: np.ndarray) -> np.ndarray:
            return np.array(self.model(at).body, float)

        shape = np.flatnonzero([each.name in _SHAPE for each in self.each])
        moved = np.clip(scores, self.low, self.high)
        for _ in range(3):
            there = body(moved)
            slopes = [
                (body(moved + nudge) - there) / 1e-6 for nudge in 1e-6 * np.eye(len(self))[shape]
            ]
            moved[shape] += np.linalg.lstsq(np.transpose(slopes), wanted - there, 1e-5)[0].clip(
                -1, 1
            )
        return np.clip(moved, self.low, self.high)

    def zeros(self, scores: np.ndarray) -> np.ndarray:
        """By how much (logs, 2) each log's angles read higher than the mean, in rad."""
        zeros = np.zeros((self._logs, 2))
        for unknown, score in zip(self.each, scores.tolist(), strict=True):
            if unknown.log is not None:
                zeros[unknown.log, unknown.joint] = unknown.value(score)
        return zeros - zeros.mean(axis=0)

    def model(self, scores: np.ndarray) -> Model:
        """The arm that `scores`, one for each unknown, describe."""
        parameters = self.arm.nominal.copy()
        sideways = self.arm.sideways_center.copy()
        for unknown, score in zip(self.each, scores.tolist(), strict=True):
            if unknown.log is not None:
                continue
            if unknown.name == BALANCE:
                parameters["motor_gain"] = unknown.value(-score), unknown.value(score)
                continue
            target = sideways if unknown.name == SIDEWAYS else parameters[unknown.name]
            target[() if unknown.joint is None else unknown.joint] = unknown.value(score)
        return Model(replace(self.arm, sideways_center=sideways), parameters)


def has_weight(model: Model) -> bool:
    """Whether gravity pulls on the joints enough to show in a log."""
    return math.hypot(model.body.gravity_x, model.body.gravity_y) > 0.05


def prior_cost(scores: np.ndarray) -> np.ndarray:
    """Each score's cost, as twice its negative log likelihood."""
    return (_TAILS + 1) * np.log1p(scores**2 / _TAILS)


def prior_precision(scores: np.ndarray) -> np.ndarray:
    """The weight of the square that has `prior_cost`'s slope at each score."""
    return (_TAILS + 1) / (_TAILS + scores**2)

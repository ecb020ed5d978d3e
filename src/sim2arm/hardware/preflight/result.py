"""What preflight's pulses show: faults in the wiring, or a healthy arm's figures."""

import math
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from sim2arm.hardware.preflight.pulse_fit import MAX_DELAY, PulseFit
from sim2arm.hardware.preflight.wiring_faults import against_torque, flipped_sign, swapped_joints
from sim2arm.hardware.safety.limits import Fault, Response, SafetyLimits

DELAY_TOLERANCE = 0.01  # s by which a measured delay may be off: damping hides some of it
ZERO_TOLERANCE = 0.02  # rad by which a limp arm may hang off its zero without a remark
_VELOCITY_SCALE_TOLERANCE = 1.2  # times, either way, the rate of change of the angle
_LEAST_R_SQUARED = 0.7  # of the velocity against the change in angle: less shows no scale
_WEAK_COUPLING = 0.25  # M12 over the lesser of M11 and M22, below which its sign cannot be measured
_SAME = np.eye(2)
_SWAP = np.eye(2)[::-1]
_FLIP = np.diag([1.0, -1.0])
# In s. The fit cannot tell inertia from damping that acts within its window.
_DAMPING_TIMES = (0.0, 0.03)
_MISWIRING_RESIDUAL = 0.5  # of the right wiring's residual, that a miswiring must get below


@dataclass(frozen=True)
class PreflightResult:
    """A healthy arm's figures."""

    rate: float  # Hz, of its readings
    delay: float  # s from a command to the reading that shows it
    position: np.ndarray  # (2,), rad, at which the inertia was measured
    inertia: np.ndarray  # (2,), kg m^2: commanded torque over acceleration, the other joint still
    nominal_inertia: np.ndarray
    friction: np.ndarray  # (2,), N m
    damping: np.ndarray  # (2,), N m s/rad
    flexes: np.ndarray  # (2,), whether the joint's encoder moves apart from its link
    zero_error: np.ndarray = field(default_factory=lambda: np.zeros(2))  # rad at least, by gravity

    @property
    def response(self) -> Response:
        """The figures that the brake needs."""
        return Response(self.delay, *(self.inertia / self.nominal_inertia).tolist())

    def summary(self, names: tuple[str, str]) -> str:
        """The figures in a line."""
        first, second = self.response.inertia_ratios
        text = (
            f"state at {self.rate:.0f} Hz, delay {1000 * self.delay:.0f} ms, effective inertia "
            f"{self.inertia[0]:.3g} and {self.inertia[1]:.3g} kg m^2 ({first:.2f} and {second:.2f} "
            f"times the URDF's)"
        )
        for joint in np.flatnonzero(self.flexes):
            text += f"; {names[joint]} flexes or has backlash"
        for joint in np.flatnonzero(self.zero_error > ZERO_TOLERANCE):
            error = self.zero_error[joint]
            text += f"; {names[joint]} hangs at least {error:.2f} rad off its zero"
        return text


def check_wiring(limits: SafetyLimits, fit: PulseFit) -> None:
    """Raise a Fault that names what is miswired, from pulses on one joint at a time."""
    first, second = limits.names
    if fit.explained < 0.3:
        raise unexplained()
    _check_velocity(limits, fit, int(fit.travel.argmax()))
    swapped = swapped_joints(limits)
    flipped = flipped_sign(limits)
    crossed = Fault(
        f"preflight: the joints are swapped: the torque for {first} drives {second}. Check the "
        "order of the controller's joints"
    )
    # From the true joints to the readings, and from the commands to the joints that are read.
    readings = [(_SAME, None), (_FLIP, flipped), (_SWAP, swapped), (_SWAP @ _FLIP, swapped)]
    commands = [(_SAME, None), (_SWAP, crossed), (-_SAME, against_torque("both joints turn"))]
    commands += [
        (-_FLIP, against_torque(f"{first} turns")),
        (_FLIP, against_torque(f"{second} turns")),
    ]
    (m11, m12), (_, m22) = limits.inertia(fit.pose)
    coupled = abs(m12) > _WEAK_COUPLING * np.sqrt(m11 * m22)  # else `measure` finds a flip
    distances = []
    for (reading, cause), (command, other), lag in product(readings, commands, _DAMPING_TIMES):
        expected = reading @ limits.mobility(reading.T @ fit.pose, lag) @ reading.T @ command
        handicap = 1 / _MISWIRING_RESIDUAL ** (bool(cause) + bool(other))
        named = other or (cause if coupled or cause is not flipped else None)
        distances.append((handicap * _distance(expected, fit.mobility), named))
    if fault := min(distances, key=lambda pair: (pair[0], bool(pair[1])))[1]:
        raise fault


def measure(limits: SafetyLimits, fit: PulseFit, rate: float) -> PreflightResult:
    """The figures of an arm that has passed `check_wiring`, or a Fault."""
    names = limits.names
    nominal = limits.inertia(fit.pose)
    coupled = _coupling(limits, fit.pose) > _WEAK_COUPLING
    if not coupled and (turn := turn_to_coupling(limits, fit.pose)):
        raise Fault(
            f"preflight: the signs cannot be checked with {names[1]} at {fit.pose[1]:.2f} rad, "
            f"where the links do not push each other. Move it to {fit.pose[1] + turn:.1f} rad"
        )
    joints = []
    for joint, name in enumerate(names):
        dynamics = fit.joint_dynamics(joint)
        if dynamics is None or dynamics.inertia[joint] <= 0:
            raise Fault(f"preflight: {name} barely moves. Place it clear of its stops and supports")
        _check_velocity(limits, fit, joint)
        joints.append(dynamics)
    measured = np.array([each.inertia for each in joints])
    # Damping can make the two joints answer the first pulses alike.
    balance = measured[0, 0] / measured[1, 1]
    swapped = limits.inertia(fit.pose[::-1])
    if _log_distance(balance, swapped[1, 1] / swapped[0, 0]) < _MISWIRING_RESIDUAL * _log_distance(
        balance, nominal[0, 0] / nominal[1, 1]
    ):
        raise swapped_joints(limits)
    # Friction can hide the push of one link on the other from the first, gentler pulses.
    lighter = nominal.diagonal().argmin()
    if coupled and measured[lighter, 1 - lighter] / nominal[0, 1] < 0:
        raise flipped_sign(limits)
    return PreflightResult(
        rate=rate,
        delay=fit.delay,
        position=fit.pose,
        inertia=measured.diagonal(),
        nominal_inertia=nominal.diagonal(),
        friction=np.maximum([each.friction for each in joints], limits.arm.nominal["friction"]),
        damping=np.maximum([each.damping for each in joints], limits.arm.nominal["damping"]),
        flexes=fit.flexes,
    )


def unexplained(cause: str = "") -> Fault:
    """The pulses' fit has failed."""
    cause = cause or (
        "The pulses cannot tell why: something touches the arm, a joint flexes or has backlash, "
        f"friction or damping is heavy, or the delay is over {1000 * MAX_DELAY:.0f} ms"
    )
    return Fault(f"preflight: the motion does not follow the torque. {cause}")


def too_flexible(limits: SafetyLimits, fit: PulseFit) -> Fault:
    """No verdict holds, and no loop can be trusted, where an encoder says so little of its link."""
    name = limits.names[int((fit.twist + fit.flexes).argmax())]
    return Fault(
        f"preflight: {name} flexes or has backlash, or something holds its link. The pulses cannot "
        "tell which, nor check the wiring and the inertia. Move the arm clear, and feel the joint "
        "for backlash"
    )


def turn_to_coupling(limits: SafetyLimits, pose: np.ndarray) -> float:
    """The turn of the second joint (rad) to where a flipped sign shows; 0 if none is needed, or
    if none would help."""
    arm = limits.arm
    if _coupling(limits, pose) > 1.4 * _WEAK_COUPLING:
        return 0.0
    for turn in sorted(np.arange(-1.0, 1.01, 0.1), key=abs):
        # Toward zero, so that the way is clear of the stops whichever way the joint really turns.
        inward = turn * pose[1] < 0 and arm.lower[1] + 0.3 < pose[1] + turn < arm.upper[1] - 0.3
        if inward and _coupling(limits, pose + np.array([0.0, turn])) > 2.2 * _WEAK_COUPLING:
            return float(turn)
    return 0.0


def _check_velocity(limits: SafetyLimits, fit: PulseFit, joint: int) -> None:
    """Backlash and a coarse encoder add to the change in angle, which is no wrong scale."""
    name = limits.names[joint]
    if 1 / _VELOCITY_SCALE_TOLERANCE < fit.velocity_scale(joint).slope < _VELOCITY_SCALE_TOLERANCE:
        return
    slope, r_squared = fit.velocity_scale(joint, backlash=True)
    if r_squared < _LEAST_R_SQUARED:
        raise Fault(
            f"preflight: the velocity of {name} does not follow its angle. The pulses cannot tell "
            "why: the joint flexes or has backlash, its encoder is coarse, or its velocity is not "
            "measured"
        )
    if slope >= _VELOCITY_SCALE_TOLERANCE or slope / r_squared <= 1 / _VELOCITY_SCALE_TOLERANCE:
        raise Fault(
            f"preflight: the velocity scale of {name} is wrong: it reports {slope:.2f} times the "
            "change in its angle. Check the driver's units, or the motors' model and firmware"
        )


def _coupling(limits: SafetyLimits, pose: np.ndarray) -> float:
    (m11, m12), (_, m22) = limits.inertia(pose)
    return float(abs(m12) / min(m11, m22))


def _log_distance(ratio: float, other: float) -> float:
    return abs(math.log(ratio / other))


def _distance(expected: np.ndarray, measured: np.ndarray) -> float:
    """Between two mobilities, whatever the arm's mass. Roots let the heavy joint count too."""
    first, second = (
        np.sign(m) * np.sqrt(abs(m) / (abs(m).sum() or 1)) for m in (expected, measured)
    )
    return float(((first - second) ** 2).sum())

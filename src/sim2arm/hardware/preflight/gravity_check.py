"""Whether the arm feels the gravity that its experiment says, and hangs where its URDF does."""

import numpy as np

from sim2arm.arm.dynamics import hanging_pose
from sim2arm.hardware.preflight.pulser import Samples
from sim2arm.hardware.preflight.result import PreflightResult
from sim2arm.hardware.preflight.wiring_faults import off_plumb
from sim2arm.hardware.safety.limits import GRAVITY, Fault, SafetyLimits

LEAN_ANGLE = 0.35  # rad by which a hanging arm is leaned out, to measure its gravity torque
_WEIGHTLESS = 0.4  # of the expected gravity torque: an arm that needs less has gravity compensation
# In rad. `record` is safe with a zero that is this far off, and `identify` fits it.
_MAX_ZERO_ERROR = 0.2
_UNDERWEIGHT = 0.65  # of the expected gravity torque: the least that a lifted joint may need
_OVERWEIGHT = 3.0  # times the expected gravity torque: the most that the lean may need
_END_SAMPLES = 20  # readings at each end of the lean, from which its speed is taken
_NEAR_STOP = 0.1  # rad from a joint limit, within which the joint may be resting on it


def denies_gravity(limits: SafetyLimits) -> bool:
    """Whether `arm.gravity` says that the firmware holds the arm up."""
    return not limits.hangs and bool(np.linalg.norm(limits.arm.gravity) < GRAVITY / 2)


def should_swing(limits: SafetyLimits, rest: np.ndarray, loaded: np.ndarray) -> np.ndarray:
    """Which joints (2,) hang freely at `rest`, if their angles are right."""
    return limits.hangs & _falls(limits) & _is_off_stops(limits, rest) & ~loaded


def check_balance(limits: SafetyLimits, rest: np.ndarray, loaded: np.ndarray) -> None:
    """Raise a Fault if a link stands at `rest` (2,), where a pulse would topple it."""
    if not limits.hangs:
        return
    turn = rest - hanging_pose(limits.body, rest)
    from_plumb = turn[0], turn[0] + limits.body.elbow_sign * turn[1]
    for joint in np.flatnonzero((np.cos(from_plumb) < 0) & _falls(limits) & ~loaded):
        raise Fault(
            f"preflight: the link of {limits.names[joint]} stands above the horizontal, where a "
            "pulse could topple it. Let it hang, or rest it on something. If it does hang, its "
            "zero is wrong"
        )


def check_support(
    limits: SafetyLimits,
    preflight_result: PreflightResult,
    aloft: Samples,
    sent: np.ndarray,
    loaded: np.ndarray,
) -> None:
    """Raise a Fault unless the `loaded` (2,) joints took about their weight to hold `aloft`."""
    weight = limits.gravity_torque(aloft.position).mean(axis=0)
    measured = sent[:, 1:].mean(axis=0) * np.sign(weight)  # the pulses cancel
    least = _UNDERWEIGHT * abs(weight) * min(preflight_result.response.least_inertia_ratio, 1.0)
    for joint in np.flatnonzero(loaded & (measured < least)):
        raise Fault(
            f"preflight: {limits.names[joint]} weighs {measured[joint]:.2g} N m here, and "
            f"{abs(weight[joint]):.2g} by its URDF. Its zero is wrong, or the arm has built-in "
            "gravity compensation"
        )


def check_weight(
    limits: SafetyLimits,
    preflight_result: PreflightResult,
    rest: np.ndarray,
    lean: Samples,
    sent: np.ndarray,
) -> None:
    """Raise a Fault unless leaning out from the limp pose `rest` (2,) and back took the torque
    that `arm.gravity` says. `sent` (m, 3) has the times and torques of that lean."""
    name = limits.names[0]
    inertia_ratio = preflight_result.response.inertia_ratio1
    angle = lean.position[:, 0]
    duration = np.ptp(lean.time)
    # As a lean from wherever the arm would hang, because the zeros may be wrong.
    weight = abs(limits.gravity_torque_if_hanging(lean.position - rest)[:, 0].mean())
    most_weight = weight * max(inertia_ratio, 1.0)
    weight *= min(inertia_ratio, 1.0)  # more inertia may be the rotors'
    # It may have been swinging. From the angles, because a rotor may ring.
    ends = (slice(None, _END_SAMPLES), slice(-_END_SAMPLES, None))
    first, last = (np.polyfit(lean.time[end], lean.position[end], 1)[0] for end in ends)
    momentum = inertia_ratio * limits.inertia(rest)[0] @ (last - first)
    inertial_torque = momentum / duration
    # A damped arm does not get all the way back, so its drag does not cancel.
    drag = preflight_result.damping[0] * (angle[-1] - angle[0]) / duration
    measured = abs(sent[:, 1].mean() - inertial_torque - drag)
    urdf_friction = limits.arm.nominal["friction"][0]
    most_torque = _OVERWEIGHT * most_weight + 2 * urdf_friction + abs(inertial_torque)
    if limits.hangs and measured > most_torque:
        raise Fault(
            f"preflight: {name} reads as if it hung, but is far harder to lean out. Its zero is "
            "wrong, or something touches the arm"
        )
    if weight < preflight_result.friction[0] + abs(inertial_torque):
        return
    # A weightless arm follows even the lowest gain.
    follows = abs(angle.mean() - rest[0]) > LEAN_ANGLE / 5
    if limits.hangs and follows and measured < _WEIGHTLESS * weight:
        raise Fault(
            f"preflight: {name} does not feel its weight. Switch off the arm's built-in gravity "
            "compensation, or check that it is mounted as its URDF says"
        )
    slides = np.ptp(angle) > LEAN_ANGLE / 5  # else friction took the torque
    if (
        not limits.hangs
        and slides
        and measured > _WEIGHTLESS * weight + preflight_result.friction[0]
    ):
        raise Fault(
            f"preflight: {name} feels its weight, and by its URDF and arm.gravity it has "
            "none. Check how it is mounted"
        )


def zero_error(
    limits: SafetyLimits, preflight_result: PreflightResult, rest: np.ndarray
) -> np.ndarray:
    """How far (2,) in rad an arm that is limp at `rest` reads from hanging, beyond what friction
    explains. It is a Fault if that is too far to go on."""
    plumb = hanging_pose(limits.body, rest)
    weights = _level_gravity_torques(limits) * preflight_result.response.inertia_ratios
    held = np.arcsin(np.minimum((preflight_result.friction + 1e-9) / (weights + 1e-9), 1.0))
    # Friction holds each link off the vertical, so the elbow's angle has the share of both.
    held = np.where(held < np.pi / 2, np.cumsum(held), np.inf)
    error = np.maximum(abs(plumb - rest) - held, 0.0) * _is_off_stops(limits, rest).all()
    if error.max() > _MAX_ZERO_ERROR:
        raise off_plumb(limits, (plumb - rest) * (error > 0))
    return error


def _is_off_stops(limits: SafetyLimits, pose: np.ndarray) -> np.ndarray:
    return (pose > limits.arm.lower + _NEAR_STOP) & (pose < limits.arm.upper - _NEAR_STOP)


def _falls(limits: SafetyLimits) -> np.ndarray:
    """Which joints (2,) are too heavy for friction to hold level."""
    return _level_gravity_torques(limits) > limits.holding_friction


def _level_gravity_torques(limits: SafetyLimits) -> np.ndarray:
    """The torque (2,) in N m that holds each joint's part of the arm straight out."""
    return abs(limits.gravity_torque_if_hanging(np.pi / 2 * np.eye(2)).diagonal())

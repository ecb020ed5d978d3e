"""Whether the arm feels the gravity that its experiment says, and hangs where its URDF does."""

import numpy as np

from sim2arm.arm.dynamics import hanging_pose
from sim2arm.hardware.preflight.pulser import Samples
from sim2arm.hardware.preflight.result import PreflightResult
from sim2arm.hardware.preflight.wiring_faults import off_plumb
from sim2arm.hardware.safety.limits import GRAVITY, Fault, SafetyLimits

LEAN = 0.35  # rad
_WEIGHTLESS = 0.4  # of its weight: an arm that feels less is held up by its firmware
_FITTABLE = 0.2  # rad: `record` is safe with a zero that is this far off, and `identify` fits it
_UNDERWEIGHT = 0.65  # times the weight that its URDF and its inertia suggest
_OVERWEIGHT = 3.0
_END = 20  # readings from which a speed is taken
_NEAR_STOP = 0.1  # rad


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
    weight = limits.weight(aloft.position).mean(axis=0)
    felt = sent[:, 1:].mean(axis=0) * np.sign(weight)  # the pulses cancel
    least = _UNDERWEIGHT * abs(weight) * min(preflight_result.response.lightest, 1.0)
    for joint in np.flatnonzero(loaded & (felt < least)):
        raise Fault(
            f"preflight: {limits.names[joint]} weighs {felt[joint]:.2g} N m here, and "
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
    # As a lean from wherever the arm would hang, because the zeros may be wrong.
    weight = abs(limits.weight_if_hanging(lean.position - rest)[:, 0].mean())
    most_weight = weight * max(preflight_result.response.weight1, 1.0)
    weight *= min(preflight_result.response.weight1, 1.0)  # more inertia may be the rotors'
    # It may have been swinging. From the angles, because a rotor may ring.
    ends = (slice(None, _END), slice(-_END, None))
    first, last = (np.polyfit(lean.time[end], lean.position[end], 1)[0] for end in ends)
    momentum = preflight_result.response.weight1 * limits.inertia(rest)[0] @ (last - first)
    speeding = momentum / np.ptp(lean.time)
    # A damped arm does not get all the way back, so its drag does not cancel.
    drag = (
        preflight_result.damping[0]
        * (lean.position[-1, 0] - lean.position[0, 0])
        / np.ptp(lean.time)
    )
    felt = abs(sent[:, 1].mean() - speeding - drag)
    if limits.hangs and felt > _OVERWEIGHT * most_weight + limits.arm.nominal["friction"][
        0
    ] * 2 + abs(speeding):
        raise Fault(
            f"preflight: {name} reads as if it hung, but is far harder to lean out. Its zero is "
            "wrong, or something touches the arm"
        )
    if weight < preflight_result.friction[0] + abs(speeding):
        return
    follows = (
        abs(lean.position[:, 0].mean() - rest[0]) > LEAN / 5
    )  # a weightless arm follows the loosest loop
    if limits.hangs and follows and felt < _WEIGHTLESS * weight:
        raise Fault(
            f"preflight: {name} does not feel its weight. Switch off the arm's built-in gravity "
            "compensation, or check that it is mounted as its URDF says"
        )
    slides = np.ptp(lean.position[:, 0]) > LEAN / 5  # else friction took the torque
    if not limits.hangs and slides and felt > _WEIGHTLESS * weight + preflight_result.friction[0]:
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
    weights = _level_weights(limits) * preflight_result.response.weights
    held = np.arcsin(np.minimum((preflight_result.friction + 1e-9) / (weights + 1e-9), 1.0))
    # Friction holds each link off the vertical, so the elbow's angle has the share of both.
    held = np.where(held < np.pi / 2, np.cumsum(held), np.inf)
    error = np.maximum(abs(plumb - rest) - held, 0.0) * _is_off_stops(limits, rest).all()
    if error.max() > _FITTABLE:
        raise off_plumb(limits, (plumb - rest) * (error > 0))
    return error


def _is_off_stops(limits: SafetyLimits, pose: np.ndarray) -> np.ndarray:
    return (pose > limits.arm.lower + _NEAR_STOP) & (pose < limits.arm.upper - _NEAR_STOP)


def _falls(limits: SafetyLimits) -> np.ndarray:
    """Which joints (2,) are too heavy for friction to hold level."""
    return _level_weights(limits) > limits.holding_friction


def _level_weights(limits: SafetyLimits) -> np.ndarray:
    """The torque (2,) in N m that holds each joint's part of the arm straight out."""
    return abs(limits.weight_if_hanging(np.pi / 2 * np.eye(2)).diagonal())

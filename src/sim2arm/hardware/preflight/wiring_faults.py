"""The ways in which an arm can be miswired, in words, with the settings that mend them."""

import math

import numpy as np

from sim2arm.hardware.safety.limits import Fault, SafetyLimits

LIMIT_TOLERANCE = 0.05  # rad by which an arm that rests on its stop may read past it


class Miswired(Fault):
    """A fault that a setting mends. `remedies` maps each possible case to its `key=value`."""

    def __init__(self, message: str, remedies: dict[str, str]) -> None:
        super().__init__(message)
        self.remedies = remedies


def flipped_sign(limits: SafetyLimits) -> Miswired:
    """Either flip gives the other's mirror image, so only someone who watches can tell which."""
    first, second = limits.names
    sign1, sign2 = limits.settings.sign
    cases = {
        f"{first} moved as announced, so {second} is reversed": (sign1, -sign2),
        f"{first} moved the other way, so it is reversed": (-sign1, sign2),
    }
    return Miswired(
        f"preflight: a sign is flipped: {first} and {second} turn in opposite senses to the "
        "URDF's, so hardware.sign is wrong for one of them",
        {case: "hardware.sign=[{},{}]".format(*signs) for case, signs in cases.items()},
    )


def swapped_joints(limits: SafetyLimits) -> Fault:
    """Each motor answers to the other's name."""
    first, second = limits.names
    cause = f"preflight: the joints are swapped: {second} has the inertia of {first}"
    if limits.settings.driver != "cubemars":
        return Fault(f"{cause}. Check hardware.names, and the order of the controller's joints")
    one, other = limits.settings.cubemars.ids
    remedy = f"hardware.cubemars.ids=[{other},{one}]"
    return Miswired(cause, {f"motor {other} drives {first}": remedy})


def against_torque(who: str) -> Fault:
    """No setting mends this one. `who` is a subject and its verb, such as "elbow turns"."""
    return Fault(
        f"preflight: a sign is flipped: {who} against the torque. A motor and its encoder must "
        "count alike"
    )


def outside_limits(limits: SafetyLimits, position: np.ndarray, joint: int) -> Fault:
    """`joint` reads past its stop. A motor may have started counting whole turns away."""
    arm = limits.arm
    name = limits.names[joint]
    angle = position[joint]
    low = arm.lower[joint]
    high = arm.upper[joint]
    cause = f"{name} reads {angle:.2f} rad, outside its position limits [{low:.2f}, {high:.2f}]"
    excess = position - np.clip(position, arm.lower - LIMIT_TOLERANCE, arm.upper + LIMIT_TOLERANCE)
    change = -math.tau * np.sign(excess) * np.ceil(abs(excess) / math.tau)
    if not low <= angle + change[joint] <= high:
        return Fault(f"{cause}. Check its zero and sign, and the order of the joints")
    change *= (arm.lower <= position + change) & (position + change <= arm.upper)
    return Miswired(
        f"{cause}: it is a whole turn off. Add {change[joint]:.4f} to hardware.offset",
        {f"{name} is at {angle + change[joint]:.2f} rad": _shift(limits, change)},
    )


def off_rest_pose(limits: SafetyLimits, error: np.ndarray) -> Miswired:
    """Homing found the arm `error` (2,) rad short of its rest pose, whole rotor turns aside."""
    joint = int(abs(error).argmax())
    first, second = limits.rest_pose
    return Miswired(
        f"homing: {limits.names[joint]} reads {abs(error[joint]):.2f} rad away from the rest "
        f"pose, at {first:.2f} and {second:.2f} rad. Put the arm there, or correct "
        "hardware.rest_pose or hardware.sign",
        {"the arm is exactly there, and its motors were zeroed elsewhere": _shift(limits, error)},
    )


def off_plumb(limits: SafetyLimits, error: np.ndarray) -> Miswired:
    """A limp arm reads `error` (2,) rad short of where its URDF hangs."""
    joint = int(abs(error).argmax())
    return Miswired(
        f"preflight: {limits.names[joint]} hangs freely {abs(error[joint]):.2f} rad away from "
        "where the URDF hangs, so its zero is wrong, or the base is not mounted as the URDF says",
        {"the base is mounted as the URDF says": _shift(limits, error)},
    )


def _shift(limits: SafetyLimits, change: np.ndarray) -> str:
    """The override that adds `change` (2,) rad to the angles."""
    offset = (limits.settings.offset + change).round(6) + 0.0
    return f"hardware.offset={offset.tolist()}"

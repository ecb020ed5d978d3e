"""The equations of motion in the estimated parameters `mean`, in units of motor 1's command."""

from typing import NamedTuple

from sim2arm.arm.dynamics import (
    Real,
    RigidBody,
    coriolis_torque,
    friction_torque,
    gravity_torque,
    mass_matrix,
)
from sim2arm.control.adaptation.records import (
    DAMPING,
    FRICTION,
    INERTIA1,
    INERTIA2,
    LOAD,
    MOMENT1,
    MOMENT2,
    MOTION_SIZE,
    ROTOR2,
    SIZE,
    Record,
)
from sim2arm.control.adaptation.scalars import (
    sin_cos,
    soft_sign,
    square,
)

_STICKING = 0.7  # of the dry friction


class Motion(NamedTuple):
    """A state, with its angles as sines and cosines."""

    position1: Real
    position2: Real
    velocity1: Real
    velocity2: Real
    sin1: Real
    cos1: Real
    sin2: Real
    cos2: Real


def motion_of(position1: Real, position2: Real, velocity1: Real, velocity2: Real) -> Motion:
    """The angles are in rad, and the velocities in rad/s."""
    sin1, cos1 = sin_cos(position1)
    sin2, cos2 = sin_cos(position2)
    return Motion(position1, position2, velocity1, velocity2, sin1, cos1, sin2, cos2)


def estimated_body(model: Record, mean: Record) -> RigidBody:
    """The rigid body that has the parameters `mean`."""
    return _body(
        model, mean[INERTIA1], mean[INERTIA2], mean[ROTOR2], mean[MOMENT1], mean[MOMENT2], 1.0
    )


def solve(m11: Real, m12: Real, m22: Real, torque1: Real, torque2: Real) -> tuple[Real, Real]:
    """The accelerations that a mass matrix has under these torques."""
    inverse = 1.0 / (m11 * m22 - m12 * m12)
    return (m22 * torque1 - m12 * torque2) * inverse, (m11 * torque2 - m12 * torque1) * inverse


def holding_command(
    model: Record, mean: Record, body: RigidBody, motion: Motion
) -> tuple[Real, Real]:
    """What holds the arm still: gravity, the springs and the steady load."""
    gravity1, gravity2 = gravity_torque(body, motion.sin1, motion.cos1, motion.sin2, motion.cos2)
    return (
        gravity1 + model.stiffness[0] * motion.position1 + mean[LOAD],
        gravity2 + model.stiffness[1] * motion.position2 + mean[LOAD + 1],
    )


def moving_command(mean: Record, body: RigidBody, motion: Motion) -> tuple[Real, Real]:
    """What keeps its speed: the Coriolis torque and the damping."""
    coriolis1, coriolis2 = coriolis_torque(
        body, motion.sin2, motion.cos2, motion.velocity1, motion.velocity2
    )
    return (
        coriolis1 + mean[DAMPING] * motion.velocity1,
        coriolis2 + mean[DAMPING + 1] * motion.velocity2,
    )


def dry_friction(
    model: Record, mean: Record, motion: Motion, command1: Real, command2: Real
) -> tuple[Real, Real]:
    """It fades out toward rest, so that the estimate's noise cannot flip it."""
    return (
        friction_torque(mean[FRICTION], model.load_friction[0], command1)
        * soft_sign(motion.velocity1 / model.creep_speed),
        friction_torque(mean[FRICTION + 1], model.load_friction[1], command2)
        * soft_sign(motion.velocity2 / model.creep_speed),
    )


def sticking(model: Record, mean: Record, joint: int, speed: Real, command: Real) -> Real:
    """The deviation of the friction on a joint that may be at rest, where it can be anything."""
    most = friction_torque(mean[FRICTION + joint], model.load_friction[joint], command)
    return _STICKING * most / (1.0 + square(speed / model.creep_speed))


def torque_slopes(
    model: Record, slopes: Record, motion: Motion, acceleration1: Real, acceleration2: Real
) -> None:
    """How the torque that is left over for each joint changes with each parameter."""
    slopes1 = slopes[0]
    slopes2 = slopes[1]
    for index in range(MOTION_SIZE, SIZE):
        slopes1[index] = 0.0
        slopes2[index] = 0.0
    slopes1[INERTIA1] = -acceleration1
    slopes1[INERTIA2] = -acceleration1 - model.elbow_sign * acceleration2
    slopes2[INERTIA2] = model.elbow_sign * slopes1[INERTIA2]
    slopes2[ROTOR2] = -acceleration2
    unit = _body(model, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0)
    slopes1[MOMENT1] = -gravity_torque(unit, motion.sin1, motion.cos1, motion.sin2, motion.cos2)[0]
    unit = _body(model, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0)
    m11, m12, _ = mass_matrix(unit, motion.sin2, motion.cos2)
    gravity1, gravity2 = gravity_torque(unit, motion.sin1, motion.cos1, motion.sin2, motion.cos2)
    coriolis1, coriolis2 = coriolis_torque(
        unit, motion.sin2, motion.cos2, motion.velocity1, motion.velocity2
    )
    slopes1[MOMENT2] = -(m11 * acceleration1 + m12 * acceleration2 + coriolis1 + gravity1)
    slopes2[MOMENT2] = -(m12 * acceleration1 + coriolis2 + gravity2)
    slopes1[DAMPING] = -motion.velocity1
    slopes2[DAMPING + 1] = -motion.velocity2
    slopes1[FRICTION] = -soft_sign(motion.velocity1 / model.creep_speed)
    slopes2[FRICTION + 1] = -soft_sign(motion.velocity2 / model.creep_speed)
    slopes1[LOAD] = -1.0
    slopes2[LOAD + 1] = -1.0


def _body(
    model: Record,
    inertia1: Real,
    inertia2: Real,
    rotor2: Real,
    moment1: Real,
    moment2: Real,
    sideways: float,
) -> RigidBody:
    """With a `sideways` of 0, the body is linear in the other arguments."""
    side2 = sideways * model.side_moment[1]
    return RigidBody(
        inertia1,
        inertia2,
        rotor2,
        model.length[0],
        moment1,
        sideways * model.side_moment[0],
        model.elbow_cos * moment2 - model.elbow_sin * side2,
        model.elbow_sin * moment2 + model.elbow_cos * side2,
        model.gravity[0],
        model.gravity[1],
        model.elbow_sign,
    )

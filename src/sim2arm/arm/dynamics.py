"""The equations of motion: M(q) q'' + coriolis(q, q') + gravity(q) = torque.

The functions are elementwise, so the same lines run on floats, on numpy arrays and inside numba.
Suffixes 1 and 2 are the joints. Angles enter as their sine and cosine, to be computed once.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sim2arm.arm.model import Arm

Real = Any
"""A float, or an array with one value for each arm of a batch."""


class RigidBody(NamedTuple):
    """The combinations of masses and lengths on which the motion depends, in SI units."""

    inertia1: Real  # about joint 1: link 1, its rotor, and all else as a point at joint 2
    inertia2: Real  # about joint 2: link 2 and the payload
    rotor2: Real
    length1: Real
    moment1_x: Real  # the first moment of mass that goes with inertia1, in link 1's frame
    moment1_y: Real
    moment2_x: Real  # the one that goes with inertia2, in link 1's frame while joint 2 is at zero
    moment2_y: Real
    gravity_x: Real  # in the arm's plane
    gravity_y: Real
    elbow_sign: Real


def rigid_body(arm: Arm, parameters: np.ndarray) -> RigidBody:
    """Combine parameter records of shape () or (count,) into fields of that shape."""
    mass1, mass2 = parameters["mass"].T
    length1, length2 = parameters["length"].T
    along1, along2 = parameters["center_of_mass"].T
    rotor1, rotor2 = parameters["rotor_inertia"].T
    own1, own2 = (parameters["inertia"] * parameters["mass"] / arm.nominal["mass"]).T
    side1, side2 = arm.sideways_center
    payload = parameters["payload"]
    moment_along = mass2 * along2 + payload * length2
    moment_side = mass2 * side2
    sin = np.sin(arm.elbow_zero)
    cos = np.cos(arm.elbow_zero)
    gravity_x, gravity_y, _ = arm.axes @ arm.gravity
    return RigidBody(
        inertia1=own1 + mass1 * (along1**2 + side1**2) + (mass2 + payload) * length1**2 + rotor1,
        inertia2=own2 + mass2 * (along2**2 + side2**2) + payload * length2**2,
        rotor2=rotor2,
        length1=length1,
        moment1_x=mass1 * along1 + (mass2 + payload) * length1,
        moment1_y=mass1 * side1,
        moment2_x=cos * moment_along - sin * moment_side,
        moment2_y=sin * moment_along + cos * moment_side,
        gravity_x=gravity_x,
        gravity_y=gravity_y,
        elbow_sign=arm.elbow_sign,
    )


def nominal_body(arm: Arm) -> RigidBody:
    """The nominal arm's rigid body, as plain floats."""
    return RigidBody(*map(float, rigid_body(arm, arm.nominal)))


def second_moment(body: RigidBody, sin2: Real, cos2: Real) -> tuple[Real, Real]:
    """Link 2's first moment of mass about joint 2, in link 1's frame (kg m)."""
    sin = body.elbow_sign * sin2
    return (
        cos2 * body.moment2_x - sin * body.moment2_y,
        sin * body.moment2_x + cos2 * body.moment2_y,
    )


def mass_matrix(body: RigidBody, sin2: Real, cos2: Real) -> tuple[Real, Real, Real]:
    """M11, M12 and M22, in kg m^2."""
    coupling = body.length1 * second_moment(body, sin2, cos2)[0]
    return (
        body.inertia1 + body.inertia2 + 2.0 * coupling,
        body.elbow_sign * (body.inertia2 + coupling),
        body.inertia2 + body.rotor2,
    )


def coriolis_torque(
    body: RigidBody, sin2: Real, cos2: Real, velocity1: Real, velocity2: Real
) -> tuple[Real, Real]:
    """The torques (N m) that balance the Coriolis and centrifugal forces."""
    coupling = body.length1 * second_moment(body, sin2, cos2)[1]
    bending = body.elbow_sign * velocity2
    return (
        -coupling * bending * (2.0 * velocity1 + bending),
        body.elbow_sign * coupling * velocity1 * velocity1,
    )


def gravity_torque(
    body: RigidBody, sin1: Real, cos1: Real, sin2: Real, cos2: Real
) -> tuple[Real, Real]:
    """The torques (N m) that hold the arm against gravity."""
    along = cos1 * body.gravity_x + sin1 * body.gravity_y
    across = cos1 * body.gravity_y - sin1 * body.gravity_x
    moment_x, moment_y = second_moment(body, sin2, cos2)
    second = moment_y * along - moment_x * across
    return body.moment1_y * along - body.moment1_x * across + second, body.elbow_sign * second


def potential_energy(body: RigidBody, sin1: Real, cos1: Real, sin2: Real, cos2: Real) -> Real:
    """Of both links, in J, from the height of the first axis."""
    along = cos1 * body.gravity_x + sin1 * body.gravity_y
    across = cos1 * body.gravity_y - sin1 * body.gravity_x
    moment_x, moment_y = second_moment(body, sin2, cos2)
    return -(body.moment1_x + moment_x) * along - (body.moment1_y + moment_y) * across


def hanging_pose(body: RigidBody, near: np.ndarray) -> np.ndarray:
    """The angles (2,) at which a limp arm hangs, stops aside, within half a turn of `near`."""
    down = np.arctan2(body.gravity_y, body.gravity_x)
    first = np.arctan2(body.moment1_y, body.moment1_x)
    second = np.arctan2(body.moment2_y, body.moment2_x)
    pose = np.array([down - first, body.elbow_sign * (first - second)])
    return pose - 2 * np.pi * np.rint((pose - near) / (2 * np.pi))


def friction_torque(friction: Real, load_friction: Real, motor_torque: Real) -> Real:
    """The most (N m) that dry friction resists with: a gear's teeth rub harder under load."""
    return friction + load_friction * abs(motor_torque)


def holding_torque(body: RigidBody, position: np.ndarray) -> np.ndarray:
    """`gravity_torque` for joint angles (..., 2), with the same shape."""
    (sin1, sin2) = np.sin(position).T
    (cos1, cos2) = np.cos(position).T
    return np.array(gravity_torque(body, sin1, cos1, sin2, cos2)).T


def rigid_torque(
    body: RigidBody, position: np.ndarray, velocity: np.ndarray, acceleration: np.ndarray
) -> np.ndarray:
    """The torques (..., 2) that a motion (..., 2) needs, apart from friction."""
    q, v, a = (np.moveaxis(each, -1, 0) for each in (position, velocity, acceleration))
    (sin1, sin2) = np.sin(q)
    (cos1, cos2) = np.cos(q)
    m11, m12, m22 = mass_matrix(body, sin2, cos2)
    coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, v[0], v[1])
    gravity1, gravity2 = gravity_torque(body, sin1, cos1, sin2, cos2)
    first = m11 * a[0] + m12 * a[1] + coriolis1 + gravity1
    return np.stack([first, m12 * a[0] + m22 * a[1] + coriolis2 + gravity2], axis=-1)


def least_inertia(body: RigidBody) -> Real:
    """The mass matrix's smallest eigenvalue over the elbow's turn (kg m^2)."""
    angles = np.linspace(-np.pi, np.pi, 37)[:, None]
    m11, m12, m22 = mass_matrix(body, np.sin(angles), np.cos(angles))
    return ((m11 + m22) / 2 - np.hypot((m11 - m22) / 2, m12)).min(axis=0)


def inertia_at(body: RigidBody, position: np.ndarray) -> np.ndarray:
    """The mass matrix (2, 2, ...) of one body or a batch at one pose (2,), in kg m^2."""
    m11, m12, m22 = mass_matrix(body, math.sin(position[1]), math.cos(position[1]))
    return np.array([[m11, m12], [m12, m22]])

"""MuJoCo's step, for a planar tree of capsules on a floor: its soft contacts and implicit damping.

Working in the plane is several times faster than MuJoCo, which the tests hold this to. Coordinates
are the torso's z and x, then a hinge a link. Points are (x, z) from the torso's hinge.
"""

import math

import numpy as np

from sim2arm.envs.contextual.walker_solver import (
    COORDINATES,
    ROW_SIZE,
    set_soft_constraint,
    solve,
    solve_acceleration,
)
from sim2arm.sim.jit import kernel, share

LINKS = 7
_Z = 0
_X = 1
_HINGES = 2
_SUBSTEPS = 10
_SUBSTEP = 0.0025
_MAX_ROWS = LINKS * 7

# MuJoCo's solimp: the least and most impedance, and their width.
_CONTACT = (0.9, 0.95, 0.001)
_LIMIT = (0.0001, 0.99, 0.01)

# Columns of a link's pose, its pitch rate and its hinge's bias acceleration (that at no joint
# acceleration), then of the sums over its subtree.
_COS, _SIN, _PITCH, _PITCH_RATE, _HINGE_X, _HINGE_Z, _BIAS_X, _BIAS_Z = range(8)
_MASS, _MOMENT_X, _MOMENT_Z, _INERTIA, _FORCE_X, _FORCE_Z, _TORQUE = range(8, 15)


@kernel
def advance(
    links: np.ndarray, states: np.ndarray, actions: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """Take `states` (count, 3, coordinates: position, velocity, acceleration) one control step on.

    `parameters` are gravity and a factor on friction. Returns each centre of mass's forward speed.
    """
    speeds = np.empty(len(states))
    tree = np.empty((LINKS, 15))
    rows = np.empty((_MAX_ROWS, ROW_SIZE))
    mass = np.zeros((COORDINATES, COORDINATES))
    matrix = np.zeros((COORDINATES, COORDINATES))
    state = np.empty((3, COORDINATES))
    force = np.empty(COORDINATES)
    trial = np.empty(COORDINATES)
    for walker in range(len(states)):
        state[:] = states[walker]
        for substep in range(_SUBSTEPS + 1):
            _bias_forces(links, state, parameters[walker, 0], tree)
            _equations(links, state, tree, mass, force)
            if substep == _SUBSTEPS:
                break
            for link in range(1, LINKS):
                force[_HINGES + link] += links[link].gear * actions[walker, link - 1]
            count = _constraints(links, state, parameters[walker, 1], tree, rows)
            solve_acceleration(mass, force, rows, count, state, matrix, trial)
            _integrate(links, mass, state, matrix, trial)
        states[walker] = state
        momentum = 0.0
        for i in range(COORDINATES):
            momentum += mass[max(i, _X), min(i, _X)] * state[1, i]
        speeds[walker] = momentum / tree[0, _MASS]
    return speeds


@share
def _rotate(tree: np.ndarray, link: int, x: float, z: float) -> tuple[float, float]:
    cos = tree[link, _COS]
    sin = tree[link, _SIN]
    return cos * x + sin * z, cos * z - sin * x


@share
def _bias_forces(links: np.ndarray, state: np.ndarray, gravity: float, tree: np.ndarray) -> None:
    """Place each link, and find the force that it takes when no coordinate accelerates."""
    for i in range(LINKS):
        link = links[i]
        parent = links[i].parent
        pitch = link.sign * state[0, _HINGES + i]
        pitch_rate = link.sign * state[1, _HINGES + i]
        hinge_x = 0.0
        hinge_z = 0.0
        bias_x = 0.0
        bias_z = 0.0
        if i:
            x, z = _rotate(tree, parent, link.hinge[0], link.hinge[1])
            pitch = pitch + tree[parent, _PITCH]
            pitch_rate = pitch_rate + tree[parent, _PITCH_RATE]
            hinge_x = tree[parent, _HINGE_X] + x
            hinge_z = tree[parent, _HINGE_Z] + z
            bias_x = tree[parent, _BIAS_X] - tree[parent, _PITCH_RATE] ** 2 * x
            bias_z = tree[parent, _BIAS_Z] - tree[parent, _PITCH_RATE] ** 2 * z
        tree[i, _COS] = math.cos(pitch)
        tree[i, _SIN] = math.sin(pitch)
        tree[i, _PITCH] = pitch
        tree[i, _PITCH_RATE] = pitch_rate
        tree[i, _HINGE_X] = hinge_x
        tree[i, _HINGE_Z] = hinge_z
        tree[i, _BIAS_X] = bias_x
        tree[i, _BIAS_Z] = bias_z
        x, z = _rotate(tree, i, link.centre[0], link.centre[1])
        force_x = link.mass * (bias_x - pitch_rate**2 * x)
        force_z = link.mass * (bias_z - pitch_rate**2 * z + gravity)
        x = x + hinge_x
        z = z + hinge_z
        tree[i, _MASS] = link.mass
        tree[i, _MOMENT_X] = link.mass * x
        tree[i, _MOMENT_Z] = link.mass * z
        tree[i, _INERTIA] = link.inertia + link.mass * (x * x + z * z)
        tree[i, _FORCE_X] = force_x
        tree[i, _FORCE_Z] = force_z
        tree[i, _TORQUE] = z * force_x - x * force_z
    for i in range(LINKS - 1, 0, -1):
        for column in range(_MASS, _TORQUE + 1):
            tree[links[i].parent, column] += tree[i, column]


@share
def _equations(
    links: np.ndarray, state: np.ndarray, tree: np.ndarray, mass: np.ndarray, force: np.ndarray
) -> None:
    """The lower triangle of the mass matrix, and the forces other than motors and constraints."""
    mass[_Z, _Z] = tree[0, _MASS]
    mass[_X, _X] = tree[0, _MASS]
    force[_Z] = -tree[0, _FORCE_Z]
    force[_X] = -tree[0, _FORCE_X]
    for i in range(LINKS):
        link = links[i]
        own = _HINGES + i
        x = tree[i, _HINGE_X]
        z = tree[i, _HINGE_Z]
        lever_x = tree[i, _MOMENT_X] - tree[i, _MASS] * x
        lever_z = tree[i, _MOMENT_Z] - tree[i, _MASS] * z
        mass[own, _Z] = -link.sign * lever_x
        mass[own, _X] = link.sign * lever_z
        about_torso = tree[i, _INERTIA] - tree[i, _MOMENT_X] * x - tree[i, _MOMENT_Z] * z
        j = i
        while j >= 0:
            coupling = about_torso - lever_x * tree[j, _HINGE_X] - lever_z * tree[j, _HINGE_Z]
            mass[own, _HINGES + j] = link.sign * links[j].sign * coupling
            j = links[j].parent
        mass[own, own] += link.armature
        torque = tree[i, _TORQUE] - z * tree[i, _FORCE_X] + x * tree[i, _FORCE_Z]
        force[own] = -link.sign * torque - link.damping * state[1, own]


@share
def _constraints(
    links: np.ndarray, state: np.ndarray, friction: float, tree: np.ndarray, rows: np.ndarray
) -> int:
    """Fill `rows` with the joint limits and contacts in force, and return how many there are."""
    count = 0
    height = links[0].hinge[1] + state[0, _Z]
    for i in range(LINKS):
        link = links[i]
        angle = state[0, _HINGES + i]
        distance = min(angle - link.range[0], link.range[1] - angle)
        if distance < 0:
            for k in range(COORDINATES):
                rows[count, k] = 0.0
            rows[count, _HINGES + i] = 1.0 if angle < link.range[0] else -1.0
            set_soft_constraint(rows, count, state, distance, _LIMIT, link.limit_mobility)
            count += 1
        for end in range(2):
            x, z = _rotate(tree, i, link.ends[end, 0], link.ends[end, 1])
            distance = height + tree[i, _HINGE_Z] + z - link.radius
            if distance >= 0:
                continue
            x = x + tree[i, _HINGE_X]
            z = distance / 2 - height
            mu = friction * link.friction
            inverse_inertia = link.contact_mobility * 2 * mu**2 * (1 + mu**2)
            # The friction pyramid's four edges. Those two that lean out of the plane act as one.
            for tangential in (mu, -mu, 0.0):
                for k in range(COORDINATES):
                    rows[count, k] = 0.0
                rows[count, _Z] = 1.0
                rows[count, _X] = tangential
                j = i
                while j >= 0:
                    moment_arm = tangential * (z - tree[j, _HINGE_Z]) - (x - tree[j, _HINGE_X])
                    rows[count, _HINGES + j] = links[j].sign * moment_arm
                    j = links[j].parent
                set_soft_constraint(
                    rows,
                    count,
                    state,
                    distance,
                    _CONTACT,
                    inverse_inertia if tangential else inverse_inertia / 2,
                )
                count += 1
    return count


@share
def _integrate(
    links: np.ndarray, mass: np.ndarray, state: np.ndarray, matrix: np.ndarray, change: np.ndarray
) -> None:
    """Semi-implicit Euler, with the joints' damping taken at the new velocity."""
    for i in range(COORDINATES):
        total = 0.0
        for k in range(COORDINATES):
            matrix[i, k] = mass[i, k]
            total += mass[max(i, k), min(i, k)] * state[2, k]
        change[i] = total
    for i in range(LINKS):
        matrix[_HINGES + i, _HINGES + i] += _SUBSTEP * links[i].damping
    solve(matrix, change)
    for i in range(COORDINATES):
        state[1, i] += _SUBSTEP * change[i]
        state[0, i] += _SUBSTEP * state[1, i]

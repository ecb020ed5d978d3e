"""The fast simulator: the planar equations of motion, compiled, for many arms at once."""

import numpy as np

from sim2arm.arm.dynamics import (
    RigidBody,
    coriolis_torque,
    friction_torque,
    gravity_torque,
    mass_matrix,
    rigid_body,
)
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import MAX_DELAY
from sim2arm.sim.jit import as_records, kernel, share
from sim2arm.sim.simulator import Simulator
from sim2arm.sim.transmissions import note_rotors, transmit

_BLOCK = 64  # arms whose substeps interleave: their arithmetic overlaps, and they fit in cache


class BatchedSimulator(Simulator):
    """Semi-implicit Euler, with Coulomb friction and the joints' stops solved as impulses."""

    def __init__(
        self, arm: Arm, period: float, substeps: int, count: int = 1, max_delay: float = MAX_DELAY
    ) -> None:
        super().__init__(arm, period, substeps, count, max_delay)
        self.bodies = as_records(rigid_body(arm, self.parameters))

    def tip(self) -> np.ndarray:
        return tip_position(self.arm, self.state[:, :2], self.parameters["length"])

    def _load(self, rows: np.ndarray) -> None:
        self.bodies[rows] = as_records(rigid_body(self.arm, self._rigid[rows]))

    def _integrate(self) -> None:
        step = self.period / self.substeps
        _integrate(
            self.bodies,
            self._rigid,
            self._bounds,
            self._torque,
            step,
            self._path,
            self.transmissions if self._has_flex else None,
            self._rotor_path,
        )


@share
def _between(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@share
def advance_velocity(
    body: RigidBody,
    trig: tuple[float, float, float, float],
    velocity: tuple[float, float],
    torque: tuple[float, float],
    low: tuple[float, float],
    high: tuple[float, float],
    step: float,
) -> tuple[float, float]:
    """The velocities (rad/s) after `step` s; `trig` is sin and cos of joint 1, then of joint 2.

    Friction and the stops add the impulse between `low` and `high` (N m s) that leaves the least
    kinetic energy. For two joints, three clamps give that minimum exactly.
    """
    sin1, cos1, sin2, cos2 = trig
    m11, m12, m22 = mass_matrix(body, sin2, cos2)
    coriolis1, coriolis2 = coriolis_torque(body, sin2, cos2, velocity[0], velocity[1])
    gravity1, gravity2 = gravity_torque(body, sin1, cos1, sin2, cos2)
    momentum1 = m11 * velocity[0] + m12 * velocity[1] + step * (torque[0] - coriolis1 - gravity1)
    momentum2 = m12 * velocity[0] + m22 * velocity[1] + step * (torque[1] - coriolis2 - gravity2)
    left1 = momentum1 + _between(-momentum1, low[0], high[0])
    left2 = _between(m12 / m11 * left1, momentum2 + low[1], momentum2 + high[1])
    left1 = _between(m12 / m22 * left2, momentum1 + low[0], momentum1 + high[0])
    inverse = 1.0 / (m11 * m22 - m12 * m12)
    return (m22 * left1 - m12 * left2) * inverse, (m11 * left2 - m12 * left1) * inverse


@share
def _turn(sin: float, cos: float, angle: float) -> tuple[float, float]:
    """Sine and cosine after one substep's small turn, by series: quicker than computing anew."""
    square = angle * angle
    small_sin = angle * (1.0 + square * (-1 / 6 + square * (1 / 120)))
    small_cos = 1.0 + square * (-1 / 2 + square * (1 / 24 - square * (1 / 720)))
    return sin * small_cos + cos * small_sin, cos * small_cos - sin * small_sin


@kernel
def _integrate(
    bodies: np.ndarray,
    parameters: np.ndarray,
    bounds: np.ndarray,
    torque: np.ndarray,
    step: float,
    path: np.ndarray,
    transmissions: np.ndarray | None,
    rotor_path: np.ndarray,
) -> None:
    """numba compiles the rigid case, with None for `transmissions`, without their branch."""
    substeps, count, _ = torque.shape
    lower1 = bounds[0, 0]
    lower2 = bounds[0, 1]
    upper1 = bounds[1, 0]
    upper2 = bounds[1, 1]
    trig = np.empty((_BLOCK, 4))
    for first in range(0, count, _BLOCK):
        size = min(_BLOCK, count - first)
        for k in range(size):
            q1 = path[0, first + k, 0]
            q2 = path[0, first + k, 1]
            trig[k, 0] = np.sin(q1)
            trig[k, 1] = np.cos(q1)
            trig[k, 2] = np.sin(q2)
            trig[k, 3] = np.cos(q2)
        for substep in range(substeps):
            for k in range(size):
                arm = first + k
                values = parameters[arm]
                q1 = path[substep, arm, 0]
                q2 = path[substep, arm, 1]
                v1 = path[substep, arm, 2]
                v2 = path[substep, arm, 3]
                motor1 = torque[substep, arm, 0]
                motor2 = torque[substep, arm, 1]
                if transmissions is not None:
                    motor1 = transmit(transmissions[arm, 0], motor1, q1, v1, step)
                    motor2 = transmit(transmissions[arm, 1], motor2, q2, v2, step)
                    note_rotors(transmissions, rotor_path[substep + 1], arm)
                grip1 = step * friction_torque(values.friction[0], values.load_friction[0], motor1)
                grip2 = step * friction_torque(values.friction[1], values.load_friction[1], motor2)
                v1, v2 = advance_velocity(
                    bodies[arm],
                    (trig[k, 0], trig[k, 1], trig[k, 2], trig[k, 3]),
                    (v1, v2),
                    (
                        motor1 - values.damping[0] * v1 - values.stiffness[0] * q1,
                        motor2 - values.damping[1] * v2 - values.stiffness[1] * q2,
                    ),
                    (-np.inf if q1 >= upper1 else -grip1, -np.inf if q2 >= upper2 else -grip2),
                    (np.inf if q1 <= lower1 else grip1, np.inf if q2 <= lower2 else grip2),
                    step,
                )
                next1 = _between(q1 + step * v1, lower1, upper1)
                next2 = _between(q2 + step * v2, lower2, upper2)
                trig[k, 0], trig[k, 1] = _turn(trig[k, 0], trig[k, 1], next1 - q1)
                trig[k, 2], trig[k, 3] = _turn(trig[k, 2], trig[k, 3], next2 - q2)
                path[substep + 1, arm, 0] = next1
                path[substep + 1, arm, 1] = next2
                path[substep + 1, arm, 2] = v1
                path[substep + 1, arm, 3] = v2

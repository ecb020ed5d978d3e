"""Which goals an arm can take, and the pose that serves each."""

import math

import numpy as np

from sim2arm.arm.dynamics import Real, gravity_torque, mass_matrix, nominal_body
from sim2arm.arm.kinematics import joint_angles
from sim2arm.arm.model import Arm
from sim2arm.errors import InputError

_TURN = 2.0 * math.pi
_STOP_MARGIN = 0.1  # rad kept between a goal's pose and a joint's stop
_CAUTION = 0.5  # rad from a stop within which the other elbow side is preferred
_INFEASIBLE = 1e6


class InverseKinematics:
    """Goals are xyz in m in the URDF's root frame, and may be half a `tolerance` (m) out of reach.

    `torque_scale` (2,) is what moves the arm, and `holding_limit` (2,) the most that may hold it
    against gravity, in N m.
    """

    def __init__(
        self, arm: Arm, torque_scale: np.ndarray, holding_limit: np.ndarray, tolerance: float
    ) -> None:
        self.arm = arm
        self.body = nominal_body(arm)
        self.torque_scale = torque_scale
        self.holding_limit = holding_limit
        self.tolerance = tolerance
        self.inner_radius = float(np.ptp(arm.nominal["length"]))
        margin = np.minimum(_STOP_MARGIN, 0.05 * (arm.upper - arm.lower))
        self.pose_lower = arm.lower + margin
        self.pose_upper = arm.upper - margin

    def sample_poses(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Joint angles (count, 2) from anywhere that a goal may put the arm."""
        lower = np.where(np.isfinite(self.pose_lower), self.pose_lower, -math.pi)
        upper = np.where(np.isfinite(self.pose_upper), self.pose_upper, math.pi)
        return random.uniform(lower, upper, (count, 2))

    def can_hold(self, goal: np.ndarray) -> np.ndarray:
        """Whether the poses for goals (..., 3) are inside the joint and torque limits."""
        x, y, _ = self.arm.to_plane(goal).T
        return np.minimum(*(self._pose(x, y, side, 0.0, 0.0)[2] for side in (1, -1))) < _INFEASIBLE

    def accepts(self, goals: np.ndarray) -> np.ndarray:
        """Whether each of the finite goals (count, 3) is within reach, and can be held."""
        in_range = np.hypot(*self._outside(goals)) <= self.tolerance / 2
        return in_range & self.can_hold(np.where(in_range[:, None], goals, 0))

    def check_goal(self, goal: np.ndarray) -> None:
        """Raise an InputError that says why the arm cannot take one of the goals (..., 3)."""
        goals = goal.reshape(-1, 3)
        if not np.isfinite(goals).all():
            raise InputError(f"the goal is not finite: {goal}")
        refused = goals[~self.accepts(goals)]
        if not len(refused):
            return
        (x, y, _) = self.arm.to_plane(refused[0])
        (height, beyond) = self._outside(refused[0])
        if np.hypot(height, beyond) <= self.tolerance / 2:
            cause = "it needs a joint at or past its stop, or more torque than the motors can spare"
        elif height > beyond:
            nearest = _point(self.arm.from_plane(x, y))
            cause = f"it is {height:.3g} m off the arm's plane; try {nearest}"
        else:
            cause = (
                f"it is {np.hypot(x, y):.3g} m from the first axis, and the arm reaches from "
                f"{self.inner_radius:.3g} to {self.arm.reach:.3g} m"
            )
        raise InputError(f"the goal {_point(refused[0])} is unreachable: {cause}")

    def _outside(self, goal: np.ndarray) -> tuple[Real, Real]:
        """How far goals (..., 3) are from the arm's plane, and from its reachable ring."""
        x, y, height = self.arm.to_plane(goal).T
        radius = np.hypot(x, y)
        return abs(height), abs(radius - np.clip(radius, self.inner_radius, self.arm.reach))

    def target_pose(self, x: Real, y: Real, position1: Real, position2: Real) -> tuple[Real, Real]:
        """The joint angles to go to, from the present ones, for a point of the arm's plane.

        Of the two elbow sides it takes the one that is quicker to reach and clear of the stops.
        """
        left1, left2, left_cost = self._pose(x, y, 1.0, position1, position2)
        right1, right2, right_cost = self._pose(x, y, -1.0, position1, position2)
        left = left_cost <= right_cost
        return np.where(left, left1, right1), np.where(left, left2, right2)

    def _pose(
        self, x: Real, y: Real, side: float, position1: Real, position2: Real
    ) -> tuple[Real, Real, Real]:
        """One side's joint angles, and a cost that grows with the time to get there."""
        first, second = joint_angles(self.arm, x, y, side)
        first, room1 = self._nearest_turn(0, first, position1)
        second, room2 = self._nearest_turn(1, second, position2)
        halfway = (second + position2) / 2
        m11, m12, m22 = mass_matrix(self.body, np.sin(halfway), np.cos(halfway))
        move1 = first - position1
        move2 = second - position2
        effort = np.maximum(
            abs(m11 * move1 + m12 * move2) / self.torque_scale[0],
            abs(m12 * move1 + m22 * move2) / self.torque_scale[1],
        )
        travel = np.maximum(
            abs(move1) / self.arm.speed_limit[0], abs(move2) / self.arm.speed_limit[1]
        )
        room = np.minimum(room1, room2)
        duration = 2.0 * np.sqrt(effort) + travel
        cost = duration * (1.0 + np.maximum(0.0, 1.0 - room / _CAUTION))
        load1, load2 = gravity_torque(
            self.body, np.sin(first), np.cos(first), np.sin(second), np.cos(second)
        )
        spare = np.minimum(self.holding_limit[0] - abs(load1), self.holding_limit[1] - abs(load2))
        return first, second, np.where(np.minimum(room, spare) < 0.0, _INFEASIBLE, cost)

    def _nearest_turn(self, joint: int, angle: Real, position: Real) -> tuple[Real, Real]:
        """`angle` plus the whole turns that bring it nearest within limits, and its room."""
        lower = self.pose_lower[joint]
        upper = self.pose_upper[joint]
        turns = np.floor((position - angle) / _TURN + 0.5)
        turns = np.maximum(turns, np.ceil((lower - angle) / _TURN))
        turns = np.minimum(turns, np.floor((upper - angle) / _TURN))
        angle = angle + _TURN * turns
        return angle, np.minimum(angle - lower, upper - angle)


def _point(xyz: np.ndarray) -> str:
    return "(" + ", ".join(f"{round(value, 4) + 0.0:g}" for value in xyz) + ")"

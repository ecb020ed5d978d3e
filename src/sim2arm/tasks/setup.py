"""An arm under an experiment's `task` settings: all that needs none of a task's own code."""

from typing import Any

import numpy as np

from sim2arm.arm.inverse_kinematics import InverseKinematics
from sim2arm.arm.kinematics import tip_position
from sim2arm.arm.model import Arm
from sim2arm.errors import InputError
from sim2arm.tasks.settings import SetupSettings

Point = tuple[float, float, float]
_REDRAWS = 200


class Setup:
    """The control period, the tolerance, the gripper, and where starts and goals lie.

    Policies, simulators and the hardware know this much. Units are SI, and points are xyz in the
    URDF's root frame.
    """

    def __init__(self, arm: Arm, settings: SetupSettings) -> None:
        self.arm = arm
        self.settings: Any = settings
        self.period = 1.0 / settings.rate
        self.hold_steps = max(1, round(settings.hold_time * settings.rate))
        self.tolerance = settings.tolerance or 0.01 * arm.reach
        self.torque_scale = np.minimum(settings.torque_scale or np.inf, arm.torque_limit)
        holding_limit = settings.holding_share * arm.torque_limit
        self.ik = InverseKinematics(arm, self.torque_scale, holding_limit, self.tolerance)
        self.body = self.ik.body
        inner = self.ik.inner_radius
        width = arm.reach - inner
        self.goal_radius = settings.goal_radius or (inner + 0.3 * width, inner + 0.9 * width)
        self._check_settings()

    @property
    def has_gripper(self) -> bool:
        """Whether the payload comes and goes. Episodes then start without it."""
        return bool(self.settings.gripper)

    @property
    def fixed_points(self) -> dict[str, Point | None]:
        """The settings that may fix a point, by key. None stands for the whole goal region."""
        return {"goal": self.settings.goal}

    def tip(self, position: np.ndarray) -> np.ndarray:
        """The nominal arm's tip (..., 3) at joint angles (..., 2)."""
        return tip_position(self.arm, position)

    def sample_starts(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Joint angles (count, 2) from the start range."""
        low, high = np.transpose(self.settings.start)
        return random.uniform(low, high, (count, 2))

    def sample_goals(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Goals (count, 3): the fixed one, or from the goal region."""
        return self.sample_region(random, count, self.settings.goal)

    def sample_region(
        self, random: np.random.Generator, count: int, fixed: Point | None = None
    ) -> np.ndarray:
        """Points (count, 3) from the part of the goal region that the arm can hold, or `fixed`."""
        if fixed is not None:
            return np.tile(fixed, (count, 1))
        goals = np.empty((count, 3))
        missing = np.arange(count)
        for _ in range(_REDRAWS):
            low, high = np.transpose([self.goal_radius, self.settings.goal_bearing])
            radius, bearing = random.uniform(low, high, (len(missing), 2)).T
            goals[missing] = self.arm.from_plane(radius * np.cos(bearing), radius * np.sin(bearing))
            missing = missing[~self.ik.can_hold(goals[missing])]
            if not len(missing):
                return goals
        raise InputError(
            "task.goal_radius and task.goal_bearing describe goals that the arm cannot hold "
            "within its joint and torque limits"
        )

    def _check_settings(self) -> None:
        arm = self.arm
        settings = self.settings
        if self.hold_steps >= settings.steps:
            raise InputError(
                f"task.hold_time ({settings.hold_time:g} s) must be shorter than an episode "
                f"(task.steps / task.rate = {settings.steps * self.period:g} s)"
            )
        for joint, (low, high) in enumerate(settings.start):
            if low <= arm.lower[joint] or high >= arm.upper[joint]:
                raise InputError(
                    f"task.start: [{low:g}, {high:g}] is not inside the limits of joint "
                    f"{arm.joint_names[joint]!r}, [{arm.lower[joint]:g}, {arm.upper[joint]:g}]"
                )
        fixed = self.fixed_points.values()
        for point in filter(None, fixed):
            self.ik.check_goal(np.array(point))
        low, high = self.goal_radius
        if None in fixed and (low < self.ik.inner_radius or high > arm.reach):
            raise InputError(
                f"task.goal_radius {list(self.goal_radius)} holds unreachable goals: the arm "
                f"reaches from {self.ik.inner_radius:.4g} to {arm.reach:.4g} m"
            )

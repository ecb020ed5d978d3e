"""Pick-and-place as a sequence of goals for a policy and commands for a gripper.

The same code runs in Gymnasium, in evaluation and in the policy node, and knows only what the robot
knows: the tip by the encoders, and the points as they were given.
"""

from enum import IntEnum

import numpy as np

from sim2arm.tasks.reach import Reach

Rows = np.ndarray | int | slice


class Phase(IntEnum):
    """What an arm is doing."""

    FREE = 0  # holding a plain goal, or done
    APPROACH = 1  # going to the pick point
    GRIP = 2  # there, while the gripper closes
    HOLD = 3  # there, with the object and nowhere to take it yet
    CARRY = 4  # going to the place point
    RELEASE = 5  # there, until the gripper is open and the tip holds again


class Sequencer:
    """The goals and grippers of `count` arms. Call `advance` before each call of the policy.

    goal: (count, 3), for the policy; it means nothing where `waiting` (count,) is set.
    closed: (count,), the gripper's command.
    phase: (count,), of Phase.
    """

    def __init__(self, task: Reach, count: int) -> None:
        self._task = task
        self.goal, self._place = np.zeros((2, count, 3))
        self.closed, self._has_place = np.zeros((2, count), bool)
        self.phase, self._age, self._steps_inside = np.zeros((3, count), int)
        self.waiting = np.ones(count, bool)

    def give(self, rows: Rows, points: np.ndarray) -> None:
        """Give an episode's points (..., stops, 3): a goal, or a pick and a place."""
        if points.shape[-2] == 1:
            self.go(rows, points[..., 0, :])
        else:
            self.pick(rows, points[..., 0, :])
            self.place(rows, points[..., 1, :])

    def set_gripper(self, closed: bool, rows: Rows = slice(None)) -> None:
        """Close or open the gripper now, and end any pick or place. The present goal stays."""
        self.phase[rows] = Phase.FREE
        self._has_place[rows] = False
        self.closed[rows] = closed

    def go(self, rows: Rows, point: np.ndarray) -> None:
        """Hold a plain goal, in place of any pick or place. The gripper stays as it is."""
        self.cancel(rows)
        self.goal[rows] = point
        self.waiting[rows] = False

    def cancel(self, rows: Rows) -> None:
        """Forget the goal, and any pick or place. The gripper stays as it is."""
        self.phase[rows] = Phase.FREE
        self._has_place[rows] = False
        self.waiting[rows] = True

    def pick(self, rows: Rows, point: np.ndarray) -> None:
        """Go to `point` with an open gripper, and close it there. A repeat corrects the point."""
        self.goal[rows] = point
        self.waiting[rows] = False
        self._enter(self._mask(rows) & (self.phase != Phase.APPROACH), Phase.APPROACH)

    def place(self, rows: Rows, point: np.ndarray) -> None:
        """After any pick, go to `point` and open the gripper there. A repeat corrects the point."""
        self._place[rows] = point
        self._has_place[rows] = True
        self.waiting[rows] = False
        given = self._mask(rows)
        self._enter(given & (self.phase == Phase.FREE), Phase.CARRY)
        carrying = given & (self.phase == Phase.CARRY)
        self.goal[carrying] = self._place[carrying]

    def advance(self, tip: np.ndarray) -> np.ndarray:
        """Take in the tips (count, 3) by the encoders; return which arms changed their phase."""
        task = self._task
        phase = self.phase
        offset = tip - self.goal
        inside = np.einsum("ij,ij->i", offset, offset) <= task.tolerance**2
        self._steps_inside[:] = (self._steps_inside + 1) * inside
        self._age += 1
        steady = self._steps_inside >= task.dwell_steps
        actuated = self._age >= task.grip_steps
        grips = steady & (phase == Phase.APPROACH)
        releases = steady & (phase == Phase.CARRY)
        gripped = actuated & (phase == Phase.GRIP)
        leaves = self._has_place & (gripped | (phase == Phase.HOLD))
        done = actuated & (phase == Phase.RELEASE) & (self._steps_inside >= task.hold_steps)
        changed = grips | gripped | leaves | releases | done
        if changed.any():
            self._enter(grips, Phase.GRIP)
            self._enter(gripped, Phase.HOLD)
            self._enter(leaves, Phase.CARRY)
            self._enter(releases, Phase.RELEASE)
            self._enter(done, Phase.FREE)
            self.closed[grips] = True
            self.closed[releases] = False
            self.goal[leaves] = self._place[leaves]
            self._has_place[releases] = False
        return changed

    def _enter(self, arms: np.ndarray, phase: Phase) -> None:
        self.phase[arms] = phase
        self._age[arms] = self._steps_inside[arms] = 0

    def _mask(self, rows: Rows) -> np.ndarray:
        mask = np.zeros(len(self.phase), bool)
        mask[rows] = True
        return mask

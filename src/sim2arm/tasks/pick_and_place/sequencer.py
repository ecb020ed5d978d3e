"""A pick and a place, as goals and gripper commands."""

from enum import IntEnum
from typing import Any

import numpy as np

from sim2arm.tasks.pick_and_place import PICK, PLACE
from sim2arm.tasks.sequencer import Finished, Rows, Sequencer

_PLACE_INDEX = 1


class Phase(IntEnum):
    """What an arm is doing."""

    FREE = 0  # holding a plain goal, or done
    APPROACH = 1  # going to the pick point
    GRIP = 2  # there, while the gripper closes
    HOLD = 3  # there, with the object and nowhere to take it yet
    CARRY = 4  # going to the place point
    RELEASE = 5  # there, until the gripper is open and the tip holds again


class PickAndPlaceSequencer(Sequencer):
    """`phase` (count,) is of Phase. `progress` counts each move of the gripper."""

    has_own_goals = False

    def __init__(self, task: Any, count: int) -> None:
        super().__init__(task, count)
        self.phase = np.zeros(count, int)
        self._grip_steps = task.grip_steps
        self._age = np.zeros(count, int)
        self._has_place = np.zeros(count, bool)

    def pick(self, rows: Rows, point: np.ndarray) -> None:
        """Go to `point` with an open gripper, and close it there. A repeat corrects the point."""
        self.request(PICK.topic, rows, point)

    def place(self, rows: Rows, point: np.ndarray) -> None:
        """After any pick, go to `point` and open the gripper there. A repeat corrects the point."""
        self.request(PLACE.topic, rows, point)

    def start(self, topic: str, rows: np.ndarray, point: np.ndarray) -> None:
        given = np.zeros(len(self.phase), bool)
        given[rows] = True
        if topic == PICK.topic:
            self.goal[rows] = point
            self.waypoint[rows] = 0
            self._enter(given & (self.phase != Phase.APPROACH), Phase.APPROACH)
        else:
            self._has_place[rows] = True
            self._enter(given & (self.phase == Phase.FREE), Phase.CARRY)
            self._head_for_place(given & (self.phase == Phase.CARRY))

    def end(self, rows: Rows) -> None:
        super().end(rows)
        self.phase[rows] = Phase.FREE
        self._has_place[rows] = False

    def update(self) -> Finished:
        phase = self.phase
        self._age += 1
        steady = self.steps_on_goal >= self.task.dwell_steps
        actuated = self._age >= self._grip_steps
        grips = steady & (phase == Phase.APPROACH)
        releases = steady & (phase == Phase.CARRY)
        gripped = actuated & (phase == Phase.GRIP)
        leaves = self._has_place & (gripped | (phase == Phase.HOLD))
        done = actuated & (phase == Phase.RELEASE) & (self.steps_on_goal >= self.task.hold_steps)
        if not (grips | gripped | leaves | releases | done).any():
            return {}
        self._enter(grips, Phase.GRIP)
        self._enter(gripped, Phase.HOLD)
        self._enter(leaves, Phase.CARRY)
        self._enter(releases, Phase.RELEASE)
        self._enter(done, Phase.FREE)
        self.grip(grips, True)
        self.grip(releases, False)
        self.progress += grips | releases
        self._head_for_place(leaves)
        self._has_place[releases] = False
        self.busy[done] = False
        return {PICK.topic: gripped, PLACE.topic: done}

    def objection(self, topic: str, row: int) -> str:
        if self.phase[row] == Phase.RELEASE:
            return f"the gripper is still letting go: wait until the status is `{PLACE.done}`"
        return ""

    def still_to_visit(self, topic: str, row: int) -> tuple[str, ...]:
        if self.phase[row] == Phase.APPROACH:
            return PICK.topic, PLACE.topic
        return (PLACE.topic,) if self.phase[row] == Phase.CARRY else ()

    def _head_for_place(self, arms: np.ndarray) -> None:
        self.goal[arms] = self.points[arms, _PLACE_INDEX]
        self.waypoint[arms] = _PLACE_INDEX

    def _enter(self, arms: np.ndarray, phase: Phase) -> None:
        self.phase[arms] = phase
        self._age[arms] = 0
        self.steps_on_goal[arms] = 0

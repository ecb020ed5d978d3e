"""The goals of a Gymnasium batch: drawing them, and aiming the observers at them."""

import numpy as np

from sim2arm.control.observation import GOAL, TARGET
from sim2arm.control.workspace import GoalCheck
from sim2arm.experiment import Experiment
from sim2arm.tasks.episode import EpisodeLoop
from sim2arm.tasks.roaming import roaming_goals

# With `roaming`: the chances in a move's time for a new goal, and between those for a new grip.
_CHANCES = 8
_PROBABILITY = 0.3
_NOBODY = np.arange(0)


class BatchGoals:
    """It aims the observers' `memory` (count, size), as a policy aims itself.

    Goals keep to the workspace of `deployed`.

    planar: (count, 2), the true point that each arm should be at, in the arm's plane.
    changed: (count,), whether the last step changed the waypoint, or ran before its report.
    """

    def __init__(
        self, loop: EpisodeLoop, memory: np.ndarray, roaming: bool, deployed: Experiment | None
    ) -> None:
        self._loop = loop
        self._task = loop.task
        self._memory = memory
        self._roaming = roaming
        self.box = deployed.hardware.workspace if deployed else None
        self._allows = GoalCheck(deployed)
        count = loop.simulator.count
        self.planar = np.zeros((count, 2))
        self.changed = np.zeros(count, bool)
        self._aimed_at = np.zeros((count, 3))
        self._interval = max(1, self._task.settings.steps // _CHANCES)

    def draw_gripping(self, random: np.random.Generator, count: int) -> np.ndarray | None:
        """Whether episodes start with their payload, where that is left to chance."""
        return random.random(count) < 0.5 if self._task.has_gripper and self._roaming else None

    def draw(
        self, random: np.random.Generator, count: int, fixed: dict[str, np.ndarray]
    ) -> np.ndarray:
        """New episodes' waypoints (count, n, 3), but for those that are `fixed` by name."""
        if not self._roaming:
            return self._task.draw_points(random, count, fixed)
        if "goal" in fixed:
            return fixed["goal"][:, None]
        return roaming_goals(self._task, random, count, self.box)[:, None]

    def begin(self, rows: np.ndarray, points: np.ndarray) -> None:
        """Give the arms `rows`, which have just been reset, their waypoints."""
        loop = self._loop
        self._show(rows, points)
        self._aim(loop.deliver())
        if len(late := rows[loop.camera.unreported[rows]]):  # these stay where they are
            position = loop.simulator.measured[late, :2]
            self._memory[late, TARGET : TARGET + 2] = position
            tip = self._task.tip(position)
            self._memory[late, GOAL : GOAL + 2] = self._task.arm.to_plane(tip)[:, :2]

    def step(self, random: np.random.Generator, ending: np.ndarray) -> np.ndarray:
        """Move on after a step of the loop, and return the arms whose gripper has moved."""
        loop = self._loop
        self.changed[:] = loop.camera.unreported
        turn = loop.tick % self._interval
        count = len(ending)
        if self._roaming and turn == 0:
            rows = np.flatnonzero(~ending & (random.random(count) < _PROBABILITY))
            self.changed[rows] = True
            self._show(rows, roaming_goals(self._task, random, len(rows), self.box)[:, None])
        self._aim(loop.deliver())
        regrips = self._task.has_gripper and self._roaming and turn == self._interval // 2
        if not (loop.is_sequenced or regrips):
            return _NOBODY
        sequencer = loop.sequencer
        gripping = loop.simulator.gripping.copy()
        waypoint = sequencer.waypoint.copy()
        if regrips:
            sequencer.closed[:] = gripping ^ (random.random(count) < _PROBABILITY)
        loop.command(loop.simulator.measured[:, :2], self._allows)
        self.changed |= sequencer.waypoint != waypoint
        has_moved = (sequencer.goal != self._aimed_at).any(axis=1)
        self._aim(np.flatnonzero(has_moved & ~sequencer.waiting))
        return np.flatnonzero(loop.simulator.gripping != gripping)

    def info(self) -> dict[str, np.ndarray]:
        """What a task with a gripper, or with requests of its own, adds to Gymnasium's info."""
        loop = self._loop
        if not (self._task.has_gripper or loop.is_sequenced):
            return {}
        progress = loop.sequencer.progress.copy()
        return {"gripping": loop.simulator.gripping.copy(), "progress": progress}

    def _show(self, rows: np.ndarray, points: np.ndarray) -> None:
        self._loop.begin(rows, points)
        self.planar[rows] = self._task.arm.to_plane(points[:, 0])[:, :2]

    def _aim(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        loop = self._loop
        arm = self._task.arm
        if loop.is_sequenced:
            self.planar[rows] = arm.to_plane(loop.true_goal[rows])[:, :2]
        self._aimed_at[rows] = goal = loop.sequencer.goal[rows]
        x, y, _ = arm.to_plane(goal).T
        target = self._task.ik.target_pose(x, y, *loop.simulator.measured[rows, :2].T)
        self._memory[rows, TARGET], self._memory[rows, TARGET + 1] = target
        self._memory[rows, GOAL] = x
        self._memory[rows, GOAL + 1] = y

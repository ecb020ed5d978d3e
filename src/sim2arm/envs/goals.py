"""The goals and grippers of a batch of arms: the true ones, and what each observer is told."""

import numpy as np

from sim2arm.control.observation import GOAL, TARGET
from sim2arm.sim.simulator import Simulator
from sim2arm.tasks.camera import Camera
from sim2arm.tasks.reach import Reach
from sim2arm.tasks.roaming import Box, roaming_goals
from sim2arm.tasks.sequencer import Phase, Sequencer

# With `roaming`: the chances in a move's time for a new goal, and between those for a new grip.
_CHANCES = 8
_PROBABILITY = 0.3
_NOBODY = np.arange(0)


class BatchGoals:
    """It aims the observers' `memory` (count, size), and works the simulator's grippers.

    goal: (count, 3), the true point that each arm should be at; `planar` (count, 2) is the same.
    changed: (count,), whether the last step changed the goal, or ran before the camera's report.
    progress: (count,), how many of picking and placing are done, if `is_sequenced`.
    """

    def __init__(
        self, task: Reach, simulator: Simulator, memory: np.ndarray, roaming: bool, box: Box | None
    ) -> None:
        self._task = task
        self._simulator = simulator
        self._memory = memory
        self._roaming = roaming
        self._box = box
        self.is_sequenced = task.carries and not roaming
        count = simulator.count
        stops = 1 if roaming else task.stops
        self.goal = np.zeros((count, 3))
        self.planar = np.zeros((count, 2))
        self.changed = np.zeros(count, bool)
        self.progress = np.zeros(count, int)
        self.points = np.zeros((count, stops, 3))
        self.sequencer = Sequencer(task, count)
        self._camera = Camera(task, count, stops)
        self._tick = 0
        self._interval = max(1, task.settings.steps // _CHANCES)

    def draw_gripping(self, random: np.random.Generator, count: int) -> np.ndarray | bool:
        """Whether episodes start with their payload."""
        if self._task.carries and self._roaming:
            return random.random(count) < 0.5
        return not self._task.carries

    def reset(
        self,
        random: np.random.Generator,
        rows: np.ndarray,
        goal: np.ndarray | None,
        place: np.ndarray | None,
    ) -> None:
        """Give the arms `rows`, which the simulator has just reset, their points."""
        task = self._task
        count = len(rows)
        if goal is None and self._roaming:
            goal = roaming_goals(task, random, count, self._box)
        points = [task.sample_goals(random, count) if goal is None else goal]
        if self.is_sequenced:
            points.append(task.sample_places(random, count) if place is None else place)
            self.sequencer.set_gripper(False, rows)
            self.progress[rows] = 0
        self._show(rows, np.stack(points, axis=1))
        self._report()
        if len(late := rows[self._camera.unreported[rows]]):  # these stay where they are
            position = self._simulator.measured[late, :2]
            self._memory[late, TARGET : TARGET + 2] = position
            self._memory[late, GOAL : GOAL + 2] = task.arm.to_plane(task.tip(position))[:, :2]

    def step(self, random: np.random.Generator, ending: np.ndarray) -> np.ndarray:
        """Move on after a step of the simulator, and return the arms whose gripper has moved."""
        self._tick += 1
        self.changed[:] = self._camera.unreported
        turn = self._tick % self._interval
        count = len(ending)
        if self._roaming and turn == 0:
            rows = np.flatnonzero(~ending & (random.random(count) < _PROBABILITY))
            self.changed[rows] = True
            self._show(rows, roaming_goals(self._task, random, len(rows), self._box)[:, None])
        self._report()
        if self.is_sequenced:
            return self._grip(self._follow_sequence())
        if self._task.carries and turn == self._interval // 2:
            return self._grip(self._simulator.gripping ^ (random.random(count) < _PROBABILITY))
        return _NOBODY

    def info(self) -> dict[str, np.ndarray]:
        """What a task that carries adds to Gymnasium's info."""
        if not self._task.carries:
            return {}
        return {"gripping": self._simulator.gripping.copy(), "progress": self.progress.copy()}

    def _follow_sequence(self) -> np.ndarray:
        sequencer = self.sequencer
        moved = sequencer.advance(self._task.tip(self._simulator.measured[:, :2]))
        self.progress += moved & np.isin(sequencer.phase, (Phase.GRIP, Phase.RELEASE))
        if len(rows := np.flatnonzero(moved & (sequencer.phase == Phase.CARRY))):
            self.changed[rows] = True
            self._move_goal(rows, self.points[rows, 1])
            self._aim(rows)
        return sequencer.closed

    def _grip(self, closed: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(closed != self._simulator.gripping)
        self._simulator.grip(closed)
        return rows

    def _show(self, rows: np.ndarray, points: np.ndarray) -> None:
        self.points[rows] = points
        self._move_goal(rows, points[:, 0])
        self._camera.look(rows, self._simulator.parameters[rows], points, self._tick)

    def _move_goal(self, rows: np.ndarray, goal: np.ndarray) -> None:
        self.goal[rows] = goal
        self.planar[rows] = self._task.arm.to_plane(goal)[:, :2]

    def _report(self) -> None:
        if len(rows := self._camera.report(self._tick)):
            self.sequencer.give(rows, self._camera.seen[rows])
            self._aim(rows)

    def _aim(self, rows: np.ndarray) -> None:
        x, y, _ = self._task.arm.to_plane(self.sequencer.goal[rows]).T
        target = self._task.target_pose(x, y, *self._simulator.measured[rows, :2].T)
        self._memory[rows, TARGET], self._memory[rows, TARGET + 1] = target
        self._memory[rows, GOAL] = x
        self._memory[rows, GOAL + 1] = y

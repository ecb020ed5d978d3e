"""The episode loop: the same in training, Gymnasium and evaluation.

On the ROS graph it runs in two halves: the simulator node has the `World`, and the policy node
calls `sequence`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from sim2arm.tasks.camera import Camera
from sim2arm.tasks.request import GOAL
from sim2arm.tasks.scoring import Trace, measure
from sim2arm.tasks.sequencer import Accepts, Finished, Sequencer

if TYPE_CHECKING:
    from sim2arm.sim.simulator import Simulator
    from sim2arm.tasks.setup import Setup
    from sim2arm.tasks.task import Task


def sequence(sequencer: Sequencer, tips: np.ndarray, accepts: Accepts) -> Finished:
    """The robot's half of a period: move on from the tips (count, 3), to goals that are allowed."""
    finished = sequencer.advance(tips)
    sequencer.cancel_refused(accepts)
    return finished


def is_sequenced(task: Task) -> bool:
    """Whether the task has more to do in a period than to hold a plain goal."""
    return task.sequencer is not Sequencer or task.requests[-1].topic != GOAL.topic


def finite_or_zero(values: np.ndarray) -> np.ndarray:
    """`values`, with 0 for whatever has diverged."""
    bounded = abs(values) < 1e100
    return values if bounded.all() else np.where(bounded, values, 0.0)


class World:
    """Simulated arms, and the task's object beside each."""

    def __init__(self, task: Task, simulator: Simulator) -> None:
        self.task = task
        self.simulator = simulator
        self.object = task.make_object(simulator.count)

    def reset(
        self, rows: np.ndarray, episodes: np.ndarray, gripping: np.ndarray | None = None
    ) -> None:
        """Put the arms `rows` at rest at their episodes' starts, with any gripper open."""
        self.simulator.reset(
            episodes["parameters"],
            episodes["start"],
            episodes["seed"],
            rows=rows,
            gripping=not self.task.has_gripper if gripping is None else gripping,
        )
        if self.object:
            self.object.reset(rows, episodes)

    def step(self, torque: np.ndarray) -> None:
        """Run one control period under `torque` (count, 2)."""
        self.simulator.step(torque)
        if self.object:
            self.object.step(self.simulator)


class Recording:
    """Up to `steps` steps of a world, in arrays (steps, count, ...) that Trace describes."""

    def __init__(self, world: World, steps: int) -> None:
        shape = steps, world.simulator.count
        self._world = world
        self.steps = 0  # so far
        self.arrays = {
            "tip": np.empty((*shape, 3)),
            "torque": np.empty((*shape, 2)),
            "limit_reached": np.empty(shape, bool),
            "gripping": np.empty(shape, bool),
            "motion": np.empty((*shape, 8)),
        }
        if world.object:
            self.arrays["object_state"] = np.empty((steps, *world.object.state.shape))

    def add(self, torque: np.ndarray) -> None:
        """Keep the step that `torque` (count, 2) has just driven."""
        simulator = self._world.simulator
        arrays = self.arrays
        step = self.steps
        arrays["tip"][step] = simulator.tip()
        arrays["torque"][step] = torque
        arrays["limit_reached"][step] = simulator.limit_reached
        arrays["gripping"][step] = simulator.gripping
        arrays["motion"][step, :, :4] = simulator.state
        arrays["motion"][step, :, 4:] = simulator.measured
        if self._world.object:
            arrays["object_state"][step] = self._world.object.state
        self.steps += 1

    def trace(self, episodes: np.ndarray) -> Trace:
        """All of the steps, as these episodes'."""
        return measure(self._world.task, episodes, **self.arrays)


class EpisodeLoop(World):
    """In each period: `deliver`, `command`, the policy on the sequencer's goals, and `step`.

    `robot` is the setup that the policy knows, if that is not the task's. With `plain_goals`, each
    episode has one waypoint, which is sent as a plain goal.

    points: (count, n, 3), the true waypoints.
    """

    def __init__(
        self,
        task: Task,
        simulator: Simulator,
        robot: Setup | None = None,
        plain_goals: bool = False,
    ) -> None:
        super().__init__(task, simulator)
        count = simulator.count
        waypoints = 1 if plain_goals else len(task.waypoints)
        self._robot = robot or task
        self.is_sequenced = is_sequenced(task) and not plain_goals
        self.sequencer = Sequencer(task, count)
        self.camera = Camera(self._robot, count, waypoints)
        self.points = np.zeros((count, waypoints, 3))
        self.tick = 0  # periods since the loop was made

    @property
    def true_goal(self) -> np.ndarray:
        """Where each tip should be (count, 3): the sequencer's goal, less the camera's error."""
        if not self.is_sequenced:
            return self.points[:, 0]
        sequencer = self.sequencer
        rows = np.arange(len(self.points))
        offset = sequencer.goal - sequencer.points[rows, sequencer.waypoint]
        moved = self.points[rows, sequencer.waypoint] + offset
        has_none = self.camera.unreported | sequencer.waiting
        return np.where(has_none[:, None], self.points[:, 0], moved)

    def reset(
        self, rows: np.ndarray, episodes: np.ndarray, gripping: np.ndarray | None = None
    ) -> None:
        super().reset(rows, episodes, gripping)
        self.sequencer.cancel(rows)

    def begin(self, rows: np.ndarray, points: np.ndarray) -> None:
        """Show the cameras of `rows` the true waypoints (n, waypoints, 3) of their next task."""
        if self.is_sequenced:
            self.sequencer.set_gripper(False, rows)  # the last task may have been left unfinished
            self.sequencer.progress[rows] = 0
        self.points[rows] = points
        self.camera.look(rows, self.simulator.parameters[rows], points, self.tick)

    def deliver(self) -> np.ndarray:
        """Give the sequencer the points that the cameras report now, and return those rows."""
        rows = self.camera.report(self.tick)
        if len(rows) and self.is_sequenced:
            self.sequencer.give(rows, self.camera.seen[rows])
        elif len(rows):
            self.sequencer.go(rows, self.camera.seen[rows, 0])
        return rows

    def command(
        self, position: np.ndarray, allows: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        """Choose this period's goals from the measured `position` (count, 2), and grip.

        `allows(position, goals)` is the workspace's say on a goal that the sequencer chooses.
        """

        def accepts(rows: np.ndarray, goals: np.ndarray) -> np.ndarray:
            is_in_reach = self._robot.ik.accepts(goals) & self.task.ik.accepts(goals)
            return is_in_reach & allows(position[rows], goals)

        if self.is_sequenced:
            sequence(self.sequencer, self._robot.tip(position), accepts)
        if self.task.has_gripper:
            self.simulator.grip(self.sequencer.closed)

    def step(self, torque: np.ndarray) -> None:
        super().step(torque)
        self.tick += 1

"""From a task's requests to goals for a policy and commands for a gripper.

The same code runs in Gymnasium, in evaluation and in the policy node, and knows only what the robot
knows: the tip by the encoders, and the points as they were given.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sim2arm.errors import InputError
from sim2arm.tasks.request import GOAL

if TYPE_CHECKING:
    from sim2arm.tasks.task import Task

Rows = np.ndarray | int | slice
Accepts = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some arms' rows (n,) and goals (n, 3), to whether each may be sent."""
Finished = dict[str, np.ndarray]
"""By a request's topic, the arms (count,) that have just done it."""


class Sequencer:
    """`Sequencer(task, count)` gives the task's own kind. Call `advance` before each policy call.

    goal: (count, 3), for the policy; it means nothing where `waiting` (count,) is set.
    closed: (count,), the gripper's command. `gripped_anew` (count,) is set by each `grip`.
    busy: (count,), whether one of the task's own requests is under way.
    points: (count, n, 3), the latest point of each of the task's requests.
    waypoint: (count,), the index of the one that the goal belongs to.
    progress: (count,), how many stages are done since the arm became busy.
    steps_on_goal: (count,), for how long the tip has stayed within the tolerance of the goal.
    """

    has_own_goals = True
    """Whether goals have to be checked: unless they are the requests' points, in turn."""

    def __new__(cls, task: Task, count: int) -> Any:
        return super().__new__(task.sequencer if cls is Sequencer else cls)

    def __init__(self, task: Task, count: int) -> None:
        self.task = task
        self.goal = np.zeros((count, 3))
        self.waiting = np.ones(count, bool)
        self.closed = np.zeros(count, bool)
        self.gripped_anew = np.zeros(count, bool)
        self.busy = np.zeros(count, bool)
        self.points = np.full((count, len(task.requests), 3), np.nan)
        self.waypoint = np.zeros(count, int)
        self.progress = np.zeros(count, int)
        self.steps_on_goal = np.zeros(count, int)
        self._queued = np.zeros(self.points.shape[:2], bool)
        self._queued_goals = np.zeros_like(self.points)
        self._checked = np.full((count, 3), np.nan)
        self._indices = {request.topic: index for index, request in enumerate(task.requests)}

    def start(self, topic: str, rows: np.ndarray, point: np.ndarray) -> None:
        """Take one of the task's own requests, for the arms `rows` (n,).

        As it stands, go to `point` (n, 3), after the points of the requests that precede it.
        """
        self._queued[rows, self._indices[topic]] = True
        self._queued_goals[rows, self._indices[topic]] = point
        self._head_for_next(rows)

    def update(self) -> Finished:
        """Move the `busy` arms on by a period. As it stands, a hold ends a request."""
        done = self.busy & (self.steps_on_goal >= self.task.dwell_steps)
        finished = {topic: done & (self.waypoint == k) for topic, k in self._indices.items()}
        self._queued[done, self.waypoint[done]] = False
        self.busy[done] = self._queued[done].any(axis=1)
        self._head_for_next(np.flatnonzero(done & self.busy))
        return finished

    def objection(self, topic: str, row: int) -> str:
        """Why the policy node should refuse this request now; empty if it may start."""
        return ""

    def still_to_visit(self, topic: str, row: int) -> tuple[str, ...]:
        """The earlier requests whose points stay on the way, if this one starts now."""
        queued = self._queued[row] & self.busy[row]
        return tuple(other for other, index in self._indices.items() if queued[index])

    def request(self, topic: str, rows: Rows, point: np.ndarray) -> None:
        """Take a plain goal, or one of the task's requests."""
        if topic == GOAL.topic:
            self.go(rows, point)
            return
        rows = np.atleast_1d(np.arange(len(self.goal))[rows])
        idle = rows[~self.busy[rows]]
        self._queued[idle] = False
        self.progress[idle] = 0
        self.points[rows, self._indices[topic]] = point
        self._checked[rows] = np.nan
        self.waiting[rows] = False
        self.busy[rows] = True
        self.start(topic, rows, self.points[rows, self._indices[topic]])

    def give(self, rows: Rows, points: np.ndarray) -> None:
        """Take each of the task's requests in turn, with an episode's waypoints (..., n, 3)."""
        for topic, index in self._indices.items():
            self.request(topic, rows, points[..., index, :])

    def go(self, rows: Rows, point: np.ndarray) -> None:
        """Hold a plain goal, in place of any request. The gripper stays as it is."""
        self.end(rows)
        self.goal[rows] = self.points[rows, 0] = self._checked[rows] = point
        self.waypoint[rows] = 0
        self.waiting[rows] = False

    def cancel(self, rows: Rows) -> None:
        """Forget the goal, and any request. The gripper stays as it is."""
        self.end(rows)
        self.waiting[rows] = True
        self._checked[rows] = np.nan

    def grip(self, rows: Rows, closed: bool) -> None:
        """Command the gripper, even to what `closed` says already: others may have moved it."""
        self.closed[rows] = closed
        self.gripped_anew[rows] = True

    def set_gripper(self, closed: bool, rows: Rows = slice(None)) -> None:
        """Close or open the gripper now, and end any request. The present goal stays."""
        self.end(rows)
        self.closed[rows] = closed

    def end(self, rows: Rows) -> None:
        """Give up the requests that are under way."""
        self.busy[rows] = False
        self.gripped_anew[rows] = False

    def advance(self, tip: np.ndarray) -> Finished:
        """Take in the tips (count, 3) by the encoders, and move on by a period."""
        offset = tip - self.goal
        inside = np.einsum("ij,ij->i", offset, offset) <= self.task.tolerance**2
        self.steps_on_goal[:] = (self.steps_on_goal + 1) * inside
        finished = self.update()
        if not isinstance(finished, dict) or not all(
            topic in self._indices and np.shape(arms) == self.busy.shape
            for topic, arms in finished.items()
        ):
            raise InputError(
                f"{type(self).__name__}.update must return a dict from topics among "
                f"{list(self._indices)} to masks of all the arms, not {finished!r:.80}"
            )
        return finished

    def cancel_refused(self, accepts: Accepts) -> None:
        """Cancel wherever `accepts(rows, goals)` refuses a goal that this has chosen itself."""
        if not self.has_own_goals:
            return
        rows = np.flatnonzero(~self.waiting & (self.goal != self._checked).any(axis=1))
        if len(rows):
            self._checked[rows] = self.goal[rows]
            self.cancel(rows[~accepts(rows, self.goal[rows])])

    def _head_for_next(self, rows: np.ndarray) -> None:
        self.waypoint[rows] = self._queued[rows].argmax(axis=-1)
        self.goal[rows] = self._queued_goals[rows, self.waypoint[rows]]
        self.steps_on_goal[rows] = 0

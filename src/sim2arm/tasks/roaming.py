"""Starts and goals as they come on a robot, where one goal follows another."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sim2arm.tasks.task import Task

_START_AT_GOAL = 0.3
_START_ANYWHERE = 0.1
_GOAL_ANYWHERE = 0.2
_SPARE_DRAWS = 8

Box = Sequence[Sequence[float]]
"""A range in m for each of the root frame's x, y and z."""


def roaming_starts(
    task: Task, random: np.random.Generator, count: int, box: Box | None = None
) -> np.ndarray:
    """Joint angles (count, 2): the task's starts, and wherever a goal can leave the arm."""
    return _inside(box, partial(_starts, task, random), count, task.tip)


def roaming_goals(
    task: Task, random: np.random.Generator, count: int, box: Box | None = None
) -> np.ndarray:
    """Goals (count, 3): the task's, and some from outside its region."""
    return _inside(box, partial(_goals, task, random), count, np.asarray)


def _inside(
    box: Box | None,
    draw: Callable[[int], np.ndarray],
    count: int,
    tip: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Draws whose tips are in the workspace, as far as a few more draws find such."""
    drawn = draw(count)
    if box is None or not count:
        return drawn
    low, high = np.transpose(box)
    drawn = np.concatenate([drawn, draw(_SPARE_DRAWS * count)])
    tips = tip(drawn)
    is_outside = ((tips < low - 1e-9) | (tips > high + 1e-9)).any(axis=1)
    return drawn[np.argsort(is_outside, kind="stable")[:count]]


def _starts(task: Task, random: np.random.Generator, count: int) -> np.ndarray:
    starts = task.sample_starts(random, count)
    x, y, _ = task.arm.to_plane(_task_goals(task, random, count)).T
    at_goal = np.transpose(task.ik.target_pose(x, y, *starts.T))
    choice = random.random((count, 1))
    starts = np.where(choice < _START_AT_GOAL, at_goal, starts)
    return np.where(choice > 1 - _START_ANYWHERE, task.ik.sample_poses(random, count), starts)


def _goals(task: Task, random: np.random.Generator, count: int) -> np.ndarray:
    goals = _task_goals(task, random, count)
    anywhere = task.tip(task.ik.sample_poses(random, count))
    chosen = (random.random(count) < _GOAL_ANYWHERE) & task.ik.can_hold(anywhere)
    goals[chosen] = anywhere[chosen]
    return goals


def _task_goals(task: Task, random: np.random.Generator, count: int) -> np.ndarray:
    points = task.draw_points(random, count)
    waypoints = len(task.waypoints)
    return points[np.arange(count), random.integers(waypoints, size=count) if waypoints > 1 else 0]

"""Starts and goals as they come on a robot, where one goal follows another."""

import numpy as np

from sim2arm.tasks.reach import Reach

_START_AT_GOAL = 0.3
_START_ANYWHERE = 0.1
_GOAL_ANYWHERE = 0.2


def roaming_starts(task: Reach, random: np.random.Generator, count: int) -> np.ndarray:
    """Joint angles (count, 2): the task's starts, and wherever a goal can leave the arm."""
    starts = task.sample_starts(random, count)
    x, y, _ = task.arm.to_plane(_task_goals(task, random, count)).T
    at_goal = np.transpose(task.target_pose(x, y, *starts.T))
    choice = random.random((count, 1))
    starts = np.where(choice < _START_AT_GOAL, at_goal, starts)
    return np.where(choice > 1 - _START_ANYWHERE, task.sample_poses(random, count), starts)


def roaming_goals(task: Reach, random: np.random.Generator, count: int) -> np.ndarray:
    """Goals (count, 3): the task's, and some from outside its region."""
    goals = _task_goals(task, random, count)
    anywhere = task.tip(task.sample_poses(random, count))
    chosen = (random.random(count) < _GOAL_ANYWHERE) & task.can_hold(anywhere)
    goals[chosen] = anywhere[chosen]
    return goals


def _task_goals(task: Reach, random: np.random.Generator, count: int) -> np.ndarray:
    points = task.sample_points(random, count)
    return points[np.arange(count), random.integers(2, size=count) if task.carries else 0]

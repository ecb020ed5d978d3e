"""The camera that supplies goals: it reports each one late, and in a frame that is slightly off."""

import numpy as np

from sim2arm.arm.model import Arm
from sim2arm.tasks.setup import Setup

_NEVER = -1
_NOBODY = np.arange(0)


def sight(arm: Arm, parameters: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where the cameras of parameter records (count,) see the true `points` (count, n, 3).

    A point is turned about the first joint's axis, and then shifted in the arm's plane.
    """
    x, y, _ = arm.to_plane(points).T
    sin = np.sin(parameters["camera_rotation"])
    shrink = np.cos(parameters["camera_rotation"]) - 1
    error_x = shrink * x - sin * y + parameters["camera_offset_x"]
    error_y = sin * x + shrink * y + parameters["camera_offset_y"]
    return points + np.transpose([error_x, error_y]) @ arm.axes[:2]


def lateness(task: Setup, parameters: np.ndarray) -> np.ndarray:
    """The control periods (count,) that pass before the policy can act on what each camera saw."""
    return np.ceil(parameters["camera_delay"] / task.period - 1e-9).astype(int)


class Camera:
    """One for each of `count` arms, on a clock that counts control periods.

    seen: (count, waypoints, 3), where the latest points appear to be.
    due: (count,), when the policy gets them; negative if it refuses them as out of its reach.
    unreported: (count,), whether the policy is still without them.
    """

    def __init__(self, task: Setup, count: int, waypoints: int) -> None:
        self._task = task
        self._last_due = _NEVER
        self.seen = np.zeros((count, waypoints, 3))
        self.due = np.full(count, _NEVER)
        self.unreported = np.zeros(count, bool)

    def look(self, rows: np.ndarray, parameters: np.ndarray, points: np.ndarray, now: int) -> None:
        """Show the arms `rows`, which have these parameter records, their true points."""
        task = self._task
        self.seen[rows] = seen = sight(task.arm, parameters, points)
        due = now + lateness(task, parameters)
        if (seen != points).any():
            due[~task.ik.accepts(seen.reshape(-1, 3)).reshape(len(rows), -1).all(axis=1)] = _NEVER
        self.due[rows] = due
        self.unreported[rows] = True
        self._last_due = due.max(initial=self._last_due)

    def report(self, now: int) -> np.ndarray:
        """The arms whose points reach the policy now."""
        if now > self._last_due:
            return _NOBODY
        rows = np.flatnonzero((self.due == now) & self.unreported)
        self.unreported[rows] = False
        return rows

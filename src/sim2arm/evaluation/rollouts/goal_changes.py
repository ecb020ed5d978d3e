"""Goals that interrupt an episode, as the policy node would take them."""

from typing import Any

import numpy as np

from sim2arm.control.workspace import GoalCheck
from sim2arm.tasks.scoring import Trace
from sim2arm.tasks.sequencer import Sequencer


class GoalChanges:
    """Sends CHANGE_DTYPE records (count, MAX_CHANGES) when they are due.

    Whether the workspace `allows` a goal depends on where the arm is by then. A change
    that it refuses gets the step 0.
    """

    def __init__(self, changes: np.ndarray, allows: GoalCheck) -> None:
        self._changes = changes
        self._due = set(np.unique(changes["step"]).tolist()) - {0}
        self._allows = allows

    def send(self, step: int, position: np.ndarray, sequencer: Sequencer) -> None:
        """Give the sequencer this step's goals, for arms at the measured `position` (count, 2)."""
        if step not in self._due:
            return
        rows, slots = np.nonzero(self._changes["step"] == step)
        accepted = self._allows(position[rows], self._changes["goal"][rows, slots])
        self._changes["step"][rows[~accepted], slots[~accepted]] = 0
        rows = rows[accepted]
        slots = slots[accepted]
        sequencer.go(rows, self._changes["goal"][rows, slots])
        sequencer.closed[rows] = self._changes["closed"][rows, slots]


def redirected(trace: Trace, changes: np.ndarray) -> Trace:
    """`trace`, with each step's distance taken to the goal that was the latest by then."""
    if not changes["step"].any():
        return trace
    steps = np.arange(len(trace.distance))[:, None]
    latest = np.full(trace.distance.shape, -1)
    for slot, due in enumerate(changes["step"].T):
        latest[(due > 0) & (steps >= due)] = slot
    goals = changes["goal"][np.arange(len(changes)), latest]
    np.copyto(trace.distance, np.linalg.norm(trace.tip - goals, axis=-1), where=latest >= 0)
    return trace


def listed(changes: np.ndarray) -> list[dict[str, Any]]:
    """One episode's changes, in JSON's types."""
    return [
        {name: change[name].tolist() for name in ("step", "goal", "closed")}
        for change in changes[changes["step"] > 0]
    ]

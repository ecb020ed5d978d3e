"""The points that a real arm is sent to, when its gap is measured."""

from contextlib import suppress

import numpy as np

from sim2arm.control.workspace import Box, check_moves, goal_margin
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.episodes import draw_episodes
from sim2arm.experiment import Experiment
from sim2arm.tasks.scoring import measure, score
from sim2arm.tasks.setup import Setup
from sim2arm.tasks.task import Task

_SPARE = 2000  # draws beyond those needed, for a workspace that holds a small part of the region
_CAUTION = 1.25  # times the policy node's margin: it checks from a slightly later reading


class TrialPoints:
    """Draws `count` episodes' waypoints from the part of the region inside `box`."""

    def __init__(
        self, policy_setup: Setup, experiment: Experiment, box: Box | None, count: int
    ) -> None:
        self._setup = policy_setup
        self._box = box
        self._margin = _CAUTION * goal_margin(experiment)
        count += 0 if box is None else _SPARE
        task = experiment.loaded_task
        seed = experiment.evaluate.seed
        self._episodes = draw_episodes(task, experiment.nominal_domain, count, seed)
        self._points = task.points_of(self._episodes)
        self._next = 0
        _check_measurable(task, self._episodes[:1])

    def draw(self, position: np.ndarray | None) -> np.ndarray:
        """The next record (1,) whose waypoints the arm can go to from `position` (2,) in rad."""
        for _ in range(len(self._points) - 1):
            with suppress(InputError):
                return self._try_next(position)
        try:
            return self._try_next(position)
        except InputError as error:
            raise InputError(
                f"the task has no goal that the arm can reach inside hardware.workspace: {error}"
            ) from error

    def _try_next(self, position: np.ndarray | None) -> np.ndarray:
        row = self._next % len(self._points)
        self._next += 1
        check_moves(self._setup, self._box, self._margin, position, self._points[row])
        return self._episodes[[row]]


def _check_measurable(task: Task, episode: np.ndarray) -> None:
    """Score an arm that stands still, so that a task which cannot fails before any arm moves."""
    tip = np.tile(task.tip(episode["start"]), (task.steps, 1, 1))
    never = np.zeros(tip.shape[:2], bool)
    try:
        trace = measure(task, episode, tip, np.zeros((*never.shape, 2)), never, never)
        score(task, trace)
        task.object_path(trace)
    except (TypeError, AttributeError) as error:
        raise InputError(
            f"the task {task.settings.kind!r} cannot be scored on a real arm, where `trace.motion` "
            f"and `trace.object` are None: {error!r}"
        ) from error

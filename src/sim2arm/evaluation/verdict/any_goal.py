"""Episodes with any command that the policy node accepts: from any pose, changed at any time."""

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.confinement import confine, resting_poses
from sim2arm.evaluation.rollouts.episodes import ANY_GOAL, MAX_CHANGES, blank_episodes
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.runs import Runs, joined, run_guarded
from sim2arm.experiment import Experiment

_POOL = 8192  # poses, from which starts and goals are drawn
_GAPS = (0.03, 0.4)  # the range of an episode's mean time between changes, as a share of a move's
_EXTREME_SHARE = 0.3  # of the arms; the others are random corners
_MUTATION = 0.15  # the chance that a variation redraws each part of an episode
_TIME_JITTER = 0.05  # s
_NEIGHBOURS = 48  # the nearest of so many goals is about a tenth of the reach away
_CHUNK = 4096  # episodes drawn at a time


class AnyGoal:
    """Draws such episodes on corners of the admitted arms, and variations of them.

    With a gripper, each change of goal may also close or open the gripper.
    """

    def __init__(self, policy: Policy, experiment: Experiment, random: np.random.Generator) -> None:
        self._experiment = experiment
        self._task = experiment.loaded_task
        self._random = random
        self._space = ArmSpace(experiment)
        self._poses = resting_poses(experiment, random, _POOL)
        goals = self._task.tip(self._poses)
        self._goals = goals[self._task.ik.accepts(goals) & policy.setup.ik.accepts(goals)]
        if not len(self._goals):
            raise InputError("the policy accepts no goal inside this experiment's limits")

    def draw(self, count: int) -> np.ndarray:
        """Episode records (count,)."""
        random = self._random
        task = self._task
        episodes = blank_episodes(task, count)
        episodes["parameters"] = self._space.corners(random, count)
        extreme = random.random(count) < _EXTREME_SHARE
        episodes["parameters"][extreme] = random.choice(self._space.extremes(), extreme.sum())
        episodes["start"] = random.choice(self._poses, count)
        for name in task.waypoints:
            episodes[name] = random.choice(self._goals, count)
        episodes["seed"] = random.integers(2**31, size=count)
        task.draw(random, episodes)
        confine(self._experiment, episodes, random, self._poses, self._sample_points)
        shape = (count, MAX_CHANGES)
        shortest, longest = _GAPS
        mean_gap = (
            task.settings.steps * shortest * (longest / shortest) ** random.random((count, 1))
        )
        changes = episodes["changes"]
        changes["step"] = self._in_time(np.ceil(random.uniform(0, 2, shape) * mean_gap).cumsum(1))
        changes["goal"] = random.choice(self._goals, shape)
        changes["closed"] = task.has_gripper & (random.random(shape) < 0.5)
        return episodes

    def vary(self, parents: np.ndarray) -> np.ndarray:
        """Records like `parents` (count,), each with a few parts redrawn and new noise."""
        random = self._random
        count = len(parents)
        fresh = self.draw(count)
        children = parents.copy()
        children["seed"] = fresh["seed"]
        rows = random.random(count) < 0.5
        children["parameters"][rows] = self._space.vary(random, parents["parameters"][rows])
        rows = random.random(count) < _MUTATION
        for name in self._task.scene_fields:  # together, as the workspace accepted them
            children[name][rows] = fresh[name][rows]
        changes = children["changes"]
        for name in ("step", "goal", "closed"):
            slots = random.random(changes.shape) < _MUTATION / 2
            changes[name][slots] = fresh["changes"][name][slots]
        slots = random.random(changes.shape) < 2 * _MUTATION
        changes["goal"][slots] = self._near(changes["goal"][slots])
        jitter = random.normal(0, _TIME_JITTER / self._task.period, changes.shape).round()
        steps = changes["step"] + jitter * (random.random(changes.shape) < 2 * _MUTATION)
        steps = np.where(changes["step"] > 0, steps, np.inf)
        order = steps.argsort(axis=1, kind="stable")
        changes[:] = np.take_along_axis(changes, order, axis=1)
        changes["step"] = self._in_time(np.take_along_axis(steps, order, axis=1))
        return children

    def _near(self, goals: np.ndarray) -> np.ndarray:
        """An accepted goal near each of `goals` (count, 3): the nearest of a few."""
        choices = self._random.choice(self._goals, (len(goals), _NEIGHBOURS))
        nearest = ((choices - goals[:, None]) ** 2).sum(axis=-1).argmin(axis=1)
        return choices[np.arange(len(goals)), nearest]

    def _in_time(self, steps: np.ndarray) -> np.ndarray:
        """Ascending steps (count, MAX_CHANGES), with 0 for a repeat or one outside the episode."""
        is_repeat = np.zeros(steps.shape, bool)
        is_repeat[:, 1:] = steps[:, 1:] == steps[:, :-1]
        return np.where(is_repeat | (steps < 1) | (steps >= self._task.steps), 0, steps)

    def _sample_points(self, random: np.random.Generator, count: int) -> np.ndarray:
        return random.choice(self._goals, (count, len(self._task.waypoints)))


def run_any_goal(policy: Policy, experiment: Experiment, count: int, seed: int = 0) -> Runs:
    """Run `count` random such episodes in the fast simulator.

    The result counts its `limits_reached` and its `guard_trips`.
    """
    source = AnyGoal(policy, experiment, np.random.default_rng([seed, ANY_GOAL]))
    sizes = [min(_CHUNK, count - first) for first in range(0, count, _CHUNK)]
    return joined(run_guarded(policy, experiment, source.draw(size)) for size in sizes)

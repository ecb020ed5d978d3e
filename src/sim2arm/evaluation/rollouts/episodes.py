"""The episodes on which a policy is judged."""

import numpy as np

from sim2arm.randomization.domain import Domain
from sim2arm.tasks.task import Task

MAX_CHANGES = 12
CHANGE_DTYPE = np.dtype(
    [
        ("step", np.int64),  # before which the goal is sent; 0 for no change
        ("goal", float, (3,)),  # m; it takes the place of any goal or request
        ("closed", bool),  # the gripper from then on, if there is one
    ]
)

EVALUATION, VALIDATION, TUNING, SHIFT = range(1, 5)
ARM_SEARCH, LIMIT_SEARCH, WORST_ARM, ANY_GOAL, PREDICTION, CONFIRMATION = range(5, 11)
"""Independent random streams, so that no seed makes `evaluate` reuse an episode of training."""


def blank_episodes(task: Task, count: int) -> np.ndarray:
    """Zeroed episode records: the task's fields, and `changes`, in order of time."""
    changes = "changes", CHANGE_DTYPE, (MAX_CHANGES,)
    return np.zeros(count, [*task.episode_dtype.descr, changes])


def draw_episodes(
    task: Task, domain: Domain, count: int, seed: int, stream: int = EVALUATION
) -> np.ndarray:
    """Return `count` episode records, with no changes of goal.

    They are paired: with one seed, every domain gets the same starts, goals and noise, and
    parameters at the same quantiles.
    """
    streams = np.random.default_rng([seed, stream]).spawn(4 + len(task.waypoints))
    dynamics, starts, goals, noise, *later_waypoints, others = streams
    episodes = blank_episodes(task, count)
    episodes["parameters"] = domain.sample(dynamics, count)
    episodes["start"] = task.sample_starts(starts, count)
    episodes["seed"] = noise.integers(2**31, size=count)
    for index, random in enumerate([goals, *later_waypoints]):
        earlier = task.points_of(episodes)[:, :index]
        episodes[task.waypoints[index]] = task.next_waypoints(random, earlier)
    task.draw(others, episodes)
    return episodes

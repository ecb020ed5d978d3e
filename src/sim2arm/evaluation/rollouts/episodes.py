"""The episodes on which a policy is judged."""

import numpy as np

from sim2arm.arm.parameters import PARAMETER_DTYPE
from sim2arm.randomization.domain import Domain
from sim2arm.tasks.reach import Reach

MAX_CHANGES = 12
CHANGE_DTYPE = np.dtype(
    [
        ("step", np.int64),  # before which the goal is sent; 0 for no change
        ("goal", float, (3,)),  # m; it takes the place of any goal, pick or place
        ("closed", bool),  # the gripper from then on, if the task carries
    ]
)
EPISODE_DTYPE = np.dtype(
    [
        ("parameters", PARAMETER_DTYPE),
        ("start", float, (2,)),  # rad, at rest
        ("goal", float, (3,)),  # m, in the URDF's root frame
        ("place", float, (3,)),  # m; only if the task carries, when `goal` is where it picks
        ("seed", np.int64),  # of the sensors' and the process's noise
        ("changes", CHANGE_DTYPE, (MAX_CHANGES,)),  # in order of time; the gate's have none
    ]
)

EVALUATION, VALIDATION, TUNING, SHIFT = range(1, 5)
ARM_SEARCH, LIMIT_SEARCH, WORST_ARM, ANY_GOAL, PREDICTION, CONFIRMATION = range(5, 11)
"""Independent random streams, so that no seed makes `evaluate` reuse an episode of training."""


def draw_episodes(
    task: Reach, domain: Domain, count: int, seed: int, stream: int = EVALUATION
) -> np.ndarray:
    """Return `count` EPISODE_DTYPE records.

    They are paired: with one seed, every domain gets the same starts, goals and noise, and
    parameters at the same quantiles.
    """
    dynamics, starts, goals, noise, places = np.random.default_rng([seed, stream]).spawn(5)
    episodes = np.zeros(count, EPISODE_DTYPE)
    episodes["parameters"] = domain.sample(dynamics, count)
    episodes["start"] = task.sample_starts(starts, count)
    episodes["goal"] = task.sample_goals(goals, count)
    episodes["seed"] = noise.integers(2**31, size=count)
    if task.carries:
        episodes["place"] = task.sample_places(places, count)
    return episodes


def points_of(task: Reach, episodes: np.ndarray) -> np.ndarray:
    """The true points (..., task.stops, 3) of EPISODE_DTYPE records."""
    return np.stack([episodes["goal"], episodes["place"]][: task.stops], axis=-2)

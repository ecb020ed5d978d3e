"""Episodes that start inside `hardware.workspace`, and whose goals the policy node would accept."""

from collections.abc import Callable

import numpy as np

from sim2arm.arm.dynamics import holding_torque
from sim2arm.control.workspace import accepts_moves, goal_margin, outside
from sim2arm.errors import InputError
from sim2arm.evaluation.rollouts.episodes import EVALUATION, draw_episodes
from sim2arm.experiment import Experiment
from sim2arm.randomization.domain import Domain

_DRAWS = 2048  # at a time
_ROUNDS = 50

Sampler = Callable[[np.random.Generator, int], np.ndarray]


def draw_confined(
    experiment: Experiment, domain: Domain, count: int, seed: int, stream: int = EVALUATION
) -> np.ndarray:
    """`draw_episodes`, with new starts and goals for those that the workspace rules out."""
    task = experiment.loaded_task
    episodes = draw_episodes(task, domain, count, seed, stream)
    if experiment.hardware.workspace is None:
        return episodes
    random = np.random.default_rng([seed, stream, 1])
    starts = task.sample_starts(random, _DRAWS)
    starts = starts[~outside(experiment, starts, goal_margin(experiment))]
    if not len(starts):  # the arm has to be put somewhere else before it is enabled
        starts = resting_poses(experiment, random, _DRAWS)
    confine(experiment, episodes, random, starts, task.draw_points)
    return episodes


def confine(
    experiment: Experiment,
    episodes: np.ndarray,
    random: np.random.Generator,
    starts: np.ndarray,
    sample_points: Sampler,
) -> None:
    """Redraw what the workspace rules out, from `starts` (n, 2) and points (count, n, 3)."""
    task = experiment.loaded_task
    box = experiment.hardware.workspace
    margin = goal_margin(experiment)
    accepted = accepts_moves(task, box, margin, episodes["start"], task.points_of(episodes))
    missing = np.flatnonzero(~accepted | outside(experiment, episodes["start"], margin))
    usable = np.setdiff1d(np.arange(len(episodes)), missing)
    for _ in range(_ROUNDS):
        if not len(missing):
            return
        poses = random.choice(starts, _DRAWS)
        points = sample_points(random, _DRAWS)
        found = np.flatnonzero(accepts_moves(task, box, margin, poses, points))[: len(missing)]
        rows, missing = np.split(missing, [len(found)])
        episodes["start"][rows] = poses[found]
        for index, name in enumerate(task.waypoints):
            episodes[name][rows] = points[found, index]
        redrawn = episodes[rows]
        task.draw(random, redrawn)
        episodes[rows] = redrawn
        usable = np.append(usable, rows)
    if not len(usable):
        raise InputError(
            f"the task has no goal that the arm can reach inside hardware.workspace, "
            f"{margin:.2g} m from its walls"
        )
    repeated = random.choice(usable, len(missing))
    for name in task.scene_fields:
        episodes[name][missing] = episodes[name][repeated]


def resting_poses(experiment: Experiment, random: np.random.Generator, count: int) -> np.ndarray:
    """Joint angles (count, 2) from wherever a goal may leave the arm, often next to a stop."""
    task = experiment.loaded_task
    margin = goal_margin(experiment)
    lower = np.where(np.isfinite(task.ik.pose_lower), task.ik.pose_lower + 1e-6, -np.pi)
    upper = np.where(np.isfinite(task.ik.pose_upper), task.ik.pose_upper - 1e-6, np.pi)
    poses = np.empty((0, 2))
    for _ in range(_ROUNDS):
        shares = random.uniform(-0.05, 1.05, (max(count, _DRAWS), 2)).clip(0.0, 1.0)
        drawn = lower + shares * (upper - lower)
        can_hold = (abs(holding_torque(task.body, drawn)) <= task.ik.holding_limit).all(axis=1)
        poses = np.concatenate([poses, drawn[can_hold & ~outside(experiment, drawn, margin)]])
        if len(poses) >= count:
            break
    if not len(poses):
        raise InputError(
            f"the arm can hold no pose inside hardware.workspace, {margin:.2g} m from its walls"
        )
    return np.resize(poses, (count, 2))

"""Scoring episodes, whichever simulator or graph of nodes ran them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from sim2arm.arm.dynamics import Real
from sim2arm.errors import InputError

if TYPE_CHECKING:
    from sim2arm.tasks.task import Task

TORQUE_COST = 0.001

_SCORE_FIELDS = [
    ("return", float),  # the sum of `quadratic_reward`
    ("success", bool),
    ("limit_reached", bool),
    ("diverged", bool),
    ("tripped", bool),  # the guard would have stopped it; set by whoever runs the guard
    ("unfinished", bool),  # the task's earlier holds were not over a hold time before the end
    ("final_error", float),  # m
    ("hold_error", float),  # m: the largest while holding
    ("settling_time", float),  # s; infinite if the tip never stayed within the tolerance
    ("chatter", float, (2,)),  # N m: RMS step-to-step change of torque while holding
    ("effort", float),  # N m: RMS torque
]
SCORE_DTYPE = np.dtype(_SCORE_FIELDS)
"""A task's scores have these fields, and then one for each of its figures."""


def _nothing() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class Trace:
    """What happened in a batch of episodes. Row k is step k's command, and the state after it."""

    distance: np.ndarray  # (steps, count), m from the true tip to the task's reference
    torque: np.ndarray  # (steps, count, 2), N m as commanded
    limit_reached: np.ndarray  # (steps, count), a position or speed limit, during the step
    gripping: np.ndarray | None = None  # (steps, count), during the step, if there is a gripper
    tip: np.ndarray = field(default_factory=_nothing)  # (steps, count, 3), m, the true one
    # (steps, count, 8): the true angles and velocities, then the same as the sensors report them.
    # This and `object` are None on a real arm.
    motion: np.ndarray | None = None
    object: np.ndarray | None = None  # (steps, count, n), the state of the task's object
    episodes: np.ndarray = field(default_factory=_nothing)  # (count,), the records that were run


def measure(
    task: Task,
    episodes: np.ndarray,
    tip: np.ndarray,
    torque: np.ndarray,
    limit_reached: np.ndarray,
    gripping: np.ndarray | None = None,
    motion: np.ndarray | None = None,
    object_state: np.ndarray | None = None,
) -> Trace:
    """The trace of true tips (steps, count, 3) in these episodes."""
    gripping = gripping if task.has_gripper else None
    trace = Trace(_nothing(), torque, limit_reached, gripping, tip, motion, object_state, episodes)
    reference = task.reference(trace)
    if np.shape(reference) not in (tip.shape, tip.shape[1:]):
        raise InputError(
            f"the task's reference must have the shape (count, 3) or (steps, count, 3), here "
            f"{tip.shape}, and has {np.shape(reference)}"
        )
    offset = tip - reference
    return replace(trace, distance=np.sqrt(np.einsum("kij,kij->ki", offset, offset)))


def quadratic_reward(distance: Real, torque1: Real, torque2: Real) -> Real:
    """The reward that returns are reported in: -(distance^2 + 0.001 |torque|^2)."""
    return -(distance * distance + TORQUE_COST * (torque1 * torque1 + torque2 * torque2))


def score(task: Task, trace: Trace) -> np.ndarray:
    """Return one record an episode, with SCORE_DTYPE's fields and the task's figures.

    A step that is not finite fails its episode and scores as the worst that a step can be.
    """
    finite = np.isfinite(trace.distance + trace.torque[..., 0] + trace.torque[..., 1])
    distance = np.where(finite, trace.distance, 2.0 * task.arm.reach)
    torque = np.where(finite[..., None], trace.torque, task.arm.torque_limit)
    trace = replace(trace, distance=distance, torque=torque)
    steps, count = distance.shape
    if task.settings.stop_distance is None:
        hold = task.hold_steps
        tolerance = task.tolerance
        last = np.full(count, steps - 1)
    else:
        hold = 1
        tolerance = task.settings.stop_distance
        last = np.minimum(first_step(distance <= tolerance), steps - 1)
    step = np.arange(steps)[:, None]
    episode = np.arange(count)
    counted = step <= last
    ends = task.earlier_holds(trace)
    earlier = [np.broadcast_to(end, count).astype(int).clip(max=steps - 1) for end in ends]
    under_way_until = np.max([np.full(count, -1), *earlier], axis=0)
    last_outside = np.where(counted & (distance > tolerance), step, -1).max(axis=0)
    last_outside = np.maximum(last_outside, under_way_until)
    holding = np.concatenate([_hold_steps(end, hold) for end in (*earlier, last)])
    change = torque[holding, episode] - torque[holding - 1, episode]
    first = torque[..., 0]
    second = torque[..., 1]

    scores = np.zeros(count, _SCORE_FIELDS + [(figure.name, float) for figure in task.figures])
    scores["return"] = (quadratic_reward(distance, first, second) * counted).sum(axis=0)
    scores["limit_reached"] = (trace.limit_reached & counted).any(axis=0)
    scores["diverged"] = (~finite & counted).any(axis=0)
    scores["unfinished"] = under_way_until >= steps - hold
    scores["final_error"] = distance[last, episode]
    scores["hold_error"] = distance[holding, episode].max(axis=0)
    held = last_outside <= last - hold
    if earlier:
        held &= scores["hold_error"] <= tolerance
    scores["settling_time"] = np.where(held, (last_outside + 2) * task.period, np.inf)
    scores["chatter"] = np.sqrt((change**2).mean(axis=0))
    scores["effort"] = np.sqrt(((first**2 + second**2) * counted).sum(axis=0) / (2 * (last + 1)))
    scores["success"] = held & ~scores["limit_reached"] & ~scores["diverged"]
    assessed = scores.copy()  # a task can only ask for more
    task.assess(trace, assessed)
    scores["success"] &= assessed["success"]
    for figure in task.figures:
        scores[figure.name] = assessed[figure.name]
    return scores


def hold_error(distance: np.ndarray, end: np.ndarray, hold: int) -> np.ndarray:
    """The largest of `distance` (steps, count) in the `hold` steps up to `end` (count,)."""
    return distance[_hold_steps(end, hold), np.arange(len(end))].max(axis=0)


def first_step(happens: np.ndarray) -> np.ndarray:
    """Each episode's first step of (steps, count) that is true; `steps` if none is."""
    return np.where(happens.any(axis=0), happens.argmax(axis=0), len(happens))


def _hold_steps(end: np.ndarray, hold: int) -> np.ndarray:
    return np.maximum(end - np.arange(hold)[:, None], 1)

"""Scoring episodes, whichever simulator or graph of nodes ran them."""

from dataclasses import dataclass

import numpy as np

from sim2arm.arm.dynamics import Real
from sim2arm.tasks.reach import Reach

TORQUE_COST = 0.001

SCORE_DTYPE = np.dtype(
    [
        ("return", float),  # the sum of `quadratic_reward`
        ("success", bool),
        ("limit_reached", bool),
        ("diverged", bool),
        ("tripped", bool),  # the guard would have stopped it; set by whoever runs the guard
        ("final_error", float),  # m
        ("hold_error", float),  # m: the largest while holding
        ("settling_time", float),  # s; infinite if the tip never stayed within the tolerance
        ("chatter", float, (2,)),  # N m: RMS step-to-step change of torque while holding
        ("effort", float),  # N m: RMS torque
        # Of a pick and a place; in reaching, false and NaN.
        ("unfinished", bool),  # the object was not let go a hold time before the end
        ("pick_error", float),  # m: the largest in the hold time before the gripper closes
        ("place_error", float),  # m: the same before it opens
        ("jump", float),  # m: the largest error after it opens
    ]
)


@dataclass(frozen=True)
class Trace:
    """What happened in a batch of episodes. Row k is step k's command, and the state after it."""

    distance: np.ndarray  # (steps, count), m from the true tip to the goal
    torque: np.ndarray  # (steps, count, 2), N m as commanded
    limit_reached: np.ndarray  # (steps, count), a position or speed limit, during the step
    gripping: np.ndarray | None = None  # (steps, count), during the step, if the task carries
    tip: np.ndarray | None = None  # (steps, count, 3), m, the true one
    # (steps, count, 8): the true angles and velocities, then the same as the sensors report them
    motion: np.ndarray | None = None


def measure(
    task: Reach,
    points: np.ndarray,
    tip: np.ndarray,
    torque: np.ndarray,
    limit_reached: np.ndarray,
    gripping: np.ndarray | None = None,
    motion: np.ndarray | None = None,
) -> Trace:
    """The trace of true tips (steps, count, 3), for the true `points` (count, task.stops, 3)."""
    offset = tip - points[:, 0]
    if task.carries:
        assert gripping is not None
        placing = np.logical_or.accumulate(gripping).cumsum(axis=0) > task.grip_steps
        np.subtract(tip, points[:, 1], out=offset, where=placing[..., None])
    distance = np.sqrt(np.einsum("kij,kij->ki", offset, offset))
    return Trace(distance, torque, limit_reached, gripping if task.carries else None, tip, motion)


def quadratic_reward(distance: Real, torque1: Real, torque2: Real) -> Real:
    """The reward that returns are reported in: -(distance^2 + 0.001 |torque|^2)."""
    return -(distance * distance + TORQUE_COST * (torque1 * torque1 + torque2 * torque2))


def score(task: Reach, trace: Trace) -> np.ndarray:
    """Return one SCORE_DTYPE record an episode.

    A step that is not finite fails its episode and scores as the worst that a step can be.
    """
    finite = np.isfinite(trace.distance + trace.torque[..., 0] + trace.torque[..., 1])
    distance = np.where(finite, trace.distance, 2.0 * task.arm.reach)
    torque = np.where(finite[..., None], trace.torque, task.arm.torque_limit)
    steps, count = distance.shape
    if task.settings.stop_distance is None:
        last = np.full(count, steps - 1)
        hold = task.hold_steps
        tolerance = task.tolerance
    else:
        hold = 1
        tolerance = task.settings.stop_distance
        last = np.minimum(_first(distance <= tolerance), steps - 1)
    step = np.arange(steps)[:, None]
    episode = np.arange(count)
    counted = step <= last
    last_outside = np.where(counted & (distance > tolerance), step, -1).max(axis=0)
    ends = [last]  # of the stretches in which the tip must hold
    if trace.gripping is not None:
        closes = _first(trace.gripping)
        opens = _first(~trace.gripping & (step > closes))
        ends = [closes - 1, opens - 1, last]
        last_outside = np.maximum(last_outside, opens - 1)  # it has not settled before it lets go
    holding = np.concatenate([np.maximum(end - np.arange(hold)[:, None], 1) for end in ends])
    change = torque[holding, episode] - torque[holding - 1, episode]
    first = torque[..., 0]
    second = torque[..., 1]

    scores = np.zeros(count, SCORE_DTYPE)
    scores["return"] = (quadratic_reward(distance, first, second) * counted).sum(axis=0)
    scores["limit_reached"] = (trace.limit_reached & counted).any(axis=0)
    scores["diverged"] = (~finite & counted).any(axis=0)
    errors = distance[holding, episode].reshape(len(ends), hold, count).max(axis=1)
    held = last_outside <= last - hold
    if trace.gripping is None:
        scores["pick_error"] = scores["place_error"] = scores["jump"] = np.nan
    else:
        held &= (errors <= tolerance).all(axis=0)
        scores["unfinished"] = opens > steps - hold
        scores["pick_error"], scores["place_error"] = errors[:2]
        scores["jump"] = (distance * (step >= opens)).max(axis=0)
    scores["success"] = held & ~scores["limit_reached"] & ~scores["diverged"]
    scores["final_error"] = distance[last, episode]
    scores["hold_error"] = errors.max(axis=0)
    scores["settling_time"] = np.where(held, (last_outside + 2) * task.period, np.inf)
    scores["chatter"] = np.sqrt((change**2).mean(axis=0))
    scores["effort"] = np.sqrt(((first**2 + second**2) * counted).sum(axis=0) / (2 * (last + 1)))
    return scores


def _first(happens: np.ndarray) -> np.ndarray:
    """Each episode's first step of (steps, count) that is true; `steps` if none is."""
    return np.where(happens.any(axis=0), happens.argmax(axis=0), len(happens))

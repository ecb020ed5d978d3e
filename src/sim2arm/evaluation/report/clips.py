"""Episodes as the page animates them."""

from typing import Any

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.goal_changes import listed
from sim2arm.evaluation.verdict.margins import breach_words
from sim2arm.evaluation.verdict.runs import examine, trace_batch
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.scoring import Trace, score
from sim2arm.tasks.task import Task

_MAX_FRAMES = 400


def film(policy: Policy, experiment: Experiment, title: str, episode: np.ndarray) -> dict[str, Any]:
    """Run one episode record (1,) in PyBullet, and return its clip."""
    task = experiment.loaded_task
    episode = episode.copy()
    trace = trace_batch(policy, experiment, episode, "pybullet")
    assert trace.motion is not None
    length = episode["parameters"]["length"][0]
    result = clip(task, title, trace.motion[:, 0, :2], trace, length, episode["changes"][0])
    return result | {"outcome": episode_outcome(experiment, episode, trace)}


def clip(
    task: Task,
    title: str,
    position: np.ndarray,
    trace: Trace,
    length: np.ndarray,
    changes: np.ndarray | None = None,
) -> dict[str, Any]:
    """One arm's angles (steps, 2) and trace, in m, with any gravity downward."""
    arm = task.arm
    stride = -(-len(position) // _MAX_FRAMES)
    shoulder, elbow = position[::stride].T
    bend = arm.elbow_sign * elbow + arm.elbow_zero
    down = complex(*arm.axes[:2] @ arm.gravity)
    turn = -1j * abs(down) / down if abs(down) > 0.1 else 1.0

    def points(x: Any, y: Any) -> Any:
        turned = (x + 1j * y) * turn
        return np.stack([turned.real, turned.imag], axis=-1).round(4)

    def in_plane(xyz: np.ndarray) -> Any:
        return points(*arm.to_plane(xyz).T[:2])

    path = task.object_path(trace)
    return {
        "title": title,
        "outcome": outcome(score(task, trace)[0]),
        "period": task.period * stride,
        "waypoints": in_plane(task.points_of(trace.episodes[0])),
        "changes": [
            {
                "frame": -(-change["step"] // stride),
                "goal": in_plane(np.array(change["goal"])),
            }
            for change in ([] if changes is None else listed(changes))
        ],
        "object": None if path is None else in_plane(path[::stride, 0]),
        "elbow": points(*planar_tip(length[0], 0.0, shoulder, bend)),
        "tip": points(*planar_tip(length[0], length[1], shoulder, bend)),
        "error": trace.distance[::stride, 0].round(5),
        "torque": trace.torque[::stride, 0].T.round(3),
    }


def worst_of(scores: np.ndarray) -> int:
    """Of SCORE_DTYPE records, one that met a limit, or else failed, with the largest error."""
    met_limit = scores["limit_reached"] | scores["diverged"] | scores["tripped"]
    return int(np.lexsort([scores["hold_error"], ~scores["success"], met_limit])[-1])


def episode_outcome(experiment: Experiment, episode: np.ndarray, trace: Trace) -> str:
    """What came of one episode record (1,), with the guard's say, in words."""
    limits = SafetyLimits(experiment)
    runs = examine(limits, episode, trace, swept=False)
    if runs.breaches:
        return f"Fails: {breach_words(limits, runs.margins[0])}"
    if changes := len(listed(episode["changes"][0])):
        times = "once" if changes == 1 else f"{changes} times"
        return f"Stays clear of every limit and of the guard, with the goal changed {times}"
    return outcome(runs.scores[0])


def outcome(scored: Any) -> str:
    """One SCORE_DTYPE record in words."""
    error = f"{scored['hold_error'] * 1000:.1f} mm"
    if scored["diverged"]:
        return "Fails: the simulation diverges"
    if scored["limit_reached"]:
        return "Fails: a joint reaches its position or speed limit"
    if scored["success"]:
        return f"Succeeds: the tip holds within {error} of the goal"
    if scored["unfinished"]:
        return "Fails: the task is not finished in time"
    if np.isfinite(scored["settling_time"]):
        return "Fails: the tip holds the goal, but misses the task's own condition"
    return f"Fails: the tip is up to {error} from the goal when it should hold"

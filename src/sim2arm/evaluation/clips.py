"""Episodes as the page animates them."""

from typing import Any

import numpy as np

from sim2arm.arm.kinematics import planar_tip
from sim2arm.control.policy import Policy
from sim2arm.evaluation.episodes import points_of
from sim2arm.evaluation.rollout import run_batch
from sim2arm.evaluation.trials import substeps_for
from sim2arm.experiment import Experiment
from sim2arm.tasks.reach import Reach
from sim2arm.tasks.scoring import Trace, score

_MAX_FRAMES = 400


def film(policy: Policy, experiment: Experiment, title: str, episode: np.ndarray) -> dict[str, Any]:
    """Run one EPISODE_DTYPE record (1,) in PyBullet, and return its clip."""
    from sim2arm.sim.bullet import BulletSimulator

    task, positions = experiment.reach, []
    substeps = substeps_for(experiment, episode["parameters"])
    simulator = BulletSimulator(task.arm, task.period, substeps)
    trace = run_batch(
        policy, simulator, episode, task, lambda s: positions.append(s.state[0, :2].copy())
    )
    length = episode["parameters"]["length"][0]
    return clip(task, title, np.array(positions), points_of(task, episode[0]), trace, length)


def clip(
    task: Reach,
    title: str,
    position: np.ndarray,
    stops: np.ndarray,
    trace: Trace,
    length: np.ndarray,
) -> dict[str, Any]:
    """One arm's angles (steps, 2), goals (stops, 3) and trace, in m, with any gravity downward."""
    arm, stride = task.arm, -(-len(position) // _MAX_FRAMES)
    shoulder, elbow = position[::stride].T
    bend = arm.elbow_sign * elbow + arm.elbow_zero
    down = complex(*arm.axes[:2] @ arm.gravity)
    turn = -1j * abs(down) / down if abs(down) > 0.1 else 1.0

    def points(x: Any, y: Any) -> Any:
        turned = (x + 1j * y) * turn
        return np.stack([turned.real, turned.imag], axis=-1).round(4)

    return {
        "title": title,
        "outcome": outcome(score(task, trace)[0]),
        "period": task.period * stride,
        **dict(zip(("goal", "place"), points(*arm.to_plane(stops).T[:2]), strict=False)),
        "gripping": None if trace.gripping is None else trace.gripping[::stride, 0].astype(int),
        "elbow": points(*planar_tip(length[0], 0.0, shoulder, bend)),
        "tip": points(*planar_tip(length[0], length[1], shoulder, bend)),
        "error": trace.distance[::stride, 0].round(5),
        "torque": trace.torque[::stride, 0].T.round(3),
    }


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
        return "Fails: the pick and the place are not done in time"
    return f"Fails: the tip is up to {error} from the goal when it should hold"

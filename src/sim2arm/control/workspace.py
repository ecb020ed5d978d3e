"""`hardware.workspace`: which poses, goals and moves keep the tip inside that box."""

from typing import NamedTuple

import numpy as np

from sim2arm.arm.dynamics import inertia_at
from sim2arm.arm.model import Arm
from sim2arm.arm.parameters import loop_delay
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.tasks.roaming import Box
from sim2arm.tasks.setup import Setup

_ROUNDING = 1e-9  # m by which the box grows, so that a point on a wall is inside
_MOVES_AT_ONCE = 2048  # each takes about 20 kB while it is checked
_MARGINS = (0.03, 0.12)  # of the reach: the least and the greatest margin
_BRAKE_ONSET = 0.02  # s from a reading to the brake's command, beyond the arm's own delay
# A policy follows no set path. Either joint may lead the other by this share of its move,
_LEAD = 0.5
# and the guard's forecast passes the goal by this share of the move, up to so many rad.
_OVERSHOOT = 0.5
_MOST_OVERSHOOT = 0.2
_SHARES = np.stack(np.meshgrid(*[np.linspace(0.0, 1.0, 17)] * 2), axis=-1).reshape(-1, 2)
_PROGRESS = _SHARES[np.ptp(_SHARES, axis=1) <= _LEAD]  # (n, 2): each joint's share of its move


class Walls(NamedTuple):
    """The box in the arm's plane, and the geometry that puts the tip there, in SI units."""

    # (6, 3), or (0, 3) with no box. A point is a x + b y + c inside the wall of the row (a, b, c).
    lines: np.ndarray
    length1: float
    length2: float
    elbow_sign: float
    elbow_zero: float


def walls_of(arm: Arm, box: Box | None) -> Walls:
    """The three lower and then the three upper walls.

    Distances are taken in the arm's plane, so a wall parallel to it is out of reach, however thin
    the box is.
    """
    lines = np.zeros((0, 3))
    if box is not None:
        low, high = np.transpose(box)
        lower = np.column_stack([*arm.axes[:2], arm.origin - low + _ROUNDING])
        upper = np.column_stack([*-arm.axes[:2], high - arm.origin + _ROUNDING])
        lines = np.concatenate([lower, upper])
        lines /= np.maximum(np.hypot(lines[:, :1], lines[:, 1:2]), _ROUNDING**2)
    length1, length2 = arm.nominal["length"].tolist()
    return Walls(lines, length1, length2, float(arm.elbow_sign), float(arm.elbow_zero))


def outside(experiment: Experiment, positions: np.ndarray, margin_m: float) -> np.ndarray:
    """Whether the tip, at joint angles (..., 2), is outside the box or within `margin_m` of a wall.

    With no workspace, nothing is outside.
    """
    tips = experiment.setup.tip(np.asarray(positions, float))
    distances = _wall_distances(experiment.setup, experiment.hardware.workspace, tips)
    return distances.min(axis=-1) < margin_m


def goal_margin(experiment: Experiment) -> float:
    """The distance in m that a goal keeps from a wall, so that the guard lets the arm arrive.

    The guard forecasts that the present torque acts until the brake does. So this is how far the
    policy's full torque on one joint takes the tip in that time.
    """
    task = experiment.setup
    highs = experiment.training_domain.high, experiment.test_domain.high
    delay = max(map(loop_delay, highs))
    levers = np.array([task.arm.reach, task.arm.nominal["length"][1]])
    acceleration = levers * task.torque_scale / inertia_at(task.body, np.zeros(2)).diagonal()
    travel = acceleration.max() * (delay + _BRAKE_ONSET) ** 2 / 2
    return float(np.clip(travel, *np.multiply(_MARGINS, task.arm.reach)))


def check_moves(
    task: Setup, box: Box | None, margin: float, position: np.ndarray | None, points: np.ndarray
) -> None:
    """Raise an InputError unless the tip can visit points (n, 3), in turn, inside the box.

    `position` (2,) is where the arm starts, in rad; without it, the first way is not checked.
    `margin` is in m.
    """
    if box is None:
        return
    for point in points:
        distances = _wall_distances(task, box, point)
        if distances.min() < margin:
            where = "outside" if distances.min() < 0 else f"within {margin:.2g} m of a wall of"
            raise InputError(
                f"the point {point.round(4).tolist()} is {where} hardware.workspace, which "
                f"{_wall(box, distances.argmin())}"
            )
        x, y, _ = task.arm.to_plane(point)
        start = np.zeros(2) if position is None else position
        target = np.array(task.ik.target_pose(x, y, *start))
        if position is not None:
            _check_path(task, box, margin, position, target)
        position = target


def accepts_moves(
    task: Setup, box: Box | None, margin: float, positions: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Whether `check_moves` passes each arm, from positions (count, 2) via points (count, n, 3)."""
    accepted = np.ones(len(positions), bool)
    if box is None:
        return accepted
    if len(positions) > _MOVES_AT_ONCE:
        parts = (slice(k, k + _MOVES_AT_ONCE) for k in range(0, len(positions), _MOVES_AT_ONCE))
        return np.concatenate(
            [accepts_moves(task, box, margin, positions[part], points[part]) for part in parts]
        )
    accepted &= (_wall_distances(task, box, points) >= margin).all(axis=(1, 2))
    rows = np.flatnonzero(accepted)
    start = positions[rows]
    for point in points[rows].swapaxes(0, 1):
        x, y, _ = task.arm.to_plane(point).T
        target = np.transpose(task.ik.target_pose(x, y, *start.T))
        accepted[rows] &= ~_walls_near_path(task, box, margin, start, target).any(axis=-1)
        start = target
    return accepted


class GoalCheck:
    """`accepts_moves` for one goal at a time, in the workspace of `experiment`, if there is one."""

    def __init__(self, experiment: Experiment | None) -> None:
        self._experiment = experiment if experiment and experiment.hardware.workspace else None
        self._margin = goal_margin(self._experiment) if self._experiment else 0.0

    def __call__(self, position: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """Whether arms at `position` (n, 2) may go to `goals` (n, 3)."""
        if not self._experiment:
            return np.ones(len(goals), bool)
        box = self._experiment.hardware.workspace
        return accepts_moves(self._experiment.setup, box, self._margin, position, goals[:, None])


def _check_path(
    task: Setup, box: Box, margin: float, start: np.ndarray, target: np.ndarray
) -> None:
    too_near = _walls_near_path(task, box, margin, start, target)
    if too_near.any():
        raise InputError(
            f"on the way there the tip may leave hardware.workspace, which "
            f"{_wall(box, too_near.argmax())}. Go by way of goals that are nearer to each other"
        )


def _walls_near_path(
    task: Setup, box: Box, margin: float, start: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Which walls (..., 6) a move between joint angles (..., 2) may come too near."""
    move = target - start
    move += np.clip(_OVERSHOOT * move, -_MOST_OVERSHOOT, _MOST_OVERSHOOT)
    passed = start[..., None, :] + _PROGRESS * move[..., None, :]
    nearest = _wall_distances(task, box, task.tip(passed)).min(axis=-2)
    at_start = _wall_distances(task, box, task.tip(start))
    # An arm beside a wall, or a simulated one beyond it, must be able to come away.
    return (at_start >= 0) & (nearest < np.minimum(margin, at_start / 2))


def _wall_distances(task: Setup, box: Box | None, tips: np.ndarray) -> np.ndarray:
    """How far in m tips (..., 3) are inside each of `walls_of` the box: (..., 6)."""
    if box is None:
        return np.full((*tips.shape[:-1], 6), np.inf)
    lines = walls_of(task.arm, box).lines
    return task.arm.to_plane(tips)[..., :2] @ lines[:, :2].T + lines[:, 2]


def _wall(box: Box, index: np.intp) -> str:
    side, axis = divmod(int(index), 3)
    return f"ends at {'xyz'[axis]} = {box[axis][side]:g} m"

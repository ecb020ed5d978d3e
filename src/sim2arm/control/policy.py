"""The interface that every controller offers, learned or classical."""

import copy
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation.adapter import Adapter, BatchAdapter
from sim2arm.control.adaptation.limits import limits_for, slack_for
from sim2arm.control.adaptation.prior import model_for
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment
from sim2arm.tasks.task import Task

_OVERFLOWING = 1e101  # a larger reading could turn into a NaN torque
_STILL_PARKED = 0.1  # rad


class Policy(ABC):
    """A controller with its own history: `reset` it, then call it once every `period` seconds.

    It drives one arm, or a batch of them if every argument has a leading dimension.
    Its torque passes the limit filter, unless its file is of version 1: `model` is then None.
    """

    kind: ClassVar[str]
    adaptive_gains = AdaptiveGains()
    needs_estimate = False  # beside the limit filter

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.setup = experiment.setup
        self.arm = experiment.nominal_arm
        self.period = self.setup.period
        self.joint_names = self.arm.joint_names
        self.torque_limit = self.arm.torque_limit
        self.notes: dict[str, Any] = {}  # how it was made; plain JSON, saved with it
        self.sha256: str | None = None  # of the file that it was loaded from
        self.path: Path | None = None  # of that file
        self.model: np.ndarray | None = model_for(experiment)  # the estimator's constants
        self.limits = limits_for(experiment)
        self.reset()

    @property
    def task(self) -> Task:
        """The task that it was made for. Running the policy needs none of that task's code."""
        return self.experiment.loaded_task

    def confined_to(self, experiment: Experiment) -> "Policy":
        """A reset copy whose limit filter keeps to this experiment's limits and workspace."""
        confined = copy.copy(self)
        confined.limits = limits_for(self.experiment, experiment)
        confined.reset()
        return confined

    def reset(self) -> None:
        """Forget the history, the estimate and the goal."""
        self._adapter: Adapter | None = None
        self._parked_at: np.ndarray | None = None  # (arms, 2), the first reading's angles
        self._slack: tuple[Real, ...] = (0.0, 0.0, 0.0)
        self._shape: tuple[int, ...] | None = None
        self._aims: np.ndarray | None = None  # (7, arms): goal or NaN, target, planar goal
        self._goal_bytes: bytes | None = None
        self._target: tuple[Real, Real] = (0.0, 0.0)  # joint angles
        self._planar_goal: tuple[Real, Real] = (0.0, 0.0)

    def __call__(
        self,
        position: ArrayLike,
        velocity: ArrayLike,
        goal: ArrayLike | None,
        waiting: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the torque (2,) in N m, within the arm's limits.

        `position` (2,) is in rad and `velocity` (2,) in rad/s, in the order of `joint_names`.
        `goal` (3,) is in m in the URDF's root frame; None holds the arm where it is.
        In a batch, so does `waiting` (arms,) for the arms where it is true.
        Bad input raises an InputError and leaves the history as it was.
        """
        position = _array("position", position)
        q1, q2 = _pair("position", position, self._shape or position.shape)
        v1, v2 = _pair("velocity", _array("velocity", velocity), position.shape)
        goal = None if goal is None else _array("goal", goal)
        goal_bytes = b"" if goal is None else goal.tobytes()
        if waiting is not None:
            goal_bytes += waiting.tobytes()
        if goal_bytes != self._goal_bytes:
            self._aim(position, goal, waiting)
            self._goal_bytes = goal_bytes
        if self._shape is None:
            self._shape = position.shape
            self._adapter = self._new_adapter(position.shape[:-1])
            self._begin(q1, q2, v1, v2)
        return np.array(self._command(q1, q2, v1, v2)).T

    def _new_adapter(self, arms: tuple[int, ...]) -> Adapter | None:
        if self.model is None:
            return None
        constants = self.model, self.limits, self.adaptive_gains
        return BatchAdapter(*constants, *arms) if arms else Adapter(*constants)

    def _command(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        if self._adapter is None:
            return self._torque(q1, q2, v1, v2)
        self._adapter.give_way(self._slack)
        self._adapter.read((q1, q2, v1, v2), self._target)
        torque = self._adapter.send(self._torque(q1, q2, v1, v2))
        self._note_sent(*torque)
        return torque

    def _note_sent(self, torque1: Real, torque2: Real) -> None:  # noqa: B027
        """Take in what the limit filter made of the last torque."""

    def _aim(self, position: np.ndarray, goal: np.ndarray | None, waiting: Any) -> None:
        """Choose the pose for a new goal once, so that the elbow never changes side on the way."""
        if goal is not None and goal.shape != (*position.shape[:-1], 3):
            raise InputError(f"a goal is x y z in m for each arm, not of shape {goal.shape}")
        poses = position.reshape(-1, 2)
        goals = np.zeros((len(poses), 3)) if goal is None else goal.reshape(-1, 3)
        idle = np.full(len(poses), goal is None) | (False if waiting is None else waiting)
        aims = np.full((7, len(poses)), np.inf) if self._aims is None else self._aims
        is_new = (aims[:3] != goals.T).any(axis=0) | (self._aims is None)
        if (moves := is_new & ~idle).any():
            self.setup.ik.check_goal(goals[moves].squeeze())
            x, y, _ = self.arm.to_plane(goals[moves]).T
            aims[:, moves] = (
                *goals[moves].T,
                *self.setup.ik.target_pose(x, y, *poses[moves].T),
                x,
                y,
            )
        if (stays := idle & ~np.isnan(aims[0])).any():
            x, y, _ = self.arm.to_plane(self.setup.tip(poses[stays])).T
            aims[:3, stays] = np.nan
            aims[3:, stays] = (*poses[stays].T, x, y)
        self._aims = aims
        target1, target2, x, y = aims[3:, 0].tolist() if position.ndim == 1 else aims[3:]
        self._target = (target1, target2)
        self._planar_goal = (x, y)
        # An arm that was parked at a stop or a wall stays there without a goal. One whose goal was
        # cancelled elsewhere may be moving, and keeps most of its margins.
        if self._parked_at is None:
            self._parked_at = poses.copy()
        is_parked = (abs(aims[3:5].T - self._parked_at) <= _STILL_PARKED).all(axis=1)
        slack = slack_for(self.limits, self.arm.reach, aims[3:5].T, aims[5:].T, is_parked)
        slack *= idle[:, None]
        self._slack = tuple(slack[0].tolist() if position.ndim == 1 else slack.T)

    @abstractmethod
    def _begin(self, q1: Real, q2: Real, v1: Real, v2: Real) -> None:
        """Start a history at this reading."""

    @abstractmethod
    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        """Take in a reading, and return the torques toward `_target`."""

    @abstractmethod
    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The plain settings and the arrays from which `from_contents` rebuilds this policy."""

    @classmethod
    @abstractmethod
    def from_contents(
        cls, experiment: Experiment, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "Policy":
        """The inverse of `contents`."""


def _array(name: str, values: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} must be numbers, not {values!r:.80}") from error


def _pair(name: str, values: np.ndarray, shape: tuple[int, ...]) -> tuple[Real, Real]:
    """Each joint's values: floats for one arm, which are several times quicker than arrays."""
    if values.shape != shape or values.ndim > 2 or values.shape[-1:] != (2,):
        wanted = (*shape[:-1][:1], 2)
        raise InputError(f"the {name} needs one value a joint, shape {wanted}, not {values.shape}")
    first, second = values.tolist() if values.ndim == 1 else values.T
    size = abs(first) + abs(second) if values.ndim == 1 else abs(values).max()
    if not size < _OVERFLOWING:
        raise InputError(f"the {name} is not finite: {values}")
    return first, second

"""The interface that every controller offers, learned or classical."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sim2arm.arm.dynamics import Real
from sim2arm.control.adaptation.adapter import Adapter, BatchAdapter, CompiledAdapter
from sim2arm.control.adaptation.estimation.prior import model_for
from sim2arm.control.adaptation.limits import limits_for, slack_for
from sim2arm.control.adaptation.records import AdaptiveGains
from sim2arm.control.state import PolicyState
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
        self.limits = limits_for(experiment)
        self.is_compiled = False  # for one arm; a batch is wherever numba is installed
        self.reset()

    @cached_property
    def model(self) -> np.ndarray | None:
        """The estimator's constants. A policy from a file has those that were stored."""
        return model_for(self.experiment)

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

    def compiled(self) -> "Policy":
        """A reset copy that drives one arm several times as fast, and needs numba.

        Its machine code is loaded now. The first time on a computer, that takes about 10 s.
        """
        import_module("numba")
        compiled = copy.copy(self)
        compiled.is_compiled = True
        compiled.reset()
        compiled(np.mean(self.setup.settings.start, axis=1), np.zeros(2), None)
        compiled.reset()
        return compiled

    def reset(self) -> None:
        """Forget the history, the estimate and the goal."""
        self._state = PolicyState(self.kind)
        self._adapter: Adapter | None = None  # it holds the state's `estimate`

    @property
    def state(self) -> PolicyState:
        """A copy of all that it remembers between calls. Assign one to go on from there."""
        state = self._state.copy()
        state.estimate = self._adapter.snapshot() if self._adapter else None
        return state

    @state.setter
    def state(self, state: PolicyState) -> None:
        self._check_fits(state)
        self._restore(state)

    def _restore(self, state: PolicyState) -> None:
        self.reset()
        self._state = state.copy()
        self._state.estimate = None
        if state.estimate is not None:
            self._adapter = self._new_adapter(state.estimate.shape)
            assert self._adapter
            self._adapter.restore(state.estimate)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle gets a state of its own, and the model without drawing it again."""
        return vars(self) | {"model": self.model, "_state": self.state, "_adapter": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._restore(self._state)

    def _check_fits(self, state: PolicyState) -> None:
        if not isinstance(state, PolicyState):
            raise InputError(f"a state comes from `policy.state`, and this is {state!r:.80}")
        if state.kind != self.kind:
            raise InputError(f"this state is of a `{state.kind}` policy, not a `{self.kind}` one")
        if state.shape is None:
            return
        has_same_memory = len(state.memory) == len(self._begin(0.0, 0.0, 0.0, 0.0))
        if not has_same_memory or (state.estimate is None) != (self.model is None):
            raise InputError("this state is of a policy with another observation or file version")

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
        state = self._state
        position = _array("position", position)
        q1, q2 = _pair("position", position, state.shape or position.shape)
        v1, v2 = _pair("velocity", _array("velocity", velocity), position.shape)
        goal = None if goal is None else _array("goal", goal)
        request = b"" if goal is None else goal.tobytes()
        if waiting is not None:
            request += waiting.tobytes()
        if request != state.request:
            self._aim(position, goal, waiting)
            state.request = request
        if state.shape is None:
            state.shape = position.shape
            state.memory = self._begin(q1, q2, v1, v2)
            self._adapter = self._new_adapter(position.shape[:-1])
        return np.array(self._command(q1, q2, v1, v2)).T

    def _new_adapter(self, arms: tuple[int, ...]) -> Adapter | None:
        if self.model is None:
            return None
        constants = self.model, self.limits, self.adaptive_gains
        if arms:
            return BatchAdapter(*constants, *arms)
        return CompiledAdapter(*constants) if self.is_compiled else Adapter(*constants)

    def _command(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        adapter = self._adapter
        if adapter is None:
            return self._torque(q1, q2, v1, v2)
        adapter.give_way(self._state.slack)
        adapter.read((q1, q2, v1, v2), self._state.target)
        torque = adapter.send(self._torque(q1, q2, v1, v2))
        self._note_sent(*torque)
        return torque

    def _note_sent(self, torque1: Real, torque2: Real) -> None:  # noqa: B027
        """Take in what the limit filter made of the last torque."""

    def _aim(self, position: np.ndarray, goal: np.ndarray | None, waiting: Any) -> None:
        """Choose the pose for a new goal once, so that the elbow never changes side on the way."""
        if goal is not None and goal.shape != (*position.shape[:-1], 3):
            raise InputError(f"a goal is x y z in m for each arm, not of shape {goal.shape}")
        state = self._state
        poses = position.reshape(-1, 2)
        goals = np.zeros((len(poses), 3)) if goal is None else goal.reshape(-1, 3)
        idle = np.full(len(poses), goal is None) | (False if waiting is None else waiting)
        aimed_at = np.full(goals.shape, np.inf) if state.goal is None else state.goal
        targets = np.full((2, len(poses)), np.reshape(state.target, (2, -1)))
        points = np.full((2, len(poses)), np.reshape(state.planar_goal, (2, -1)))
        is_new = (aimed_at != goals).any(axis=1) | (state.goal is None)
        if (moves := is_new & ~idle).any():
            self.setup.ik.check_goal(goals[moves].squeeze())
            x, y, _ = self.arm.to_plane(goals[moves]).T
            aimed_at[moves] = goals[moves]
            targets[:, moves] = self.setup.ik.target_pose(x, y, *poses[moves].T)
            points[:, moves] = x, y
        if (stays := idle & ~np.isnan(aimed_at[:, 0])).any():
            aimed_at[stays] = np.nan
            targets[:, stays] = poses[stays].T
            points[:, stays] = self.arm.to_plane(self.setup.tip(poses[stays])).T[:2]
        # An arm that was parked at a stop or a wall stays there without a goal. One whose goal was
        # cancelled elsewhere may be moving, and keeps most of its margins.
        if state.parked_at is None:
            state.parked_at = poses.copy()
        is_parked = (abs(targets.T - state.parked_at) <= _STILL_PARKED).all(axis=1)
        slack = slack_for(self.limits, self.arm.reach, targets.T, points.T, is_parked)
        slack *= idle[:, None]
        state.goal = aimed_at
        state.target = _rows(targets, position)
        state.planar_goal = _rows(points, position)
        state.slack = _rows(slack.T, position)

    def _begin(self, q1: Real, q2: Real, v1: Real, v2: Real) -> Any:
        """The state's `memory` at this first reading: none, unless the controller has its own."""
        return []

    @abstractmethod
    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        """Take in a reading, and return the torques toward the state's `target`."""

    @abstractmethod
    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The plain settings and the arrays from which `from_contents` rebuilds this policy."""

    @classmethod
    @abstractmethod
    def from_contents(
        cls, experiment: Experiment, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "Policy":
        """The inverse of `contents`."""


def _rows(values: np.ndarray, position: np.ndarray) -> Any:
    """The rows of `values` (n, arms): floats if `position` is one arm's."""
    return tuple(values[:, 0].tolist() if position.ndim == 1 else values)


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

"""The reward that policies train on. Reports use `scoring.quadratic_reward` instead."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from sim2arm.errors import InputError
from sim2arm.settings import Name, NonNegative, Settings
from sim2arm.tasks.registry import REWARD_TERMS

if TYPE_CHECKING:
    from sim2arm.tasks.episode import EpisodeLoop
    from sim2arm.tasks.sequencer import Sequencer
    from sim2arm.tasks.setup import Setup

_JOINT_ERROR_SHARE = 0.3
_APPROACH_RANGE = 8.0  # tolerances
_SAFE_SPEED = 0.6  # of the speed limit; the cost rises from there
_LOOK_AHEAD = 0.04  # s
_STOP_ZONE = 0.2  # rad from a stop; the cost rises from there
_ADAPTIVE_WEIGHTS = {"distance": 0.1, "approach": 0.3, "limits": 0.0}
_OTHER_WEIGHTS = {"distance": 0.05, "approach": 0.05, "limits": 1.5}


class RewardWeights(Settings):
    """The shaped reward's terms. Each is about 1 at its largest before it is weighted."""

    distance: NonNegative | None = None
    """Charged for the distance, over the reach. Default: 0.1;
    0.05 in the `tracking` and `lab` layouts."""
    approach: NonNegative | None = None
    """Paid within about eight tolerances. Default: 0.3;
    0.05 in the `tracking` and `lab` layouts."""
    hold: NonNegative = 0.2
    """Paid within about the tolerance."""
    smoothness: NonNegative = 0.05
    """Charged for changes of action near the goal."""
    limits: NonNegative | None = None
    """Charged steeply from 60% of a speed limit, and from 0.2 rad before a stop. Default: 0, since
    the limit filter keeps them; 1.5 in the `tracking` and `lab` layouts."""
    terms: dict[Name, float] = Field(default_factory=dict)
    """[Terms of your own](tasks.md#a-reward-term) by name, each with its weight."""


class Shaping(NamedTuple):
    """The weights, and the task's constants in SI units."""

    distance: float
    approach: float
    hold: float
    smoothness: float
    limits: float
    reach: float
    tolerance: float
    lower1: float
    lower2: float
    upper1: float
    upper2: float
    speed_limit1: float
    speed_limit2: float


def shaping(task: Setup, weights: RewardWeights) -> Shaping:
    """What `shaped_reward` needs for `task`."""
    arm = task.arm
    constants = arm.reach, task.tolerance, *arm.lower, *arm.upper, *arm.speed_limit
    defaults = _ADAPTIVE_WEIGHTS if task.settings.observes_estimate else _OTHER_WEIGHTS
    chosen = [
        defaults[name] if value is None else value for name, value in weights if name != "terms"
    ]
    return Shaping(*chosen, *constants)


def limit_cost(
    position: float, velocity: float, lower: float, upper: float, speed_limit: float
) -> float:
    """0 well inside a joint's limits, rising steeply to about 1 at each."""
    fast = max(0.0, (abs(velocity) / speed_limit - _SAFE_SPEED) / (1.0 - _SAFE_SPEED))
    ahead = position + _LOOK_AHEAD * velocity  # or hitting a stop would be a cheap way to brake
    close = max(0.0, 1.0 - min(ahead - lower, upper - ahead) / _STOP_ZONE)
    return min(fast**4, 2.0) + min(close**4, 2.0)


def shaped_reward(
    shape: Shaping, distance: float, joint_error: float, action_change: float, near_limits: float
) -> float:
    """Pay for arriving soon, holding precisely and smoothly, and keeping clear of the limits.

    The joints' error counts beside the tip's, so that only the chosen side of the elbow pays.
    """
    error = math.sqrt(distance**2 + (_JOINT_ERROR_SHARE * shape.reach * joint_error) ** 2)
    tolerances = error / shape.tolerance
    holding = 1.0 / (1.0 + tolerances * tolerances)
    return (
        shape.hold * holding
        + shape.approach / (1.0 + tolerances / _APPROACH_RANGE)
        - shape.distance * error / shape.reach
        - shape.smoothness * holding * action_change
        - shape.limits * near_limits
    )


@dataclass(frozen=True)
class Step:
    """One control period of a batch of arms, in SI units. Its arrays are read-only."""

    loop: EpisodeLoop
    reward_span: float  # the most by which one goal's shaped reward can exceed another's
    reward: np.ndarray  # (count,), sim2arm's own for reaching the goal
    distance: np.ndarray  # (count,), from the true tip to the true goal
    torque: np.ndarray  # (count, 2), as commanded
    action_change: np.ndarray  # (count,), the length of the action's change in this period

    @property
    def position(self) -> np.ndarray:
        """The true joint angles (count, 2) after the period."""
        return read_only(self.loop.simulator.state[:, :2])

    @property
    def velocity(self) -> np.ndarray:
        """The true joint velocities (count, 2)."""
        return read_only(self.loop.simulator.state[:, 2:])

    @property
    def tip(self) -> np.ndarray:
        """The true tip (count, 3), in the root frame."""
        return read_only(self.loop.simulator.tip())

    @property
    def goal(self) -> np.ndarray:
        """The true goal (count, 3), in the root frame."""
        return read_only(self.loop.true_goal)

    @property
    def parameters(self) -> np.ndarray:
        """Each arm's true parameters (count,), as records."""
        return read_only(self.loop.simulator.parameters)

    @property
    def sequencer(self) -> Sequencer:
        """The task's."""
        return self.loop.sequencer

    @property
    def object(self) -> np.ndarray | None:
        """The state (count, n) of the task's object."""
        return read_only(self.loop.object.state) if self.loop.object else None


def read_only(values: np.ndarray) -> np.ndarray:
    """A view, through which a reward cannot change the simulation."""
    view = values.view()
    view.flags.writeable = False
    return view


class Reward:
    """The task's reward, and the experiment's own terms. Those are imported now."""

    def __init__(self, weights: RewardWeights) -> None:
        self._terms: dict[str, tuple[float, Callable[[Step], np.ndarray]]] = {
            name: (weight, REWARD_TERMS.load(name, "train.reward.terms"))
            for name, weight in weights.terms.items()
            if weight
        }

    def __call__(self, step: Step) -> np.ndarray:
        """The whole reward (count,)."""
        task = step.loop.task
        reward = task.reward(step)
        if reward is not step.reward:
            reward = _checked(reward, step, f"the reward of the task {task.settings.kind!r}")
        for name, (weight, term) in self._terms.items():
            reward = reward + weight * _checked(term(step), step, f"the reward term {name!r}")
        return np.array(reward)


def _checked(values: np.ndarray, step: Step, what: str) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != step.reward.shape or values.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must give one number an arm, shape {step.reward.shape}, and gave "
            f"{values.dtype} of shape {values.shape}"
        )
    if not np.isfinite(values).all() and np.isfinite(step.reward).all():
        raise InputError(f"{what} is not finite")
    return values.astype(float, copy=False)

"""A user's own Gymnasium environment as a task: its parameters are keywords of its constructor."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, flatdim, flatten

from sim2arm.envs.contextual.settings import SHIPPED_PARAMETERS
from sim2arm.envs.contextual.systems import Systems
from sim2arm.errors import InputError


class GymnasiumSystems(Systems):
    """Copies of `gymnasium.make(name, **example)`, made anew whenever their parameters change.

    A step's cost is `info["cost"]`, if there is one.
    """

    def __init__(self, name: str, example: dict[str, float], count: int) -> None:
        self._name = name
        self.parameter_names = tuple(example)
        super().__init__(count)
        first = self._make(example)
        first.close()
        actions = first.action_space
        steps = first.spec and first.spec.max_episode_steps
        if not (isinstance(actions, Box) and actions.is_bounded()):
            raise InputError(f"the actions of {name} must be a bounded Box, not {actions}")
        if not steps:
            raise InputError(f"{name} has no time limit: register it with max_episode_steps")
        self.observation_size = flatdim(first.observation_space)
        self.action_size = flatdim(actions)
        self.episode_steps = steps
        self._envs: dict[int, gymnasium.Env[Any, Any]] = {}
        self._made_with = np.full_like(self.parameters, np.nan)
        self._observations = np.zeros((count, self.observation_size))

    def start(self, random: np.random.Generator, rows: np.ndarray) -> None:
        for row in rows.tolist():
            if (self._made_with[row] != self.parameters[row]).any():
                if row in self._envs:
                    self._envs[row].close()
                self._made_with[row] = self.parameters[row]
                values = self.parameters[row].tolist()
                self._envs[row] = self._make(dict(zip(self.parameter_names, values, strict=True)))
            env = self._envs[row]
            observation, _ = env.reset(seed=int(random.integers(2**32)))
            self._observations[row] = np.asarray(flatten(env.observation_space, observation))
        self.terminated[rows] = False
        self.truncated[rows] = False

    def step(
        self, random: np.random.Generator, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rewards, costs = np.zeros((2, self.count))
        for row in np.flatnonzero(~(self.terminated | self.truncated)).tolist():
            env = self._envs[row]
            space: Any = env.action_space
            share = (actions[row].reshape(space.shape) + 1) / 2
            action = (space.low + share * (space.high - space.low)).astype(space.dtype)
            observation, rewards[row], *ends, info = env.step(action)
            self.terminated[row], self.truncated[row] = ends
            self._observations[row] = np.asarray(flatten(env.observation_space, observation))
            costs[row] = info.get("cost", 0.0)
        return rewards, costs

    def observe(self) -> np.ndarray:
        return self._observations.copy()

    def _make(self, parameters: dict[str, Any]) -> gymnasium.Env[Any, Any]:
        try:
            return gymnasium.make(self._name, disable_env_checker=True, **parameters)
        except gymnasium.error.UnregisteredEnv as error:
            raise InputError(
                f"task: {error} The shipped tasks are {', '.join(SHIPPED_PARAMETERS)}. "
                "For your own, pass the file that registers it with --import"
            ) from error
        except (gymnasium.error.Error, TypeError) as error:
            raise InputError(f"cannot make {self._name} with {parameters}: {error}") from error

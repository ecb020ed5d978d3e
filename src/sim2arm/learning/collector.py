"""Gathering experience from a Gymnasium vector environment."""

from collections.abc import Callable

import numpy as np
from gymnasium.vector import VectorEnv

from sim2arm.learning.agents.replay import Segment


class Collector:
    """Steps an environment that resets on the step after an episode ends.

    Its info may hold `context` (environments, n), the true parameters, and `goal_changed`.
    """

    def __init__(self, env: VectorEnv, seed: int) -> None:
        self.env = env
        self.steps = 0  # of all the environments together
        self._observation, info = env.reset(seed=seed)
        self._context = info.get("context", np.zeros((env.num_envs, 0), np.float32))
        self._ended = np.zeros(env.num_envs, bool)
        self._episode = np.arange(env.num_envs)

    def collect(self, behaviour_policy: Callable[[np.ndarray], np.ndarray], steps: int) -> Segment:
        """Take `steps` steps. `behaviour_policy` maps observations to actions in [-1, 1]."""
        records = []
        observations = [self._observation]
        for _ in range(steps):
            action = behaviour_policy(self._observation)
            self._observation, reward, terminated, truncated, info = self.env.step(action)
            valid = ~(self._ended | info.get("goal_changed", False))
            records.append((self._context, action, reward, terminated, valid, self._episode))
            observations.append(self._observation)
            self._context = info.get("context", self._context)
            self._ended = terminated | truncated
            if self._ended.any():
                numbers = self._episode.max() + self._ended.cumsum()
                self._episode = np.where(self._ended, numbers, self._episode)
        self.steps += steps * self.env.num_envs
        return Segment(np.array(observations), *map(np.array, zip(*records, strict=True)))

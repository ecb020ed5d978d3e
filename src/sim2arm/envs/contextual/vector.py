"""Episodes of a contextual task as the vector environment that the learner takes."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from sim2arm.envs.contextual.episodes import Episodes
from sim2arm.randomization.grid import Grid
from sim2arm.randomization.samplers import UniformSampler


class ContextualEnv(VectorEnv):
    """`sampler` picks each episode's domain from `grid`. The step after an episode's last resets.

    `info["context"]` is the domain's place in the grid, from -1 to 1 along each parameter.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    def __init__(self, episodes: Episodes, grid: Grid, sampler: UniformSampler) -> None:
        self.episodes = episodes
        self._grid = grid
        self._sampler = sampler
        count = episodes.systems.count
        self.num_envs = count
        size = episodes.state_size + episodes.history_size
        self.single_observation_space = Box(-np.inf, np.inf, (size,), np.float32)
        self.single_action_space = Box(-1, 1, (episodes.action_size,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self._context = np.zeros((count, len(grid.shape)), np.float32)
        self._is_full_length = np.zeros(count, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._start(np.arange(self.num_envs))
        # First episodes are cut to different lengths, so that a batch holds every stage of one.
        self.episodes.age[:] = self.np_random.permutation(self.num_envs)
        self.episodes.age[:] = self.episodes.age * self.episodes.steps // self.num_envs
        self._is_full_length[:] = self.episodes.age == 0
        return self.episodes.observe(), {"context": self._context.copy()}

    def step(
        self, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        episodes = self.episodes
        ended = np.flatnonzero(episodes.ended)
        rewards = episodes.step(self.np_random, actions)
        if len(ended):
            scored = ended[self._is_full_length[ended]]
            self._sampler.report(scored, episodes.returns[scored])
            self._start(ended)
        terminated = episodes.systems.terminated.copy()
        info = {"context": self._context.copy()}
        return episodes.observe(), rewards, terminated, episodes.ended & ~terminated, info

    def _start(self, rows: np.ndarray) -> None:
        cells = self._grid.cells_at(self._sampler.draw(self.np_random, rows))
        self.episodes.start(self.np_random, rows, self._grid.domains[cells])
        self._context[rows] = 2 * self._grid.levels[cells] - 1
        self._is_full_length[rows] = True

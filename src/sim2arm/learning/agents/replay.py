"""The replay buffer, of n-step transitions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sim2arm.learning.agents.networks import Shapes


class Segment(NamedTuple):
    """Consecutive steps of a vector environment. Shapes start with (steps, environments)."""

    observation: np.ndarray  # one step longer than the rest
    context: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray  # no value follows; a time-out is not this
    valid: np.ndarray  # False where a reset or a new goal made the next observation
    episode: np.ndarray  # a number that no other episode has


class Batch(NamedTuple):
    """Transitions whose target is reward + discount * Q(next_observation)."""

    observation: Tensor
    context: Tensor
    action: Tensor
    reward: Tensor  # (batch,), summed over up to n steps
    discount: Tensor  # (batch,), 0 after a terminal state
    next_observation: Tensor
    episode: Tensor  # (batch,)


class Replay:
    """A ring of transitions, each a row of one matrix, so that a batch is a single gather."""

    def __init__(
        self, shapes: Shapes, capacity: int, gamma: float, return_steps: int, device: torch.device
    ) -> None:
        observation = shapes.state + shapes.history
        self._widths = [observation, shapes.context, shapes.action, 1, 1, observation, 1]
        self._rows = torch.empty(capacity, sum(self._widths), device=device)
        self._gamma = gamma
        self._return_steps = return_steps
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, len(self._rows))

    def add(self, segment: Segment) -> None:
        """Store each valid step, with the rewards that follow it within its episode and goal."""
        step, environment = np.nonzero(segment.valid)
        reward = np.zeros(len(step), np.float32)
        discount = np.ones(len(step), np.float32)
        end = step.copy()
        continues = np.ones(len(step), bool)
        for _ in range(self._return_steps):
            at = np.minimum(end, len(segment.valid) - 1), environment
            continues &= (end < len(segment.valid)) & segment.valid[at]
            reward += continues * discount * segment.reward[at]
            discount *= np.where(continues, self._gamma * ~segment.terminated[at], 1.0)
            end += continues
        start = step, environment
        columns = [segment.observation[start], segment.context[start], segment.action[start]]
        columns += [reward[:, None], discount[:, None], segment.observation[end, environment]]
        columns += [segment.episode[start][:, None]]
        rows = torch.from_numpy(
            np.concatenate(columns, axis=1, dtype=np.float32)[-len(self._rows) :]
        )
        first = self._added % len(self._rows)
        before_wrap = min(len(rows), len(self._rows) - first)
        self._rows[first : first + before_wrap] = rows[:before_wrap]
        self._rows[: len(rows) - before_wrap] = rows[before_wrap:]
        self._added += len(rows)

    def sample(self, size: int, generator: torch.Generator) -> Batch:
        """Draw `size` transitions uniformly, with replacement."""
        indices = torch.randint(len(self), (size,), generator=generator, device=generator.device)
        columns = self._rows.index_select(0, indices).split_with_sizes(self._widths, dim=1)
        observation, context, action, reward, discount, next_observation, episode = columns
        return Batch(
            observation,
            context,
            action,
            reward[:, 0],
            discount[:, 0],
            next_observation,
            episode[:, 0],
        )

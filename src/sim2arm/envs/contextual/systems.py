"""What a task provides: a batch of systems, each with parameters of its own."""

from abc import ABC, abstractmethod

import numpy as np


class Systems(ABC):
    """`count` independent copies of a task. Arrays have one row a copy."""

    parameter_names: tuple[str, ...]
    observation_size: int
    action_size: int
    episode_steps: int

    def __init__(self, count: int) -> None:
        self.count = count
        self.parameters = np.ones((count, len(self.parameter_names)))
        # For tasks that can end before `episode_steps`. An ended copy earns nothing more.
        self.terminated = np.zeros(count, bool)
        self.truncated = np.zeros(count, bool)

    @abstractmethod
    def start(self, random: np.random.Generator, rows: np.ndarray) -> None:
        """Begin an episode in the copies `rows`, with their present `parameters`."""

    @abstractmethod
    def step(
        self, random: np.random.Generator, actions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """Apply `actions` (count, action_size), each in [-1, 1]; return the rewards and costs."""

    @abstractmethod
    def observe(self) -> np.ndarray:
        """The task's own observations, (count, observation_size)."""

"""What all learned policies share: they observe and act as the Gymnasium environments do."""

from abc import abstractmethod
from typing import Any

import numpy as np

from sim2arm.arm.dynamics import Real
from sim2arm.control import fields, observation
from sim2arm.control.observation import GOAL, OBSERVERS, TARGET, Normaliser
from sim2arm.control.policy import Policy
from sim2arm.experiment import Experiment


class LearnedPolicy(Policy):
    """A policy that is given by its `action`, in the layout that `task.observation` names."""

    def __init__(self, experiment: Experiment, normaliser: Normaliser | None = None) -> None:
        super().__init__(experiment)
        self.normaliser = normaliser or observation.normaliser(self.setup)
        self.layout = experiment.task.observation
        self.needs_estimate = experiment.task.observes_estimate
        self.observation_fields = fields.observation_fields(experiment.task)
        self.observation_size = observation.observation_size(self.setup)

    @abstractmethod
    def action(self, inputs: np.ndarray) -> np.ndarray:
        """Actions (..., 2) in [-1, 1] for observations (..., observation_size)."""

    def _begin(self, q1: Real, q2: Real, v1: Real, v2: Real) -> Any:
        if self.needs_estimate:
            return []  # the estimator holds all of its history
        memory = _zeros(observation.memory_size(self.setup), q1)
        observation.begin(memory, v1, v2)
        return memory

    def _torque(self, q1: Real, q2: Real, v1: Real, v2: Real) -> tuple[Real, Real]:
        if self.needs_estimate:
            assert self._adapter
            action = self.action(np.asarray(self._adapter.observe())).T
            return self._adapter.act((action[0], action[1]))
        state = self._state
        memory = state.memory
        memory[TARGET], memory[TARGET + 1] = state.target
        memory[GOAL], memory[GOAL + 1] = state.planar_goal
        inputs = _zeros(self.observation_size, q1)
        OBSERVERS[self.layout](self.setup.body, self.normaliser, memory, q1, q2, v1, v2, inputs)
        action = self.action(np.asarray(inputs).T).T
        return observation.act(self.normaliser, memory, action[0], action[1])

    def _note_sent(self, torque1: Real, torque2: Real) -> None:
        if not self.needs_estimate:
            observation.note_sent(self.normaliser, self._state.memory, torque1, torque2)

    def _observation_settings(self) -> dict[str, Any]:
        return {
            "observation": {"layout": self.layout, "history": self.setup.settings.history},
            "normaliser": self.normaliser._asdict(),
        }


def stored_normaliser(settings: dict[str, Any]) -> Normaliser:
    """The one among a file's settings."""
    return Normaliser(**{key: float(value) for key, value in settings["normaliser"].items()})


def _zeros(size: int, like: Real) -> Any:
    """So many Reals: a list for one arm, and an array (size, arms) for a batch."""
    return np.zeros((size, len(like))) if isinstance(like, np.ndarray) else [0.0] * size

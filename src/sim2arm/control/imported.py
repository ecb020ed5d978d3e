"""A policy that another library trained on one of the Gymnasium environments."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from sim2arm.control.adaptation.estimation.prior import model_for_agent
from sim2arm.control.computation import Step, compute, output_width, step_contents, stored_steps
from sim2arm.control.learned import LearnedPolicy, stored_normaliser
from sim2arm.control.observation import Normaliser, clip
from sim2arm.errors import InputError
from sim2arm.experiment import Experiment


class ImportedPolicy(LearnedPolicy):
    """action = steps(observation), cut to [-1, 1] as the environment cuts it."""

    kind = "imported"

    def __init__(
        self, experiment: Experiment, steps: Sequence[Step], normaliser: Normaliser | None = None
    ) -> None:
        super().__init__(experiment, normaliser)
        width = output_width(steps, self.observation_size)
        if width != 2:
            raise InputError(f"its action has {width} values, and the arm has 2 joints")
        self.steps = steps

    @cached_property
    def model(self) -> np.ndarray | None:
        """As in the environment, so that no other controller ever blends into its action."""
        return model_for_agent(self.experiment)

    def action(self, inputs: np.ndarray) -> np.ndarray:
        action: Any = clip(compute(self.steps, inputs), 1.0)
        return action

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        rows, arrays = step_contents(self.steps)
        return self._observation_settings() | {"steps": rows}, arrays

    @classmethod
    def from_contents(
        cls, experiment: Experiment, settings: dict[str, Any], arrays: dict[str, np.ndarray]
    ) -> "ImportedPolicy":
        return cls(experiment, stored_steps(settings["steps"], arrays), stored_normaliser(settings))

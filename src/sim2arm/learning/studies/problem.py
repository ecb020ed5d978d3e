"""What a study needs of a problem, beyond what the trainer needs."""

from abc import abstractmethod

import numpy as np

from sim2arm.learning.learner import Learner
from sim2arm.learning.problem import Problem


class StudyProblem(Problem):
    """A problem with a grid of domains to test in. Every run meets the same test episodes."""

    @abstractmethod
    def steps(self, learner: Learner) -> int:
        """Steps of the task that training has used so far."""

    @abstractmethod
    def curve_returns(self, learner: Learner) -> np.ndarray:
        """The actor's mean return (domains,), on a few episodes that the test does not use."""

    @abstractmethod
    def test(self, learner: Learner) -> dict[str, np.ndarray]:
        """The arrays of a run's file (docs/studies.md), but for the networks and the curve."""

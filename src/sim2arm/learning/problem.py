"""What the trainer needs to know of the thing that it trains on."""

from abc import ABC, abstractmethod

from gymnasium.vector import VectorEnv

from sim2arm.learning.agents.agent import Penalty
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.learner import Learner
from sim2arm.randomization.samplers import AdrSampler, UniformSampler


class Problem(ABC):
    """A task over a range of domains: an arm's experiment, or a study's task and grid."""

    shapes: Shapes
    penalty: Penalty | None = None
    critic_warm_up = 0  # updates in which only the critics learn

    @abstractmethod
    def uniform_sampler(self) -> UniformSampler:
        """Draws from the whole range."""

    @abstractmethod
    def nominal_sampler(self) -> UniformSampler:
        """Stays in the nominal domain."""

    @abstractmethod
    def adr_sampler(self) -> AdrSampler:
        """Widens the range from the nominal domain."""

    @abstractmethod
    def environment(self, sampler: UniformSampler) -> VectorEnv:
        """The training environment, in which `sampler` picks each episode's domain."""

    def warm_start(self, learner: Learner) -> bool:
        """Fit a new actor to a teacher, if there is one; return whether there was."""
        return False

"""What TD3 and SAC share: an actor, twin critics, and BDR's weights on the actor's loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sim2arm.experiment.training import LearnerSettings
from sim2arm.learning.agents.networks import Actor, Shapes, TwinCritic
from sim2arm.learning.agents.optimizer import Adam, gather
from sim2arm.learning.agents.replay import Batch
from sim2arm.randomization.bdr import Balancer

Penalty = Callable[[Tensor, Tensor, int], Tensor]
"""From observations, the actor's outputs before their tanh, and `updates`, to costs (batch,)."""


def shared_tensors(name: str, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    """Tensors over the same memory as `arrays`, with `name` before each key."""
    return {f"{name}.{key}": torch.from_numpy(array) for key, array in arrays.items()}


class Agent(ABC):
    """An off-policy actor-critic. All of its randomness comes from `generator`."""

    outputs_per_action = 1

    def __init__(
        self,
        shapes: Shapes,
        settings: LearnerSettings,
        generator: torch.Generator,
        penalty: Penalty | None = None,
    ) -> None:
        self.penalty = penalty
        self.updates = 0
        self.shapes = shapes
        self.settings = settings
        self.generator = generator
        self.device = generator.device
        self.actor = Actor(shapes, settings, generator, self.outputs_per_action * shapes.action)
        self.critic = TwinCritic(shapes, settings, generator)
        self.target_critic = TwinCritic(shapes, settings, generator)
        self.actor_optimizer = Adam(self.actor.parameters, settings.actor_rate)
        self.critic_optimizer = Adam(self.critic.parameters, settings.critic_rate)
        self.target_critic_vector = gather(self.target_critic.parameters)
        self.target_critic_vector.copy_(self.critic_optimizer.vector)
        nothing = torch.zeros(1, shapes.state + shapes.history, device=self.device)
        size = self.actor.embed(nothing).shape[1]
        self.balancer = Balancer(settings.bdr, size) if settings.method == "bdr" else None
        self.metrics: dict[str, Tensor | float] = {}

    @abstractmethod
    def update(self, batch: Batch, train_actor: bool = True) -> None:
        """Learn from one batch, and count it in `updates`."""

    @abstractmethod
    def explore(self, observation: Tensor) -> Tensor:
        """Noisy actions for a batch of environments."""

    def exploratory_actions(self, observation: np.ndarray) -> np.ndarray:
        """`explore`, for an environment's arrays."""
        return self._on_arrays(self.explore, observation)

    def deterministic_actions(self, observation: np.ndarray) -> np.ndarray:
        """`act`, for an environment's arrays."""
        return self._on_arrays(self.act, observation)

    def act(self, observation: Tensor) -> Tensor:
        """The deterministic actions, which are what a saved policy takes."""
        return self.actor(observation)[0][:, : self.shapes.action].tanh()

    def adopt_actor(self) -> None:
        """Go on from an actor that another loss has trained."""
        self.actor_optimizer.restart()

    def state(self) -> dict[str, Tensor]:
        """The live tensors that a checkpoint saves and restores."""
        return {
            **self.actor_optimizer.state("actor"),
            **self.critic_optimizer.state("critic"),
            "target_critic": self.target_critic_vector,
            **(shared_tensors("bdr", self.balancer.state()) if self.balancer else {}),
        }

    def normal(self, like: Tensor) -> Tensor:
        """Standard normal noise of the same shape."""
        return torch.randn(like.shape, generator=self.generator, device=self.device)

    def fit_critics(self, batch: Batch, target: Tensor) -> None:
        """Move both critics toward `target` (batch,)."""
        losses = (self.critic(batch.observation, batch.context, batch.action) - target).square()
        if self.balancer and self.settings.bdr.loss != "actor":
            with torch.no_grad():
                weights = self.bdr_weights(batch, self.actor.embed(batch.observation))
            losses = losses * weights
        loss = losses.mean()
        self.critic_optimizer.minimize(loss)
        self.metrics["critic_loss"] = loss.detach()

    def fit_actor(self, losses: Tensor, batch: Batch, output: Tensor, embedding: Tensor) -> None:
        """Minimize the mean of `losses` (batch,), weighted by the rarity of each `embedding`."""
        settings = self.settings
        if self.penalty:
            losses = losses + self.penalty(batch.observation, output, self.updates)
        if settings.context_loss and self.actor.encoder:
            shared = min(embedding.shape[1], self.shapes.context)
            error = embedding[:, :shared] - batch.context[:, :shared]
            losses = losses.add(error.square().sum(1), alpha=settings.context_loss)
        if self.balancer and settings.bdr.loss != "critic":
            # Both are (batch,): a column times a row would average the weights away.
            losses = losses * self.bdr_weights(batch, embedding)
        loss = losses.mean()
        self.actor_optimizer.minimize(loss)
        self.metrics["actor_loss"] = loss.detach()

    def bdr_weights(self, batch: Batch, embedding: Tensor) -> Tensor:
        """BDR's weights (batch,), which also moves its statistics on."""
        assert self.balancer
        context = embedding.numpy(force=True)
        weights = self.balancer.weights(context, batch.episode.numpy(force=True))
        self.metrics["bdr_effective_share"] = self.balancer.effective_share
        return torch.from_numpy(weights).to(embedding)

    def _on_arrays(self, policy: Callable[[Tensor], Tensor], observation: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            inputs = torch.as_tensor(observation, dtype=torch.float32, device=self.device)
            return policy(inputs).numpy(force=True)

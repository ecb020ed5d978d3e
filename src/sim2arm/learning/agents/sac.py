"""Soft Actor-Critic (Haarnoja et al., 2018), with a learned temperature."""

import math

import torch
from torch import Tensor

from sim2arm.experiment.training import LearnerSettings
from sim2arm.learning.agents.agent import Agent, Penalty
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.agents.optimizer import Adam
from sim2arm.learning.agents.replay import Batch

_LOG_STD_RANGE = (-20.0, 2.0)


class Sac(Agent):
    """A squashed Gaussian actor, whose mean is the saved policy."""

    outputs_per_action = 2  # the means, then the logarithms of the standard deviations

    def __init__(
        self,
        shapes: Shapes,
        settings: LearnerSettings,
        generator: torch.Generator,
        penalty: Penalty | None = None,
    ) -> None:
        super().__init__(shapes, settings, generator, penalty)
        self.log_temperature = torch.full((1,), math.log(settings.temperature), device=self.device)
        self.temperature_optimizer = Adam([self.log_temperature], settings.actor_rate)

    def update(self, batch: Batch, train_actor: bool = True) -> None:
        temperature = self.log_temperature.detach().exp()
        with torch.no_grad():
            next_action, log_density = self._sample(self.actor(batch.next_observation)[0])
            next_values = self.target_critic(batch.next_observation, batch.context, next_action)
            soft_value = next_values.amin(dim=0) - temperature * log_density
            target = batch.reward + batch.discount * soft_value
        self.fit_critics(batch, target)
        self.target_critic_vector.lerp_(self.critic_optimizer.vector, self.settings.tau)

        self.updates += 1
        if train_actor:
            output, embedding = self.actor(batch.observation)
            action, log_density = self._sample(output)
            value = self.critic(batch.observation, batch.context, action).amin(dim=0)
            mean = output[:, : self.shapes.action]
            self.fit_actor(temperature * log_density - value, batch, mean, embedding)
            excess_entropy = self.shapes.action - log_density.detach().mean()
            self.temperature_optimizer.minimize(self.log_temperature[0] * excess_entropy)
            self.metrics["temperature"] = temperature

    def explore(self, observation: Tensor) -> Tensor:
        return self._sample(self.actor(observation)[0])[0]

    def state(self) -> dict[str, Tensor]:
        return super().state() | self.temperature_optimizer.state("temperature")

    def _sample(self, output: Tensor) -> tuple[Tensor, Tensor]:
        """Actions for the actor's outputs, and their log densities (batch,)."""
        mean, log_std = output.chunk(2, dim=1)
        log_std = log_std.clamp(*_LOG_STD_RANGE)
        noise = self.normal(mean)
        action = torch.tanh(mean + log_std.exp() * noise)
        gaussian = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
        return action, (gaussian - torch.log(1 - action.square() + 1e-6)).sum(dim=1)

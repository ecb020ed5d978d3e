"""TD3 (Fujimoto, van Hoof and Meger, 2018)."""

import torch
from torch import Tensor

from sim2arm.experiment.training import LearnerSettings
from sim2arm.learning.agents.agent import Agent, Penalty
from sim2arm.learning.agents.networks import Actor, Shapes
from sim2arm.learning.agents.optimizer import gather
from sim2arm.learning.agents.replay import Batch


class Td3(Agent):
    """Twin critics, a smoothed target policy and a delayed actor."""

    def __init__(
        self,
        shapes: Shapes,
        settings: LearnerSettings,
        generator: torch.Generator,
        penalty: Penalty | None = None,
    ) -> None:
        super().__init__(shapes, settings, generator, penalty)
        self.target_actor = Actor(shapes, settings, generator, shapes.action)
        self.target_actor_vector = gather(self.target_actor.parameters)
        self.adopt_actor()
        # Each environment has its own noise: some explore the approach, and some the fine hold.
        spread = torch.linspace(0, 1, settings.environments, device=self.device)[:, None] ** 2
        least, most = settings.exploration
        self._exploration = least + spread * (most - least)

    def update(self, batch: Batch, train_actor: bool = True) -> None:
        settings = self.settings
        with torch.no_grad():
            next_action = self.target_actor(batch.next_observation)[0].tanh_()
            noise = self.normal(next_action).mul_(settings.target_noise)
            noise.clamp_(-settings.target_noise_clip, settings.target_noise_clip)
            next_action.add_(noise).clamp_(-1, 1)
            next_values = self.target_critic(batch.next_observation, batch.context, next_action)
            target = batch.reward + batch.discount * next_values.amin(dim=0)
        self.fit_critics(batch, target)

        self.updates += 1
        if self.updates % settings.policy_delay:
            return
        if train_actor:
            output, embedding = self.actor(batch.observation)
            value = self.critic.first(batch.observation, batch.context, output.tanh())
            self.fit_actor(-value, batch, output, embedding)
        self.target_actor_vector.lerp_(self.actor_optimizer.vector, settings.tau)
        self.target_critic_vector.lerp_(self.critic_optimizer.vector, settings.tau)

    def explore(self, observation: Tensor) -> Tensor:
        action = self.act(observation)
        return action.addcmul_(self.normal(action), self._exploration).clamp_(-1, 1)

    def adopt_actor(self) -> None:
        super().adopt_actor()
        self.target_actor_vector.copy_(self.actor_optimizer.vector)

    def state(self) -> dict[str, Tensor]:
        return super().state() | {"target_actor": self.target_actor_vector}

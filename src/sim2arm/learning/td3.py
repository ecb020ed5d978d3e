"""TD3 (Fujimoto, van Hoof and Meger, 2018)."""

import torch
from torch import Tensor

from sim2arm.experiment.training import TrainSettings
from sim2arm.learning.agent import Agent
from sim2arm.learning.networks import Actor, Shapes
from sim2arm.learning.optimizer import gather
from sim2arm.learning.replay import Batch

T = dict(sat=1e-3, mean=0)


class Td3(Agent):
    """Twin critics, a smoothed target policy and a delayed actor."""

    def __init__(self, shapes: Shapes, settings: TrainSettings, generator: torch.Generator) -> None:
        super().__init__(shapes, settings, generator)
        self.target_actor = Actor(shapes, settings, generator, shapes.action)
        self.target_actor_vector = gather(self.target_actor.parameters)
        self.adopt_actor()
        # Each environment has its own noise: some explore the approach, and some the fine hold.
        spread = torch.linspace(0, 1, settings.environments, device=self.device)[:, None] ** 2
        self._exploration = settings.exploration[0] + spread * (
            settings.exploration[1] - settings.exploration[0]
        )

    def update(self, batch: Batch, number: int, train_actor: bool = True) -> None:
        settings = self.settings
        with torch.no_grad():
            next_action = self.target_actor(batch.next_observation)[0].tanh_()
            noise = self.normal(next_action).mul_(settings.target_noise)
            noise.clamp_(-settings.target_noise_clip, settings.target_noise_clip)
            next_action.add_(noise).clamp_(-1, 1)
            next_values = self.target_critic(batch.next_observation, batch.context, next_action)
            target = torch.addcmul(
                batch.reward,
                batch.discount,
                next_values.mean(0) if T["mean"] else next_values.amin(dim=0),
            )
        self.fit_critics(batch, target)

        if number % settings.policy_delay:
            return
        if train_actor:
            output, context = self.actor(batch.observation)
            action = output.tanh()
            losses = -self.critic.first(batch.observation, batch.context, action)
            losses = losses + T["sat"] * output.square().sum(1)
            if settings.smoothness:
                o = batch.observation
                near = 1 / (1 + (o[:, 2:4].square().sum(1) + o[:, 8:10].square().sum(1)) * 4)
                losses = losses + settings.smoothness * near * (action - o[:, 18:20]).square().sum(
                    1
                )
            self.fit_actor(losses, context)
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

"""The off-policy loop, for any Gymnasium vector environment with actions in [-1, 1]."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from gymnasium.vector import VectorEnv

from sim2arm.errors import InputError
from sim2arm.experiment.training import LearnerSettings
from sim2arm.learning.agents.agent import Agent, Penalty
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.agents.replay import Replay
from sim2arm.learning.agents.sac import Sac
from sim2arm.learning.agents.td3 import Td3
from sim2arm.learning.collector import Collector

AGENTS: dict[str, type[Agent]] = {"td3": Td3, "sac": Sac}
_FIRST_ROUNDS = 4  # of experience, before the first update


class Learner:
    """Alternates a few steps of every environment with a round of updates.

    `updates` is the number already made, for a run that goes on from a checkpoint.
    """

    def __init__(
        self,
        env: VectorEnv,
        shapes: Shapes,
        settings: LearnerSettings,
        updates: int = 0,
        penalty: Penalty | None = None,
    ) -> None:
        self.settings = settings
        self.random = np.random.default_rng([settings.seed, 0, updates])
        torch_seed, env_seed = self.random.integers(2**63, size=2).tolist()
        generator = torch.Generator(torch_device(settings.device)).manual_seed(torch_seed)
        self.agent = AGENTS[settings.algorithm](shapes, settings, generator, penalty)
        self.agent.updates = updates
        self.collector = Collector(env, env_seed)
        self.replay = Replay(
            shapes, settings.buffer, settings.gamma, settings.return_steps, generator.device
        )
        self.critic_warm_up = 0  # the update before which only the critics learn
        self.mean_reward = 0.0

    @property
    def updates(self) -> int:
        """How many updates the agent has made."""
        return self.agent.updates

    def run_round(self) -> None:
        """Collect, then update `round_updates` times, or until the budget is spent."""
        settings = self.settings
        agent = self.agent
        if not len(self.replay):
            self._prefill_replay()
        segment = self.collector.collect(agent.exploratory_actions, settings.round_steps)
        self.replay.add(segment)
        self.mean_reward = float(segment.reward.mean())
        progress = min(1.0, self.updates / (settings.decay_updates or settings.updates))
        decay = 1 + (settings.final_rate - 1) * progress
        agent.actor_optimizer.rate = settings.actor_rate * decay
        agent.critic_optimizer.rate = settings.critic_rate * decay
        with _matmul_precision(settings.matmul_precision):
            for _ in range(min(settings.round_updates, settings.updates - self.updates)):
                batch = self.replay.sample(settings.batch, agent.generator)
                agent.update(batch, train_actor=self.updates >= self.critic_warm_up)

    def _prefill_replay(self) -> None:
        settings = self.settings
        shape = (self.collector.env.num_envs, self.agent.shapes.action)
        if settings.random_steps and not self.updates:
            steps = -(-settings.random_steps // shape[0])
            self.replay.add(
                self.collector.collect(lambda _: self.random.uniform(-1, 1, shape), steps)
            )
        self.replay.add(
            self.collector.collect(
                self.agent.exploratory_actions, _FIRST_ROUNDS * settings.round_steps
            )
        )


@contextmanager
def _matmul_precision(precision: str) -> Iterator[None]:
    """Also rounds denormal numbers to 0: saturated units make many, and they are slow."""
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_float32_matmul_precision(before)


def torch_device(name: str) -> torch.device:
    """The device that `train.device` names, or an InputError."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"train.device is {name!r}, and torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA devices: use cpu, or install torch with CUDA"
        )
    return device

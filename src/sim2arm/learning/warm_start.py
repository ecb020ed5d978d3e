"""A first actor, by imitating adaptive computed torque on the states that it reaches (DAgger)."""

import numpy as np
import torch

from sim2arm.envs.batch import ArmBatch
from sim2arm.learning.learner import Learner

_ROUNDS = (50, 25, 25, 25, 25, 25)  # steps of every environment before each stretch of fitting
_TEACHER_ROUNDS = 2  # then the actor drives
_TEACHER_NOISE = 0.1
_RATE = 1e-2
_BATCH = 256
_LINEAR_ABOVE = 0.05  # the loss is linear for larger errors, so the fine hold gets its share


def warm_start(learner: Learner, batch: ArmBatch, updates: int) -> None:
    """Fit the learner's actor in `updates` steps."""
    agent = learner.agent
    random = learner.random
    observations: list[np.ndarray] = []
    labels: list[np.ndarray] = []

    def label_and_act(observation: np.ndarray) -> np.ndarray:
        observations.append(observation)
        labels.append(batch.classical_actions().astype(np.float32))
        if len(observations) > sum(_ROUNDS[:_TEACHER_ROUNDS]):
            return agent.exploratory_actions(observation)
        noise = random.normal(size=labels[-1].shape) * random.random((len(observation), 1))
        return np.clip(labels[-1] + _TEACHER_NOISE * noise, -1, 1)

    for steps, step_numbers in zip(
        _ROUNDS, np.array_split(np.arange(updates), len(_ROUNDS)), strict=True
    ):
        learner.collector.collect(label_and_act, steps)
        inputs, targets = (
            torch.from_numpy(np.concatenate(a)).to(agent.device) for a in (observations, labels)
        )
        for number in step_numbers.tolist():
            agent.actor_optimizer.rate = _RATE * min(
                1, (number + 1) / 20, 2 * (1 - number / updates)
            )
            rows = torch.randint(
                len(inputs), (_BATCH,), generator=agent.generator, device=agent.device
            )
            action = agent.act(inputs.index_select(0, rows))
            loss = torch.nn.functional.smooth_l1_loss(
                action, targets.index_select(0, rows), beta=_LINEAR_ABOVE
            )
            agent.actor_optimizer.minimize(loss)
    agent.adopt_actor()

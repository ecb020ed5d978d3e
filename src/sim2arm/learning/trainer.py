"""The one training loop, for `train` and for every run of `compare`."""

import math
from collections.abc import Callable
from typing import Protocol

import torch
from threadpoolctl import threadpool_limits

from sim2arm.errors import InputError, RunError
from sim2arm.experiment.training import LearnerSettings
from sim2arm.learning.agents.agent import shared_tensors
from sim2arm.learning.checkpoint import Checkpoint
from sim2arm.learning.learner import Learner
from sim2arm.learning.problem import Problem


class Diverged(RunError):
    """A network or an optimizer holds NaN or infinity."""


class Monitor(Protocol):
    """Tests the actor as it learns. That must not use the learner's random numbers."""

    def start(self) -> None:
        """Called before any learning."""

    def is_due(self, updates: int) -> bool:
        """Whether to test after the round that has brought the learner to `updates`."""

    def test(self) -> None:
        """Called when it is due, and after a warm start."""

    def finish(self) -> None:
        """Called after the last round."""


class Trainer:
    """A learner on `problem`, with the randomization of `settings.method`."""

    def __init__(
        self, problem: Problem, settings: LearnerSettings, checkpoint: Checkpoint | None = None
    ) -> None:
        settings.check_trainable()
        self._problem = problem
        self._is_resumed = checkpoint is not None
        # BDR draws as UDR does: it differs in the agent's loss.
        self.sampler = {
            "none": problem.nominal_sampler,
            "udr": problem.uniform_sampler,
            "bdr": problem.uniform_sampler,
            "adr": problem.adr_sampler,
        }[settings.method]()
        self.learner = Learner(
            problem.environment(self.sampler),
            problem.shapes,
            settings,
            checkpoint.updates if checkpoint else 0,
            problem.penalty,
        )
        self.learner.critic_warm_up = problem.critic_warm_up
        if checkpoint:
            self._restore(checkpoint)

    def run(
        self,
        monitor: Monitor,
        on_progress: Callable[[int], None] = lambda updates: None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """Learn on one core, until the budget is spent or `should_stop`."""
        learner = self.learner
        # Threads only slow products this small, and their number would change the results.
        torch.set_num_threads(1)
        with threadpool_limits(1):
            monitor.start()
            if not self._is_resumed and self._problem.warm_start(learner):
                self._check_finite()
                monitor.test()
            while learner.updates < learner.settings.updates and not should_stop():
                on_progress(learner.updates)
                learner.run_round()
                # The next round would act on it. One sum is cheap enough for rounds of one update.
                if not math.isfinite(learner.agent.actor_optimizer.vector.sum()):
                    self._check_finite()
                if monitor.is_due(learner.updates):
                    self._check_finite()
                    monitor.test()
            self._check_finite()
            monitor.finish()

    def state(self) -> dict[str, torch.Tensor]:
        """The live tensors that a checkpoint saves and restores."""
        return self.learner.agent.state() | shared_tensors("adr", self.sampler.state())

    def _check_finite(self) -> None:
        if not all(tensor.isfinite().all() for tensor in self.state().values()):
            raise Diverged(
                f"training diverged by update {self.learner.updates}: lower train.actor_rate and "
                f"train.critic_rate"
            )

    def _restore(self, checkpoint: Checkpoint) -> None:
        arrays = checkpoint.arrays
        for name, tensor in self.state().items():
            if name not in arrays or arrays[name].shape != tensor.shape:
                raise InputError(f"the checkpoint does not fit this experiment: see its {name}")
            tensor.copy_(torch.from_numpy(arrays[name]))

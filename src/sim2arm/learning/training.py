"""Training a policy for an experiment: warm start, learn, validate, and keep the best."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
import torch
from tensorboard.summary import Writer
from threadpoolctl import threadpool_limits

from sim2arm.control import observation
from sim2arm.control.adaptation.layout import ESTIMATED
from sim2arm.control.adaptation.prior import variables_of
from sim2arm.control.network import NetworkPolicy
from sim2arm.control.policy_file import check_runs_in, load_policy
from sim2arm.envs.batch import DomainName
from sim2arm.envs.vector import ArmVectorEnv
from sim2arm.errors import InputError, RunError
from sim2arm.evaluation.validation import Validation, Validator
from sim2arm.experiment import Experiment
from sim2arm.file_names import CHECKPOINT_FILE, CURVES_FOLDER, POLICY_FILE
from sim2arm.learning.agent import shared_tensors
from sim2arm.learning.checkpoint import Checkpoint, save_checkpoint
from sim2arm.learning.learner import Learner
from sim2arm.learning.networks import Shapes
from sim2arm.learning.penalties import actor_penalty
from sim2arm.learning.run_files import RunFiles
from sim2arm.learning.warm_start import warm_start
from sim2arm.randomization.domain import Domain
from sim2arm.randomization.samplers import AdrSampler, BalancedSampler, UniformSampler

# ADR widens and narrows a range by the share of an episode that the tip spends on its goal.
_ADR_WIDEN = 0.1
_ADR_NARROW = 0.02


class Training:
    """One run, which writes its policy, checkpoint and TensorBoard curves to `out`."""

    def __init__(
        self, experiment: Experiment, out: Path, checkpoint: Checkpoint | None = None
    ) -> None:
        self.experiment = experiment
        self.out = out
        self.settings = experiment.train
        settings = self.settings
        task = experiment.loaded_task
        domain_name: DomainName = "nominal" if settings.method == "none" else "training"
        env = ArmVectorEnv(settings.environments, experiment, domain_name, roaming=task.roams)
        self.batch = env.batch
        if self.batch.roaming:
            self.batch.episode_steps = math.ceil(settings.episode_share * task.settings.steps)
        domain = self.batch.domain
        if settings.method == "adr":
            self.batch.sampler = AdrSampler(
                domain.nominal_levels(), domain.varied, env.num_envs, _ADR_NARROW, _ADR_WIDEN
            )
        elif settings.method == "bdr" and settings.bdr.balance_draws:
            self.batch.sampler = BalancedSampler(
                domain.dimensions, settings.corner_share, partial(_dynamics, domain), settings.bdr
            )
        else:
            self.batch.sampler = UniformSampler(domain.dimensions, settings.corner_share)
        state_size = observation.STATE_SIZES[task.settings.observation]
        shapes = Shapes(
            state_size,
            observation.history_size(task),
            int(domain.varied.sum()),
            2,
            observation.bypass(task),
        )
        layout = task.settings.observation
        has_hold = layout in observation.HOLD_SLOTS
        penalty = partial(actor_penalty, settings, layout) if has_hold else None
        self.learner = Learner(
            env, shapes, settings, checkpoint.updates if checkpoint else 0, penalty
        )
        self.learner.frozen_until = settings.critic_warm_up if settings.warm_start else 0
        self._validate = Validator(experiment, domain, settings.seed)
        self.files = RunFiles(out, resumed=checkpoint is not None)
        self._curves: Writer | None = None
        self._fresh = checkpoint is None
        self._resumed_best = checkpoint.best if checkpoint else None
        self._reviewed = self.learner.updates
        if checkpoint:
            self._restore(checkpoint.arrays)

    @property
    def _best(self) -> Validation | None:
        return self._validate.best

    def policy(self) -> NetworkPolicy:
        """The actor as it is now."""
        return NetworkPolicy(self.experiment, *self.learner.agent.actor.export())

    def run(
        self,
        until_gate: bool = False,
        on_progress: Callable[[int, Validation | None], None] = lambda updates, best: None,
        stop: Event | None = None,
    ) -> Validation:
        """Train until the budget is spent, `stop` is set or, if asked, the gate is passed.

        Returns the saved policy's figures. `on_progress` gets the updates made, and those so far.
        """
        stop = stop or Event()
        # Threads only slow products this small, and their number would change the results.
        torch.set_num_threads(1)
        try:
            with threadpool_limits(1):
                best = self._learn(until_gate, on_progress, stop)
        finally:
            if self._curves:
                self._curves.close()
                self._curves = None
        if not stop.is_set():
            self.files.finish()
        return best

    def _learn(
        self, until_gate: bool, on_progress: Callable[[int, Validation | None], None], stop: Event
    ) -> Validation:
        learner = self.learner
        settings = self.settings
        if self._resumed_best and self._best is None and (self.out / POLICY_FILE).exists():
            saved = load_policy(self.out / POLICY_FILE)
            check_runs_in(saved, self.experiment, str(saved.path))
            self._validate.resume(saved, self._resumed_best)
        if self._fresh and settings.warm_start:
            self._fresh = False
            warm_start(learner, self.batch, settings.warm_start)
            self._review()
        while learner.updates < settings.updates and not stop.is_set():
            if until_gate and self._best and self._best.passed_with_margin:
                break
            on_progress(learner.updates, self._best)
            learner.run_round()
            due = max(self._reviewed + settings.validate_every, settings.validate_from)
            if learner.updates >= due:
                self._review()
        if self._best is None or learner.updates > self._reviewed:
            return self._review()
        return self._best

    def _review(self) -> Validation:
        """Validate the actor, keep it if it is the best yet, log, and checkpoint."""
        learner = self.learner
        policy = self.policy()
        arrays = {name: tensor.numpy(force=True) for name, tensor in self.state().items()}
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise RunError(
                f"training diverged by update {learner.updates}: lower train.actor_rate and "
                f"train.critic_rate. {self.out} keeps the last good policy and checkpoint"
            )
        policy.notes = {"updates": learner.updates}
        had_passed = self._best and self._best.passed
        latest = self._validate(policy)
        self._reviewed = learner.updates
        best = self._best
        kept = self._validate.best_policy
        assert best and kept
        if kept is policy or best.passed != had_passed:
            kept.notes["validation"] = asdict(best)
            self.files.save_policy(kept)
        scalars = {f"validation/{name}": value for name, value in asdict(latest).items()}
        scalars |= {f"train/{name}": value for name, value in learner.agent.metrics.items()}
        if learner.updates:
            scalars["train/mean_reward"] = learner.mean_reward
        if isinstance(self.batch.sampler, AdrSampler):
            scalars["train/adr_coverage"] = self.batch.sampler.coverage
        # Opened only now, when an earlier run's curves have made way.
        self._curves = self._curves or Writer(str(self.out / CURVES_FOLDER))
        for tag, value in scalars.items():
            self._curves.add_scalar(tag, float(value), learner.updates)
        self._curves.flush()
        checkpoint = Checkpoint(self.experiment, learner.updates, best, arrays)
        save_checkpoint(checkpoint, self.out / CHECKPOINT_FILE)
        return best

    def state(self) -> dict[str, torch.Tensor]:
        """The live tensors that a checkpoint saves and restores."""
        return self.learner.agent.state() | shared_tensors("adr", self.batch.sampler.state())

    def _restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name, tensor in self.state().items():
            if name not in arrays or arrays[name].shape != tensor.shape:
                raise InputError(f"the checkpoint does not fit this experiment: see its {name}")
            tensor.copy_(torch.from_numpy(arrays[name]))


def _dynamics(domain: Domain, levels: np.ndarray) -> np.ndarray:
    """The true values of what a policy estimates, for levels (count, dimensions), standardized."""
    values = variables_of(domain.arm, domain.quantile(levels))[:, ESTIMATED]
    return values / np.maximum(values.std(axis=0), 1e-6 * abs(values).max(axis=0) + 1e-12)

"""`sim2arm train`: validate the actor as it learns, keep the best, and checkpoint."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from threading import Event

from tensorboard.summary import Writer

from sim2arm.control.network import NetworkPolicy
from sim2arm.control.policy_file import check_runs_in, load_policy
from sim2arm.evaluation.validation import Validation, Validator
from sim2arm.experiment import Experiment
from sim2arm.file_names import CHECKPOINT_FILE, CURVES_FOLDER, POLICY_FILE
from sim2arm.learning.arm_problem import ArmProblem
from sim2arm.learning.checkpoint import Checkpoint, save_checkpoint
from sim2arm.learning.run_files import RunFiles
from sim2arm.learning.trainer import Diverged, Monitor, Trainer
from sim2arm.randomization.samplers import AdrSampler


class Training(Monitor):
    """One run, which writes its policy, checkpoint and TensorBoard curves to `out`."""

    def __init__(
        self, experiment: Experiment, out: Path, checkpoint: Checkpoint | None = None
    ) -> None:
        self.experiment = experiment
        self.out = out
        self.problem = ArmProblem(experiment)
        self.trainer = Trainer(self.problem, experiment.train, checkpoint)
        self.learner = self.trainer.learner
        self.files = RunFiles(out, resumed=checkpoint is not None)
        self._validate = Validator(experiment, self.problem.batch.domain, experiment.train.seed)
        self._curves: Writer | None = None
        self._resumed_best = checkpoint.best if checkpoint else None
        self._validated_at = self.learner.updates

    @property
    def _best(self) -> Validation | None:
        return self._validate.best

    def policy(self) -> NetworkPolicy:
        """The actor as it is now."""
        return self.problem.policy(self.learner)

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

        def should_stop() -> bool:
            has_margin = self._best is not None and self._best.passed_with_margin
            return stop.is_set() or (until_gate and has_margin)

        try:
            self.trainer.run(self, lambda updates: on_progress(updates, self._best), should_stop)
        except Diverged as error:
            raise Diverged(
                f"{error}. {self.out} keeps the last good policy and checkpoint"
            ) from None
        finally:
            if self._curves:
                self._curves.close()
                self._curves = None
        if not stop.is_set():
            self.files.finish()
        assert self._best
        return self._best

    def start(self) -> None:
        """A resumed run begins with its saved policy as the best."""
        if self._resumed_best and (self.out / POLICY_FILE).exists():
            saved = load_policy(self.out / POLICY_FILE)
            check_runs_in(saved, self.experiment, str(saved.path))
            self._validate.resume(saved, self._resumed_best)

    def is_due(self, updates: int) -> bool:
        settings = self.experiment.train
        return updates >= max(self._validated_at + settings.validate_every, settings.validate_from)

    def test(self) -> None:
        """Validate the actor, keep it if it is the best yet, log, and checkpoint."""
        updates = self.learner.updates
        policy = self.policy()
        policy.notes = {"updates": updates}
        had_passed = self._best and self._best.passed
        latest = self._validate(policy)
        self._validated_at = updates
        best = self._best
        kept = self._validate.best_policy
        assert best and kept
        if kept is policy or best.passed != had_passed:
            kept.notes["validation"] = asdict(best)
            self.files.save_policy(kept)
        self._log(latest)
        arrays = {name: tensor.numpy(force=True) for name, tensor in self.trainer.state().items()}
        checkpoint = Checkpoint(self.experiment, updates, best, arrays)
        save_checkpoint(checkpoint, self.out / CHECKPOINT_FILE)

    def finish(self) -> None:
        if self._best is None or self.learner.updates > self._validated_at:
            self.test()

    def _log(self, latest: Validation) -> None:
        learner = self.learner
        scalars = {f"validation/{name}": value for name, value in asdict(latest).items()}
        scalars |= {f"train/{name}": value for name, value in learner.agent.metrics.items()}
        if learner.updates:
            scalars["train/mean_reward"] = learner.mean_reward
        if isinstance(self.trainer.sampler, AdrSampler):
            scalars["train/adr_coverage"] = self.trainer.sampler.coverage
        # Opened only now, when an earlier run's curves have made way.
        self._curves = self._curves or Writer(str(self.out / CURVES_FOLDER))
        for tag, value in scalars.items():
            self._curves.add_scalar(tag, float(value), learner.updates)
        self._curves.flush()

"""Train a policy; the default experiment is the lab arm."""

from __future__ import annotations

import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

from sim2arm.cli.support.earlier import print_earlier
from sim2arm.cli.support.next_step import print_next
from sim2arm.cli.support.options import add_output, add_overrides
from sim2arm.cli.support.progress import progress_bar
from sim2arm.errors import InputError
from sim2arm.file_names import CHECKPOINT_FILE, POLICY_FILE, REPORT_FILE, RUN_FILES
from sim2arm.files import claim_output
from sim2arm.signals import INTERRUPTS, capturing_signals

if TYPE_CHECKING:
    from sim2arm.evaluation.validation import Validation
    from sim2arm.experiment import Experiment
    from sim2arm.learning.checkpoint import Checkpoint


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("experiment", nargs="?", help="a YAML file, or a shipped experiment's name")
    parser.add_argument("--seed", type=int, metavar="N", help="the same as --set train.seed=N")
    parser.add_argument(
        "--until-gate",
        action="store_true",
        help="stop at the first policy that passes with a margin",
    )
    parser.add_argument(
        "--resume", action="store_true", help="go on with the run in --out, or else the latest one"
    )
    add_overrides(parser)
    add_output(parser, "train")


def run(arguments: Namespace) -> int:
    from sim2arm.control.deployment import check_outlasts_training
    from sim2arm.experiment import load_experiment

    overrides = arguments.overrides + (
        [] if arguments.seed is None else [f"train.seed={arguments.seed}"]
    )
    if arguments.resume:
        out = claim_output(arguments.out or _latest_run(), "train", RUN_FILES, overwrite=True)
        experiment, checkpoint = _resumed(out, arguments.experiment, overrides)
    else:
        experiment = load_experiment(arguments.experiment, overrides)
        checkpoint = None
        if arguments.out:
            check_outlasts_training(experiment, overrides, Path(arguments.out).expanduser())
        out = claim_output(arguments.out, "train", RUN_FILES, arguments.overwrite)
    if not train(experiment, out, arguments.until_gate, checkpoint).passed:
        return 1
    again = ["--overwrite"] if (out / REPORT_FILE).exists() else []
    print_next("evaluate", out / POLICY_FILE, "--out", out, *again)
    return 0


def train(
    experiment: Experiment, out: Path, until_gate: bool, checkpoint: Checkpoint | None = None
) -> Validation:
    """Train with a progress bar. Ctrl-C saves the run, and then raises KeyboardInterrupt."""
    from sim2arm.control.baselines import BASELINES

    if experiment.train.algorithm in BASELINES:
        return _tune(experiment, out)
    stop = Event()
    budget = experiment.train.updates
    with progress_bar("training") as show:
        with _loading():
            from sim2arm.learning.training import Training

            training = Training(experiment, out, checkpoint)
        try:
            with capturing_signals(lambda _: stop.set(), INTERRUPTS):
                best = training.run(
                    until_gate,
                    lambda done, best: show(done / budget, _figures(best) if best else ""),
                    stop,
                )
        finally:
            print_earlier(training.files.earlier)
    print(f"{out / POLICY_FILE}: the best of {training.learner.updates:,} updates")
    print(f"  {_figures(best)}, on the training distribution")
    if stop.is_set():
        print(f"To go on: sim2arm train --resume --out {out}")
        raise KeyboardInterrupt
    if not best.passed:
        print("It would not get GO. `sim2arm evaluate` names the arm or the limit that fails.")
    return best


@contextmanager
def _loading() -> Iterator[None]:
    """Keep the garbage collector off torch's and numba's objects, now and at exit.

    They live as long as the process, and scanning them takes a quarter of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _tune(experiment: Experiment, out: Path) -> Validation:
    from sim2arm.evaluation.gain_search import THOROUGH, tune_baseline
    from sim2arm.evaluation.validation import Validator
    from sim2arm.learning.run_files import RunFiles

    with progress_bar("tuning") as show:
        policy = tune_baseline(experiment, experiment.train.algorithm, THOROUGH, show)
    figures = Validator(experiment, experiment.training_domain, experiment.train.seed)(policy)
    files = RunFiles(out)
    files.save_policy(policy)
    files.finish()
    print_earlier(files.earlier)
    print(f"{out / POLICY_FILE}: {_figures(figures)}, on the training distribution")
    return figures


def _figures(best: Validation) -> str:
    return (
        f"success {best.success_rate:.1%}, error {best.median_error * 1000:.1f} mm, "
        f"settles in {best.median_settling_time:.2f} s, chatter {best.chatter:.3f} N m"
    )


def _latest_run() -> Path:
    checkpoints = list(Path("runs").glob(f"train*/{CHECKPOINT_FILE}"))
    if not checkpoints:
        raise InputError("there is no run to resume in runs/: name its folder with --out")
    return max(checkpoints, key=lambda path: path.stat().st_mtime).parent


def _resumed(out: Path, source: str | None, overrides: list[str]) -> tuple[Experiment, Checkpoint]:
    from sim2arm.experiment import load_experiment, with_overrides
    from sim2arm.learning.checkpoint import load_checkpoint

    checkpoint = load_checkpoint(out / CHECKPOINT_FILE)
    if source:
        experiment = load_experiment(source, overrides)
    else:
        experiment = with_overrides(checkpoint.experiment, overrides)
    free = {"train": {"updates", "device"}}
    then, now = (each.model_dump(exclude=free) for each in (checkpoint.experiment, experiment))
    changed = [
        f"{section}.{key}"
        for section in now
        for key in now[section] | then[section]
        if now[section].get(key) != then[section].get(key)
    ]
    if changed:
        raise InputError(
            f"--resume cannot change {', '.join(changed)}; only train.updates and train.device "
            f"may differ from the run in {out}"
        )
    return experiment, checkpoint

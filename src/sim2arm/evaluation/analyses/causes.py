"""What the gap, and the failures, are due to: each parameter's Shapley value, by sampling."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from sim2arm.arm.parameters import PARAMETER_COUNT, PARAMETERS
from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.trials import run_trials, sample, went_wrong
from sim2arm.evaluation.statistics import estimate
from sim2arm.evaluation.verdict.runs import run_guarded
from sim2arm.experiment import Experiment
from sim2arm.randomization.domain import Domain

_EPISODES = 500
_REPLAYS = 120  # of the episodes that went wrong
# A policy cannot notice these, so no amount of training makes up for them: what to do instead.
HIDDEN = {
    **{
        name: f"The encoders do not show {name}, so retraining cannot make up for it: reduce or "
        "calibrate it on the arm, or widen task.tolerance."
        for name in ("length", "encoder_offset", "backlash")
    },
    **dict.fromkeys(
        ("camera_offset_x", "camera_offset_y", "camera_rotation"),
        "The policy goes where the camera says, so retraining cannot make up for its pose: "
        "calibrate the camera against the arm, or widen task.tolerance.",
    ),
    "camera_delay": "The arm cannot start before the camera reports, so retraining cannot make up "
    "for its delay: shorten it, or allow more time with task.steps.",
}


def gap_causes(policy: Policy, experiment: Experiment) -> list[dict[str, Any]]:
    """Each shifted parameter's part of J_test - J_sim, the largest first."""
    causes = attribute(policy, experiment, experiment.training_domain, experiment.test_domain)
    return sorted(causes, key=lambda cause: -abs(cause["gap"]))


def failure_causes(policy: Policy, experiment: Experiment, failed: str) -> list[dict[str, Any]]:
    """Each parameter's part of the episodes that go wrong on the distribution `failed`.

    It starts from the training distribution if the policy holds there, else from the nominal arm.
    """
    # A fixed error of calibration is a cause too, so the nominal arm here is without it.
    fixed = experiment.nominal_domain.distributions
    exact = Domain(experiment.nominal_arm, {n: fixed[n] for n in fixed if n not in HIDDEN})
    domains = exact, experiment.training_domain, experiment.test_domain
    source, target = {"training": domains[:2], "test": domains[1:], "both": domains[::2]}[failed]
    causes = attribute(policy, experiment, source, target)
    return sorted(causes, key=lambda cause: -cause["failures"])


def blame(
    policy: Policy, experiment: Experiment, failed: np.ndarray, suspects: Iterable[str]
) -> dict[str, float]:
    """Each suspect's share of the episode records that went wrong, the largest first.

    They run again with the suspects put right: calibrated if HIDDEN, else at training's median.
    What still goes wrong then is no suspect's share.
    """
    after = np.resize(failed[:: -(-len(failed) // _REPLAYS)], _REPLAYS)
    before = after.copy()
    median = experiment.training_domain.quantile(np.full((1, PARAMETER_COUNT), 0.5))[0]
    for name in suspects:
        right = experiment.nominal_arm.nominal if name in HIDDEN else median
        before["parameters"][name] = right[name]
    if (before["parameters"] == after["parameters"]).all():
        return {}

    def run(stages: np.ndarray) -> np.ndarray:
        return run_guarded(policy, experiment, stages.ravel()).scores.reshape(stages.shape)

    causes = _shapley(experiment, before, after, run)
    causes.sort(key=lambda cause: -cause["failures"])
    return {cause["parameter"]: cause["failures"] for cause in causes}


def attribute(
    policy: Policy, experiment: Experiment, source: Domain, target: Domain
) -> list[dict[str, Any]]:
    """Each parameter's part of the difference between two distributions."""
    before, after = (sample(experiment, domain, _EPISODES) for domain in (source, target))
    return _shapley(experiment, before, after, partial(run_trials, policy, experiment))


def _shapley(
    experiment: Experiment,
    before: np.ndarray,
    after: np.ndarray,
    run: Callable[[np.ndarray], np.ndarray],
) -> list[dict[str, Any]]:
    """Turn each episode's arm from `before`'s into `after`'s, one parameter at a time.

    Each episode takes them in its own random order, so that interactions are shared fairly and the
    parts add up to the whole difference. `run` scores episodes (stages, count).
    """
    names = [n for n in PARAMETERS if (before["parameters"][n] != after["parameters"][n]).any()]
    random = np.random.default_rng(experiment.evaluate.seed)
    rows = np.arange(len(before))
    turns = random.random((len(names), len(before))).argsort(axis=0)
    stages = np.repeat(before[None], len(names) + 1, axis=0)
    for name, turn in zip(names, turns, strict=True):
        stage, row = np.nonzero(np.arange(len(stages))[:, None] > turn)
        stages["parameters"][name][stage, row] = after["parameters"][name][row]
    scores = run(stages)
    wrong = went_wrong(experiment, scores)
    gaps = np.diff(scores["return"], axis=0)
    failures = np.diff(wrong.astype(float), axis=0)
    causes = []
    for name, turn in zip(names, turns, strict=True):
        gap = estimate(gaps[turn, rows], experiment.gate.confidence)
        causes.append(
            {
                "parameter": name,
                "gap": gap.mean,
                "gap_interval": [gap.low, gap.high],
                "failures": float(failures[turn, rows].mean()),
            }
        )
    return causes

"""Other controllers on the same PyBullet episodes as the policy."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.control.policy_file import check_runs_in, load_policy
from sim2arm.evaluation.gain_search import EPISODES, tune_baseline
from sim2arm.evaluation.rollouts.rollout import BATCH, trace_episodes
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.evaluation.verdict.evidence import search_effort
from sim2arm.evaluation.verdict.runs import examine
from sim2arm.experiment import Experiment
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.gate import chatter
from sim2arm.tasks.task import Task

COMPARED_EPISODES = 200  # the first of each distribution
_GENERATIONS = 14  # of tuning; on the lab arm, 25 settle no sooner


def load_rivals(paths: Iterable[str], experiment: Experiment) -> dict[str, Policy]:
    """Policies that can run in `experiment`, by their path."""
    rivals = {}
    for path in paths:
        rival = rivals[path if path.endswith(".npz") else f"{path} (file)"] = load_policy(path)
        check_runs_in(rival, experiment, f"the policy {path}")
    return rivals


def figures(task: Task, scores: np.ndarray) -> dict[str, Any]:
    """What is compared, in SI units, of the task's scores."""
    own = {
        figure.key: (np.max if figure.is_hazard else np.median)(scores[figure.name])
        for figure in task.figures
    }
    return {
        "episodes": len(scores),
        "success_rate": scores["success"].mean(),
        "median_settling_time": np.median(scores["settling_time"]),
        "median_final_error": np.median(scores["final_error"]),
        "effort": scores["effort"].mean(),
        "chatter": chatter(scores),
        "mean_return": scores["return"].mean(),
    } | own


def compare(controller: Policy | str, experiment: Experiment) -> dict[str, Any]:
    """`figures` by distribution, of a policy or of a kind of baseline, which is tuned first."""
    if isinstance(controller, str):
        generations = math.ceil(_GENERATIONS * search_effort(experiment))
        # Tuning is the largest cost of a report, and only the rival's figures bear on a choice.
        count = EPISODES if controller == "adaptive" else EPISODES // 2
        controller = tune_baseline(experiment, controller, generations, count=count)
    return {
        name: figures(
            experiment.loaded_task, _scores(controller, experiment, episodes[:COMPARED_EPISODES])
        )
        for name, episodes in paired_episodes(experiment).items()
    }


def _scores(controller: Policy, experiment: Experiment, episodes: np.ndarray) -> np.ndarray:
    """With the guard, and in the same batches as the policy's own, so that a twin scores alike."""
    limits = SafetyLimits(experiment)
    batches = np.split(episodes, range(BATCH["pybullet"], len(episodes), BATCH["pybullet"]))
    traces = trace_episodes(controller, experiment, "pybullet", episodes)
    pairs = zip(batches, traces, strict=True)
    return np.concatenate([examine(limits, *pair, swept=False).scores for pair in pairs])

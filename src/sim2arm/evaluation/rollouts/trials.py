"""Many episodes in the fast simulator, with parameters from outside the experiment's ranges."""

import numpy as np

from sim2arm.arm.parameters import flatten, longest_delay, unflatten
from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import EVALUATION
from sim2arm.evaluation.rollouts.rollout import BATCH, Watcher, run_batch
from sim2arm.experiment import Experiment
from sim2arm.experiment.schema import MAX_SUBSTEPS, stable_substeps
from sim2arm.randomization.domain import Domain
from sim2arm.sim.batched import BatchedSimulator
from sim2arm.tasks import gate
from sim2arm.tasks.scoring import score


def sample(
    experiment: Experiment, domain: Domain, at_most: int, stream: int = EVALUATION
) -> np.ndarray:
    """Episode records for an analysis, which shrinks with `evaluate.episodes`."""
    settings = experiment.evaluate
    return draw_confined(experiment, domain, min(at_most, settings.episodes), settings.seed, stream)


def substeps_for(experiment: Experiment, parameters: np.ndarray) -> int:
    """Physics steps a period, so that stiff parameters are not mistaken for a failing policy."""
    values = flatten(np.ascontiguousarray(parameters))
    low, high = unflatten(np.array([values.min(axis=0), values.max(axis=0)]))
    needed = stable_substeps(experiment.nominal_arm, low, high, experiment.task.rate)
    return min(max(experiment.substeps, needed), MAX_SUBSTEPS)


def run_trials(
    policy: Policy, experiment: Experiment, episodes: np.ndarray, watch: Watcher | None = None
) -> np.ndarray:
    """SCORE_DTYPE records in the shape of `episodes`. With `watch`, they run as one batch."""
    task = experiment.loaded_task
    flat = episodes.reshape(-1)
    scores = []
    for batch in np.array_split(flat, 1 if watch else max(1, round(len(flat) / BATCH["batched"]))):
        parameters = batch["parameters"]
        delay = longest_delay(parameters)
        substeps = substeps_for(experiment, parameters)
        simulator = BatchedSimulator(task.arm, task.period, substeps, len(batch), delay)
        scores.append(score(task, run_batch(policy, simulator, batch, task, watch, experiment)))
    return np.concatenate(scores).reshape(episodes.shape)


def allowed_chatter(experiment: Experiment) -> np.ndarray:
    """The gate's limit (2,) in N m."""
    return gate.allowed_chatter(experiment.setup, experiment.gate)


def chatter_share(experiment: Experiment, scores: np.ndarray) -> float:
    """The worse joint's chatter, as a share of what the gate allows."""
    return float(max(gate.chatter(scores) / allowed_chatter(experiment)))


def is_calm(experiment: Experiment, scores: np.ndarray) -> bool:
    """Whether the chatter is within the gate's."""
    return chatter_share(experiment, scores) <= 1


def holds(experiment: Experiment, scores: np.ndarray) -> bool:
    """The gate on a few episodes."""
    return gate.judge(experiment.setup, experiment.gate, scores, few=True).passed


def went_wrong(experiment: Experiment, scores: np.ndarray) -> np.ndarray:
    """Which episodes failed or chattered."""
    return ~scores["success"] | (scores["chatter"] > allowed_chatter(experiment)).any(axis=-1)

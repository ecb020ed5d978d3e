"""The BDR paper's metrics over a grid of two parameters, and where BDR puts its weight."""

from typing import Any

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.axes import Axis
from sim2arm.evaluation.analyses.sweeps import extent
from sim2arm.evaluation.rollouts.trials import run_trials, sample
from sim2arm.evaluation.statistics import domain_metrics
from sim2arm.experiment import Experiment
from sim2arm.randomization.bdr import Balancer

_SIDE = 5
_EPISODES = 100
_CONTEXTS = 20  # taken from each episode, evenly through it


def survey_grid(policy: Policy, experiment: Experiment) -> dict[str, Any]:
    """Run every cell on the same episodes, with the other parameters drawn as in training."""
    axes = [Axis(experiment.nominal_arm, name) for name in experiment.evaluate.grid]
    rows, columns = (_positions(experiment, axis) for axis in axes)
    episodes = sample(experiment, experiment.training_domain, _EPISODES)
    cells = axes[0].place(axes[1].place(episodes, columns), rows)
    stride = max(1, experiment.loaded_task.steps // _CONTEXTS)
    scores = []
    contexts = []
    for row in cells:
        seen = _Contexts(policy, stride)
        scores.append(run_trials(policy, experiment, row, seen))
        contexts.append(np.stack(seen.taken, axis=1) if seen.taken else None)
    table = np.array(scores)
    return {
        "parameters": [axis.name for axis in axes],
        "values": [rows, columns],
        "episodes": len(episodes),
        **domain_metrics(table["return"]),
        "mean_return": table["return"].mean(axis=-1),
        "success_rate": table["success"].mean(axis=-1),
        "bdr_weight": None if contexts[0] is None else _weights(policy, np.array(contexts)),
    }


class _Contexts:
    """Keeps the context encoder's output at every `stride`-th step."""

    def __init__(self, policy: Policy, stride: int) -> None:
        self._policy = policy
        self._stride = stride
        self._step = 0
        self.taken: list[np.ndarray] = []

    def __call__(self, _: object) -> None:
        context = getattr(self._policy, "context", None)
        if context is not None and self._step % self._stride == self._stride // 2:
            self.taken.append(np.nan_to_num(context, posinf=0.0, neginf=0.0))
        self._step += 1


def _positions(experiment: Experiment, axis: Axis) -> np.ndarray:
    low, high = axis.span(experiment.training_domain, experiment.test_domain)
    return np.linspace(*((low, high) if low < high else extent(experiment, axis)), _SIDE)


def _weights(policy: Policy, contexts: np.ndarray) -> np.ndarray:
    """Each cell's mean weight, were its contexts shuffled into training's batches with the rest."""
    settings = policy.experiment.train
    flat = contexts.reshape(-1, contexts.shape[-1])
    balancer = Balancer(settings.bdr, flat.shape[1])
    weights = np.empty(len(flat))
    order = np.random.default_rng(0).permutation(len(flat))
    for batch in np.array_split(order, max(1, len(flat) // settings.batch)):
        weights[batch] = balancer.weights(flat[batch])
    return weights.reshape(_SIDE, _SIDE, -1).mean(axis=-1)

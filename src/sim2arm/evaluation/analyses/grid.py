"""The BDR paper's metrics over a grid of two parameters, and where BDR puts its weight."""

import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sim2arm.control.network import NetworkPolicy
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


class GridScores(NamedTuple):
    """A policy on the grid of `evaluate.grid`'s two parameters."""

    values: np.ndarray  # (2, side): each parameter's, as positions on its `Axis`
    scores: np.ndarray  # (side, side, episodes), records
    bdr_weights: np.ndarray | None  # (side, side), for a policy with a context encoder


def survey_grid(policy: Policy, experiment: Experiment) -> dict[str, Any]:
    """Run every cell on the same episodes, with the other parameters drawn as in training."""
    episodes = sample(experiment, experiment.training_domain, _EPISODES)
    grid = run_grid(policy, experiment, episodes)
    return {
        "parameters": list(experiment.evaluate.grid),
        "values": list(grid.values),
        "episodes": len(episodes),
        **domain_metrics(grid.scores["return"]),
        "mean_return": grid.scores["return"].mean(axis=-1),
        "success_rate": grid.scores["success"].mean(axis=-1),
        "bdr_weight": grid.bdr_weights,
    }


def run_grid(policy: Policy, experiment: Experiment, episodes: np.ndarray) -> GridScores:
    """Run the records `episodes` (count,) in every cell."""
    stride = max(1, experiment.loaded_task.steps // _CONTEXTS)
    scores = []
    contexts = []
    for row in grid_cells(experiment, episodes):
        seen = _Contexts(policy, stride)
        scores.append(run_trials(seen.policy, experiment, row, seen))
        contexts.append(np.stack(seen.taken, axis=1) if seen.taken else None)
    values = np.array([_positions(experiment, axis) for axis in _axes(experiment)])
    weights = None if contexts[0] is None else _weights(policy, np.array(contexts))
    return GridScores(values, np.array(scores), weights)


def grid_cells(experiment: Experiment, episodes: np.ndarray) -> np.ndarray:
    """Episode records (side, side, count): `episodes` with each cell's two parameters."""
    for axis in reversed(_axes(experiment)):
        episodes = axis.place(episodes, _positions(experiment, axis))
    return episodes


def _axes(experiment: Experiment) -> list[Axis]:
    return [Axis(experiment.nominal_arm, name) for name in experiment.evaluate.grid]


class _Contexts:
    """A copy of a `policy`, and its context encoder's output z at every `stride`-th step."""

    def __init__(self, policy: Policy, stride: int) -> None:
        self.policy = copy.copy(policy)
        self.taken: list[np.ndarray] = []
        self._stride = stride
        self._step = 0
        if isinstance(policy, NetworkPolicy) and policy.encoder:
            vars(self.policy)["action"] = partial(self._action, policy)

    def __call__(self, _: object) -> None:
        self._step += 1

    def _action(self, policy: NetworkPolicy, inputs: np.ndarray) -> np.ndarray:
        if self._step % self._stride == self._stride // 2:
            self.taken.append(np.nan_to_num(policy.encode(inputs), posinf=0.0, neginf=0.0))
        return policy.action(inputs)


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

"""The verdict, foreseen in the fast simulator for one policy after another of a training run."""

from dataclasses import dataclass

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import PREDICTION
from sim2arm.evaluation.rollouts.trials import chatter_share
from sim2arm.evaluation.verdict.limit_search import LimitSearch
from sim2arm.evaluation.verdict.margins import nearly_breached
from sim2arm.evaluation.verdict.runs import run_guarded
from sim2arm.evaluation.verdict.worst_arm import ArmSearch
from sim2arm.experiment import Experiment

# One round's episodes, which run as one batch.
_DISTRIBUTION_EPISODES = 48
_CANDIDATES = 24  # arms, on a few episodes each
_WORST_ARM_EPISODES = 128
_LIMIT_EPISODES = 256
_CLEAN_ROUNDS = 4  # in a row, over this policy and those before it, with no limit or trip


@dataclass(frozen=True)
class Prediction:
    """The worst figures over the training and test distributions and the worst arm."""

    failure_rate: float
    chatter_share: float  # of what the gate allows
    breach_rate: float  # of all episodes: those at or next to a limit or a trip


class Predictor:
    """The verdict's searches, a round at a time, on a random stream of their own.

    Successive policies are weak in much the same places, so each round goes on from the last.
    """

    def __init__(self, policy: Policy, experiment: Experiment, seed: int) -> None:
        self._experiment = experiment
        self._random = np.random.default_rng([seed, PREDICTION])
        self._arms = ArmSearch(experiment, self._random)
        self._limits = LimitSearch(policy, experiment, self._random)
        self._clean_rounds = 0

    def __call__(self, policy: Policy) -> Prediction:
        while True:
            prediction = self._round(policy)
            self._clean_rounds = 0 if prediction.breach_rate else self._clean_rounds + 1
            if not 0 < self._clean_rounds < _CLEAN_ROUNDS:
                return prediction

    def _round(self, policy: Policy) -> Prediction:
        experiment = self._experiment
        seed = int(self._random.integers(2**63))
        domains = experiment.training_domain, experiment.test_domain
        training, test = (
            draw_confined(experiment, domain, _DISTRIBUTION_EPISODES, seed) for domain in domains
        )
        worst = draw_confined(experiment, domains[0], _WORST_ARM_EPISODES, seed, PREDICTION)
        worst["parameters"] = self._arms.ranked[0]
        arms = self._arms.propose(_CANDIDATES)
        parts = [training, test, worst, arms, self._limits.propose(_LIMIT_EPISODES)]
        runs = run_guarded(policy, experiment, np.concatenate(parts))
        ends = np.cumsum([len(part) for part in parts])
        *judged, candidates, limits = (
            runs[end - len(part) : end] for part, end in zip(parts, ends, strict=True)
        )
        self._arms.rank(candidates)
        self._limits.rank(limits)
        # In the distributions' few episodes one failure would be a high rate, so they are pooled
        # with the worst arm's, and a new worst arm shows among the candidates.
        pooled = runs.scores["success"][: ends[2]]
        rates = (
            pooled.mean(),
            judged[2].scores["success"].mean(),
            candidates.scores["success"].mean(),
        )
        roughest = max(chatter_share(experiment, each.scores) for each in judged)
        return Prediction(
            failure_rate=float(1 - min(rates)),
            chatter_share=float(roughest),
            breach_rate=float(nearly_breached(experiment.nominal_arm, runs.margins).mean()),
        )

"""The arms and commands that come nearest to each limit, by an evolutionary search."""

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.episodes import LIMIT_SEARCH
from sim2arm.evaluation.verdict.any_goal import AnyGoal
from sim2arm.evaluation.verdict.margins import breached, nearness
from sim2arm.evaluation.verdict.runs import Runs, run_guarded
from sim2arm.experiment import Experiment

_GENERATIONS = 8
_POPULATION = 512
_ELITE_SHARE = 1 / 128  # of the population, for each kind of limit
_FRESH_SHARE = 0.2


class LimitSearch:
    """Call `propose`, run the episodes, and give them to `rank`.

    A limit is all or nothing, so an elite climbs toward each kind by how near it came.
    `elite` holds those of the last round.
    """

    def __init__(self, policy: Policy, experiment: Experiment, random: np.random.Generator) -> None:
        self._arm = experiment.nominal_arm
        self._random = random
        self._source = AnyGoal(policy, experiment, random)
        self.elite: Runs | None = None
        self._weights = np.zeros(0)  # each one's chance to be a parent

    def propose(self, count: int) -> np.ndarray:
        """The elite again, variations of it, and new episodes."""
        if self.elite is None:
            return self._source.draw(count)
        kept = self.elite.episodes
        fresh = round(_FRESH_SHARE * count)
        children = max(count - fresh - len(kept), 1)
        parents = self._random.choice(kept, children, p=self._weights)
        return np.concatenate([kept, self._source.vary(parents), self._source.draw(fresh)])

    def rank(self, runs: Runs) -> None:
        """Take in the results of the episodes that were last proposed."""
        size = max(2, round(_ELITE_SHARE * len(runs)))
        is_breach = breached(runs.margins)
        kinds = [near for near in nearness(self._arm, runs.margins).values() if near.max() > 0]
        leaders = [np.argsort(-near, kind="stable")[:size] for near in kinds]
        # Shaking and diverging have no nearness. The first episode is for an arm with no limits.
        others = np.argsort(~is_breach, kind="stable")[: np.clip(is_breach.sum(), 1, size)]
        weights = np.zeros(len(runs))
        for rows in leaders:
            weights[rows] += 0.5 ** np.arange(len(rows))
        weights[others] += 0.5 / size
        self.elite = runs[np.flatnonzero(weights)]
        self._weights = weights[weights > 0] / weights.sum()


def search_limits(
    policy: Policy, experiment: Experiment, seed: int, effort: float = 1.0
) -> tuple[Runs, int]:
    """The fast episodes that came nearest to a limit or a trip, and how many were run.

    `effort` scales the number of generations and, below 1, their size.
    """
    search = LimitSearch(policy, experiment, np.random.default_rng([seed, LIMIT_SEARCH]))
    tried = 0
    for _ in range(max(1, round(_GENERATIONS * effort))):
        episodes = search.propose(max(64, round(_POPULATION * min(effort, 1.0))))
        search.rank(run_guarded(policy, experiment, episodes))
        tried += len(episodes)
    assert search.elite is not None
    return search.elite, tried

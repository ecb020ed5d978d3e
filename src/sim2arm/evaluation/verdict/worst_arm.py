"""The single arm on which a policy fails most often, by an evolutionary search."""

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import ARM_SEARCH, WORST_ARM
from sim2arm.evaluation.rollouts.trials import allowed_chatter
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.margins import breached, nearness
from sim2arm.evaluation.verdict.runs import Runs, run_guarded
from sim2arm.experiment import Experiment

_GENERATIONS = 5
_CANDIDATES = 64
_EPISODES = 8  # for each candidate: enough to rank them by nearness to failing
_PLAY_OFFS = ((10, 50), (3, 170))  # arms, and episodes for each: enough to tell failure rates apart
_ELITE_SHARE = 0.2
_FAILURE_WEIGHT = 20.0  # a failure rate of 5% outweighs any nearness


class ArmSearch:
    """Call `propose` or `retry`, run the episodes, and give them to `rank`.

    `ranked` holds the last round's parameter records, the worst first.
    """

    def __init__(self, experiment: Experiment, random: np.random.Generator) -> None:
        self._experiment = experiment
        self._random = random
        self._space = ArmSpace(experiment)
        self.ranked = self._space.extremes()
        self._arms = self.ranked[:0]

    def propose(self, candidates: int, episodes: int = _EPISODES) -> np.ndarray:
        """Episodes on the worst arms so far and their variations; at first, on corners."""
        if len(self._arms):
            kept = self.ranked[: max(2, round(_ELITE_SHARE * candidates))]
            new = self._space.vary(self._random, self._random.choice(kept, candidates - len(kept)))
        else:
            kept = self.ranked
            new = self._space.corners(self._random, max(candidates - len(kept), 0))
        return self._episodes_on(np.concatenate([kept, new]), episodes)

    def retry(self, arms: int, episodes: int) -> np.ndarray:
        """New episodes on the worst few `arms` so far."""
        return self._episodes_on(self.ranked[:arms], episodes)

    def rank(self, runs: Runs) -> None:
        """Take in the results of the episodes that were last asked for."""
        scores = runs.scores.reshape(len(self._arms), -1)
        margins = runs.margins.reshape(scores.shape)
        order = np.argsort(-_badness(self._experiment, scores, margins), kind="stable")
        self.ranked = self._arms[order]

    def _episodes_on(self, arms: np.ndarray, count: int) -> np.ndarray:
        """All arms meet the same starts, goals and noise, which are new in each round."""
        self._arms = arms
        seed = int(self._random.integers(2**63))
        domain = self._experiment.nominal_domain
        episodes = np.tile(draw_confined(self._experiment, domain, count, seed), len(arms))
        episodes["parameters"] = arms.repeat(count)
        return episodes


def _badness(experiment: Experiment, scores: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """For records (arms, episodes): the failure rate, and under that the nearness to failing."""
    task = experiment.loaded_task
    failures = (~scores["success"] | breached(margins)).mean(axis=1)
    chatter = (np.sqrt((scores["chatter"] ** 2).mean(axis=1)) / allowed_chatter(experiment)).max(1)
    shares = np.array(
        [
            scores["hold_error"] / task.tolerance,
            scores["settling_time"] / ((task.steps - task.hold_steps) * task.period),
            np.max(list(nearness(task.arm, margins).values()), axis=0),
            np.broadcast_to(chatter[:, None], scores.shape),
        ]
    )
    # Cubed, so that one way to fail that is near counts for more than several that are far.
    near = (shares.clip(0.0, 1.0) ** 3).mean(axis=(0, 2))
    # Too much chatter fails an arm whatever its success rate.
    too_rough = np.where(chatter > 1, 2 - 1 / np.maximum(chatter, 1), 0.0)
    return _FAILURE_WEIGHT * failures + too_rough + near


def find_worst_arm(
    policy: Policy, experiment: Experiment, seed: int, effort: float = 1.0
) -> tuple[np.ndarray, int]:
    """The worst admitted arm's parameter record (1,), and how many fast episodes were run.

    `effort` scales the number of rounds and, below 1, their size.
    """
    search = ArmSearch(experiment, np.random.default_rng([seed, ARM_SEARCH]))
    size = min(effort, 1.0)
    tried = 0
    for _ in range(max(1, round(_GENERATIONS * effort))):
        episodes = search.propose(max(16, round(_CANDIDATES * size)))
        search.rank(run_guarded(policy, experiment, episodes))
        tried += len(episodes)
    for arms, count in _PLAY_OFFS if effort >= 0.5 else ():
        episodes = search.retry(arms, round(count * effort))
        search.rank(run_guarded(policy, experiment, episodes))
        tried += len(episodes)
    return search.ranked[:1], tried


def episodes_on(experiment: Experiment, arm: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The task's episodes, which no search has seen, on the parameter record `arm` (1,)."""
    episodes = draw_confined(experiment, experiment.nominal_domain, count, seed, WORST_ARM)
    episodes["parameters"] = arm
    return episodes

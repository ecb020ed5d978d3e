"""The verdict's PyBullet episodes beyond the two distributions, and what they all show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.rollouts.episodes import ANY_GOAL
from sim2arm.evaluation.verdict.any_goal import AnyGoal
from sim2arm.evaluation.verdict.arms import ArmSpace
from sim2arm.evaluation.verdict.limit_search import search_limits
from sim2arm.evaluation.verdict.margins import breach_words, breached, nearness
from sim2arm.evaluation.verdict.runs import Runs, joined, run_guarded
from sim2arm.experiment import Experiment
from sim2arm.hardware.clearance.easing import FULL_SEARCH_EPISODES
from sim2arm.hardware.safety.limits import SafetyLimits
from sim2arm.tasks.gate import Verdict, judge

_RANDOM_EPISODES = 60  # with any goal, in PyBullet, beside those that the search chose
# In 200 episodes, an arm that fails 1% of its moves would miss the default gate one time in seven.
_LEAST_ON_WORST_ARM = 500
_NAMED_BREACHES = 3


def search_effort(experiment: Experiment) -> float:
    """The searches' share of their full size, which any report that clears hardware has."""
    return min(experiment.evaluate.episodes / FULL_SEARCH_EPISODES, 1.0)


def worst_arm_episodes(experiment: Experiment) -> int:
    """How many PyBullet episodes the worst arm is judged on."""
    episodes = experiment.evaluate.episodes
    return episodes if episodes < FULL_SEARCH_EPISODES else max(episodes, _LEAST_ON_WORST_ARM)


@dataclass(frozen=True)
class LimitTrial:
    """The search for a limit or a trip, under any command that the policy node accepts."""

    tried: int  # fast episodes
    finalists: Runs  # in the fast simulator
    confirmed: Runs  # in PyBullet: the finalists, and some random episodes


def try_limits(policy: Policy, experiment: Experiment) -> LimitTrial:
    """Search in the fast simulator, and run the finalists again in PyBullet."""
    seed = experiment.evaluate.seed
    effort = search_effort(experiment)
    finalists, tried = search_limits(policy, experiment, seed, effort)
    source = AnyGoal(policy, experiment, np.random.default_rng([seed, ANY_GOAL]))
    drawn = source.draw(max(1, round(_RANDOM_EPISODES * effort)))
    episodes = np.concatenate([finalists.episodes, drawn])
    return LimitTrial(tried, finalists, run_guarded(policy, experiment, episodes, "pybullet"))


@dataclass(frozen=True)
class Evidence:
    """Every PyBullet episode of an evaluation."""

    experiment: Experiment
    distributions: dict[str, Runs]  # `training` and `test`
    worst_arm: Runs  # fresh episodes on that one arm
    arm_search_episodes: int
    limit_trial: LimitTrial

    @cached_property
    def parts(self) -> dict[str, Runs]:
        """All the episodes, by where they come from."""
        searched = {"worst_arm": self.worst_arm, "any_goal": self.limit_trial.confirmed}
        return self.distributions | searched

    @cached_property
    def runs(self) -> Runs:
        """All the episodes."""
        return joined(self.parts.values())

    @cached_property
    def worst_arm_verdict(self) -> Verdict:
        """The gate on the worst arm."""
        return judge(self.experiment.loaded_task, self.experiment.gate, self.worst_arm.scores)

    @property
    def worst_arm_words(self) -> str:
        """Its varied parameters."""
        return ArmSpace(self.experiment).describe(self.worst_arm.episodes["parameters"][0])

    @property
    def limit_words(self) -> str:
        """How many episodes met a limit or the guard."""
        runs = self.runs
        return (
            f"of {len(runs)} episodes, {runs.limits_reached} reached a limit and "
            f"{runs.guard_trips} tripped the guard"
        )

    @property
    def arm_reasons(self) -> list[str]:
        """Why the worst arm fails the gate; empty if it passes."""
        reasons = self.worst_arm_verdict.reasons
        if not reasons:
            return []
        return [f"On the worst arm found ({self.worst_arm_words}), {'; and '.join(reasons)}."]

    @cached_property
    def limit_reasons(self) -> list[str]:
        """The limits and trips that were met most often, each with one arm that met it."""
        limits = SafetyLimits(self.experiment)
        space = ArmSpace(self.experiment)
        breaches = self.runs[np.flatnonzero(breached(self.runs.margins))]
        kinds: dict[str, list[int]] = {}
        for row, margin in enumerate(breaches.margins):
            kinds.setdefault(breach_words(limits, margin), []).append(row)
        reasons = []
        for words in sorted(kinds, key=lambda words: -len(kinds[words]))[:_NAMED_BREACHES]:
            rows = kinds[words]
            episode = breaches.episodes[rows[0]]
            reasons.append(
                f"In {len(rows)} of {len(self.runs)} episodes {words}, for example on the arm with "
                f"{space.describe(episode['parameters'])}"
                f"{', as the goal is changed' if episode['changes']['step'].any() else ''}."
            )
        return reasons

    @property
    def reasons(self) -> list[str]:
        """What speaks against the policy, beside the two distributions' rates."""
        return self.arm_reasons + self.limit_reasons

    @cached_property
    def worst_episode(self) -> np.ndarray:
        """The record (1,) that met a limit, or else tripped, or else failed, or came nearest."""
        margins = self.runs.margins
        scores = self.runs.scores
        near = nearness(self.experiment.nominal_arm, margins)
        del near["stop"]  # some episodes start beside one
        is_interrupted = self.runs.episodes["changes"]["step"].any(axis=1)
        is_of_the_task = np.arange(len(margins)) < len(margins) - len(self.limit_trial.confirmed)
        missed = ~scores["success"] & ~is_interrupted & is_of_the_task & ~breached(margins)
        keys = (
            np.max(list(near.values()), axis=0),
            scores["hold_error"] * missed,
            breached(margins),
            margins["limit_reached"],
        )
        return self.runs.episodes[np.lexsort(keys)[-1:]]

"""The transfer gap and the verdict, from scored episodes on the training and test distributions."""

from dataclasses import dataclass

import numpy as np

from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import SHIFT, draw_episodes
from sim2arm.evaluation.statistics import Estimate, estimate
from sim2arm.experiment import Experiment
from sim2arm.tasks.gate import Verdict, judge


@dataclass(frozen=True)
class Outcome:
    """One distribution's episodes, wherever they ran."""

    episodes: np.ndarray  # (count,) of episode records
    scores: np.ndarray  # (count,) of SCORE_DTYPE
    distance: np.ndarray  # (steps, up to PLOTTED_EPISODES), m: the first episodes, for the plots


PLOTTED_EPISODES = 200


@dataclass(frozen=True)
class Transfer:
    """What the paired episodes show. Mappings are by distribution: `training` and `test`."""

    outcomes: dict[str, Outcome]
    verdicts: dict[str, Verdict]
    returns: dict[str, Estimate]  # J_sim and J_test
    gap: Estimate  # J_test - J_sim

    @property
    def reasons(self) -> list[str]:
        """Why the gate failed; empty if it passed."""
        return [
            f"On the {name} distribution, {reason}."
            for name, verdict in self.verdicts.items()
            for reason in verdict.reasons
        ]

    @property
    def passed(self) -> bool:
        """Whether the gate holds on both distributions."""
        return not self.reasons


def paired_episodes(experiment: Experiment) -> dict[str, np.ndarray]:
    """The episode records of an evaluation, by distribution.

    A pair shares its start and goal, which make most of a return's variance. Its arms and its noise
    are drawn independently, as a real arm's would be.
    """
    task = experiment.loaded_task
    count = experiment.evaluate.episodes
    seed = experiment.evaluate.seed
    training = draw_confined(experiment, experiment.training_domain, count, seed)
    test = draw_episodes(task, experiment.test_domain, count, seed, SHIFT)
    for shared in task.scene_fields:
        test[shared] = training[shared]
    return {"training": training, "test": test}


def assess(experiment: Experiment, outcomes: dict[str, Outcome]) -> Transfer:
    """Judge the outcomes of `paired_episodes`."""
    gate = experiment.gate
    returns = {name: outcome.scores["return"] for name, outcome in outcomes.items()}
    return Transfer(
        outcomes=outcomes,
        verdicts={
            name: judge(experiment.loaded_task, gate, o.scores) for name, o in outcomes.items()
        },
        returns={name: estimate(values, gate.confidence) for name, values in returns.items()},
        gap=estimate(returns["test"] - returns["training"], gate.confidence),
    )

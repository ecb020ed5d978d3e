"""An arm's experiment in a study: trained as by `train`, and tested in the fast simulator."""

import numpy as np

from sim2arm.control.policy import Policy
from sim2arm.evaluation.analyses.grid import grid_cells, run_grid
from sim2arm.evaluation.rollouts.confinement import draw_confined
from sim2arm.evaluation.rollouts.episodes import EVALUATION, VALIDATION
from sim2arm.evaluation.rollouts.rollout import run_episodes
from sim2arm.evaluation.rollouts.trials import run_trials
from sim2arm.evaluation.transfer import paired_episodes
from sim2arm.learning.arm_problem import ArmProblem
from sim2arm.learning.learner import Learner
from sim2arm.learning.studies.problem import StudyProblem
from sim2arm.learning.studies.schema import ArmRunSettings


class ArmStudyProblem(ArmProblem, StudyProblem):
    """Its grid and its episodes are those of `evaluate`."""

    def __init__(self, settings: ArmRunSettings) -> None:
        super().__init__(settings.experiment)
        self._settings = settings

    def steps(self, learner: Learner) -> int:
        return learner.collector.steps

    def curve_returns(self, learner: Learner) -> np.ndarray:
        experiment = self._experiment
        cells = grid_cells(experiment, self._draw(self._settings.curve_episodes, VALIDATION))
        scores = run_trials(self._confined_policy(learner), experiment, cells)
        return scores["return"].mean(axis=-1).ravel()

    def test(self, learner: Learner) -> dict[str, np.ndarray]:
        experiment = self._experiment
        policy = self._confined_policy(learner)
        grid = run_grid(policy, experiment, self._draw(self._settings.episodes, EVALUATION))
        scores = grid.scores.reshape(-1, self._settings.episodes)
        arrays = {"grid": grid.values, "returns": scores["return"], "successes": scores["success"]}
        if learner.agent.balancer and grid.bdr_weights is not None:
            arrays["weights"] = grid.bdr_weights.ravel()
        for name, episodes in self._by_distribution().items():
            scores = run_episodes(policy, experiment, episodes, "batched")
            arrays[f"{name}_returns"] = scores["return"]
            arrays[f"{name}_successes"] = scores["success"]
        return arrays

    def _confined_policy(self, learner: Learner) -> Policy:
        return self.policy(learner).confined_to(self._experiment)

    def _draw(self, count: int, stream: int) -> np.ndarray:
        experiment = self._experiment
        seed = experiment.evaluate.seed
        return draw_confined(experiment, experiment.training_domain, count, seed, stream)

    def _by_distribution(self) -> dict[str, np.ndarray]:
        """Episode records that share their starts and goals."""
        pairs = paired_episodes(self._experiment)
        nominal = pairs["training"].copy()
        random = np.random.default_rng(0)  # the nominal domain is one arm, so any will do
        nominal["parameters"] = self._experiment.nominal_domain.sample(random, len(nominal))
        return {"nominal": nominal, **pairs}

"""One of the paper's tasks or a user's Gymnasium environment, over a study's grid of domains."""

from functools import partial

import numpy as np
import torch

from sim2arm.envs.contextual.episodes import Episodes, measure_scales
from sim2arm.envs.contextual.vector import ContextualEnv
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.learner import Learner
from sim2arm.learning.penalties import saturation_penalty
from sim2arm.learning.studies.problem import StudyProblem
from sim2arm.learning.studies.schema import ContextualRunSettings
from sim2arm.randomization.grid import Grid
from sim2arm.randomization.samplers import AdrSampler, RoundRobinSampler, UniformSampler

_TEST_BATCH = 500  # episodes
_TEST_SEED = 1
_CURVE_SEED = 2
_WEIGHT_BATCHES = 200


class ContextualProblem(StudyProblem):
    """Training draws from the same grid that the test covers."""

    def __init__(self, settings: ContextualRunSettings) -> None:
        self._settings = settings
        self._grid = Grid(settings.domains)
        self._scales, self._calibration_steps = measure_scales(settings, self._grid.domains)
        self._episodes = Episodes(
            settings, settings.train.environments, self._scales, settings.interface.training_steps
        )
        self.shapes = Shapes(
            state=self._episodes.state_size,
            history=self._episodes.history_size,
            context=len(settings.domains),
            action=self._episodes.action_size,
        )
        self.penalty = partial(saturation_penalty, settings.train)

    def uniform_sampler(self) -> UniformSampler:
        return RoundRobinSampler(self._grid.levels)

    def nominal_sampler(self) -> UniformSampler:
        return RoundRobinSampler(self._nominal_levels()[None])

    def adr_sampler(self) -> AdrSampler:
        settings = self._settings
        assert settings.adr_returns
        shape = np.array(self._grid.shape)
        count = settings.train.environments
        start = self._nominal_levels()
        return AdrSampler(start, shape > 1, count, *settings.adr_returns, step=1 / shape.max())

    def environment(self, sampler: UniformSampler) -> ContextualEnv:
        return ContextualEnv(self._episodes, self._grid, sampler)

    def steps(self, learner: Learner) -> int:
        """Each repeat of an action counts."""
        return self._calibration_steps + self._episodes.steps_taken

    def curve_returns(self, learner: Learner) -> np.ndarray:
        returns, _ = self._roll_out(learner, self._grid, self._settings.curve_episodes, _CURVE_SEED)
        return returns.mean(axis=1)

    def test(self, learner: Learner) -> dict[str, np.ndarray]:
        settings = self._settings
        returns, costs = self._roll_out(learner, self._grid, settings.episodes, _TEST_SEED)
        arrays = {"returns": returns, "costs": costs}
        if settings.unseen:
            unseen = Grid({name: settings.unseen[name] for name in settings.domains})
            returns, costs = self._roll_out(learner, unseen, settings.unseen_episodes, _TEST_SEED)
            arrays |= {"unseen_returns": returns, "unseen_costs": costs}
        if self._scales:
            arrays |= {f"scale.{name}": size for name, size in self._scales._asdict().items()}
        if learner.agent.balancer and len(learner.replay):
            arrays["weights"] = self._weights_by_domain(learner)
        return arrays

    def _nominal_levels(self) -> np.ndarray:
        """The centre (parameters,) of the nominal domain's cell."""
        nominal = [
            self._settings.nominal.get(name, values[len(values) // 2])
            for name, values in self._settings.domains.items()
        ]
        return self._grid.levels[(self._grid.domains == nominal).all(axis=1)][0]

    def _roll_out(self, learner: Learner, grid: Grid, episodes: int, seed: int) -> np.ndarray:
        """The returns and the costs (2, domains, episodes) of the deterministic policy."""
        domains = grid.domains.repeat(episodes, axis=0)
        batches = np.array_split(domains, -(-len(domains) // _TEST_BATCH))
        outcomes = [
            Episodes(self._settings, len(batch), self._scales).play(
                np.random.default_rng([seed, index]), batch, learner.agent.deterministic_actions
            )
            for index, batch in enumerate(batches)
        ]
        return np.concatenate(outcomes, axis=1).reshape(2, len(grid), episodes)

    def _weights_by_domain(self, learner: Learner) -> np.ndarray:
        """The mean weight (domains,) of transitions, in batches like training's last."""
        agent = learner.agent
        grid = self._grid
        cells = []
        weights = []
        with torch.no_grad():
            for _ in range(_WEIGHT_BATCHES):
                batch = learner.replay.sample(learner.settings.batch, agent.generator)
                weights += agent.bdr_weights(batch, agent.actor.embed(batch.observation)).tolist()
                cells += grid.cells_at((batch.context.numpy(force=True) + 1) / 2).tolist()
        counts = np.bincount(cells, minlength=len(grid))
        return np.bincount(cells, weights, len(grid)) / np.maximum(counts, 1)

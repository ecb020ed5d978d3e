"""One run of a study: train with the arm's learner, then test in every domain."""

import time
from collections.abc import Callable

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from sim2arm.control.network import layer_arrays
from sim2arm.envs.contextual.episodes import Episodes, measure_scales
from sim2arm.envs.contextual.vector import ContextualEnv
from sim2arm.errors import RunError
from sim2arm.learning.learner import Learner
from sim2arm.learning.networks import Shapes
from sim2arm.learning.studies.plan import Job
from sim2arm.learning.studies.run_file import Run
from sim2arm.learning.studies.schema import RunSettings
from sim2arm.randomization.grid import Grid
from sim2arm.randomization.samplers import AdrSampler, TurnSampler, UniformSampler

_SIDE_BY_SIDE = 500  # test episodes
# Every run meets the same test episodes, and the curve's are not among them.
_TEST_SEED = 1
_CURVE_SEED = 2
_WEIGHT_BATCHES = 200
_TRAINING_SHARE = 0.9  # of a run's progress; testing is the rest


def run_job(job: Job, on_progress: Callable[[float], None] = lambda share: None) -> Run:
    """Train and test on one core. Nothing is picked by a test: the last policy is the result."""
    started = time.thread_time()
    if job.code:
        job.code.run()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        training = GridTraining(job.settings)
        arrays = training.learn(on_progress) | training.test()
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise RunError("the task's returns or observations are not finite")
    return Run(job.settings, job.code_digest, training.steps, time.thread_time() - started, arrays)


class GridTraining:
    """A learner on the domains of `settings`."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings = settings
        self.grid = Grid(settings.domains)
        train = settings.train
        self.scales, self._measuring_steps = measure_scales(settings, self.grid.domains)
        self._episodes = episodes = Episodes(
            settings, train.environments, self.scales, settings.interface.training_steps
        )
        env = ContextualEnv(episodes, self.grid, _sampler(settings, self.grid))
        shapes = Shapes(
            episodes.state_size, episodes.history_size, len(settings.domains), episodes.action_size
        )
        self.learner = Learner(env, shapes, train, penalty=self._saturation)

    @property
    def steps(self) -> int:
        """Steps of the task that training has used, each repeat of an action counted."""
        return self._measuring_steps + self._episodes.steps_taken

    def learn(self, on_progress: Callable[[float], None]) -> dict[str, np.ndarray]:
        """Spend the budget; return the learning curve, BDR's weights and the actor."""
        settings = self.settings
        learner = self.learner
        budget = self.settings.train.updates
        steps: list[int] = []
        returns = []
        while learner.updates < budget:
            learner.run_round()
            on_progress(_TRAINING_SHARE * learner.updates / budget)
            if learner.updates * settings.curve_points >= (len(steps) + 1) * budget:
                steps.append(self.steps)
                outcome = self.play(self.grid, settings.curve_episodes, _CURVE_SEED)
                returns.append(outcome[0].mean(axis=1))
        if not learner.agent.actor_optimizer.vector.isfinite().all():
            raise RunError("training diverged: lower train.actor_rate and train.critic_rate")
        arrays = {"curve_steps": np.array(steps), "curve_returns": np.array(returns)}
        arrays |= layer_arrays(*learner.agent.actor.export())
        if self.scales:
            arrays |= {f"scale.{name}": size for name, size in self.scales._asdict().items()}
        if learner.agent.balancer and len(learner.replay):
            arrays["weights"] = self._weights_by_domain()
        return arrays

    def test(self) -> dict[str, np.ndarray]:
        """Returns and costs (domains, episodes), in the training domains and the unseen ones."""
        settings = self.settings
        arrays = {}
        arrays["returns"], arrays["costs"] = self.play(self.grid, settings.episodes, _TEST_SEED)
        if settings.unseen:
            unseen = Grid({name: settings.unseen[name] for name in settings.domains})
            outcome = self.play(unseen, settings.unseen_episodes, _TEST_SEED)
            arrays["unseen_returns"], arrays["unseen_costs"] = outcome
        return arrays

    def play(self, grid: Grid, repeats: int, seed: int) -> np.ndarray:
        """The returns and the costs (2, domains, repeats) of the policy without exploration."""
        domains = grid.domains.repeat(repeats, axis=0)
        parts = np.array_split(domains, -(-len(domains) // _SIDE_BY_SIDE))
        outcomes = [
            Episodes(self.settings, len(part), self.scales).play(
                np.random.default_rng([seed, index]), part, self.learner.agent.decide
            )
            for index, part in enumerate(parts)
        ]
        return np.concatenate(outcomes, axis=1).reshape(2, len(grid), repeats)

    def _saturation(self, _: torch.Tensor, output: torch.Tensor, updates: int) -> torch.Tensor:
        return self.settings.train.saturation_penalty * output.square().sum(dim=1)

    def _weights_by_domain(self) -> np.ndarray:
        """The mean weight of each domain's transitions, in batches like training's last."""
        agent = self.learner.agent
        cells = []
        weights = []
        with torch.no_grad():
            for _ in range(_WEIGHT_BATCHES):
                batch = self.learner.replay.sample(self.settings.train.batch, agent.generator)
                weights += agent.weigh(batch, agent.actor.embed(batch.observation)).tolist()
                cells += self.grid.cells_at((batch.context.numpy(force=True) + 1) / 2).tolist()
        counts = np.bincount(cells, minlength=len(self.grid))
        return np.bincount(cells, weights, len(self.grid)) / np.maximum(counts, 1)


def _sampler(settings: RunSettings, grid: Grid) -> UniformSampler:
    method = settings.train.method
    shape = np.array(grid.shape)
    nominal = [settings.nominal.get(name, v[len(v) // 2]) for name, v in settings.domains.items()]
    start = grid.levels[(grid.domains == nominal).all(axis=1)]
    if method == "adr" and settings.adr_returns:
        count = settings.train.environments
        step = 1 / shape.max()
        return AdrSampler(start[0], shape > 1, count, *settings.adr_returns, step=step)
    return TurnSampler(start if method == "none" else grid.levels)

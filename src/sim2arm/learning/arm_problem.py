"""An arm's experiment, as the trainer meets it."""

import math
from functools import partial

from sim2arm.control import observation
from sim2arm.control.network import NetworkPolicy
from sim2arm.envs.batch import DomainName
from sim2arm.envs.vector import ArmVectorEnv
from sim2arm.experiment import Experiment
from sim2arm.learning.agents.networks import Shapes
from sim2arm.learning.learner import Learner
from sim2arm.learning.penalties import arm_penalty
from sim2arm.learning.problem import Problem
from sim2arm.learning.warm_start import warm_start
from sim2arm.randomization.samplers import AdrSampler, UniformSampler

# ADR widens and narrows a range by the share of an episode that the tip spends on its goal.
_ADR_WIDEN = 0.1
_ADR_NARROW = 0.02


class ArmProblem(Problem):
    """The experiment's task in the fast simulator. `batch` holds the arms."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        settings = experiment.train
        task = experiment.loaded_task
        # Without randomization, the critics get no true parameters, since none varies.
        domain_name: DomainName = "nominal" if settings.method == "none" else "training"
        self._env = ArmVectorEnv(settings.environments, experiment, domain_name, roaming=task.roams)
        self.batch = self._env.batch
        if self.batch.roaming:
            self.batch.episode_steps = math.ceil(settings.episode_share * task.settings.steps)
        layout = task.settings.observation
        self.shapes = Shapes(
            state=observation.STATE_SIZES[layout],
            history=observation.history_size(task),
            context=int(self.batch.domain.varied.sum()),
            action=2,
            bypass=observation.bypass(task),
        )
        if layout in observation.HOLD_SLOTS:
            self.penalty = partial(arm_penalty, settings, layout)
        if settings.warm_start:
            self.critic_warm_up = settings.critic_warm_up

    def uniform_sampler(self) -> UniformSampler:
        return UniformSampler(self.batch.domain.dimensions, self._experiment.train.corner_share)

    def nominal_sampler(self) -> UniformSampler:
        return self.uniform_sampler()  # of the nominal domain, which is one arm

    def adr_sampler(self) -> AdrSampler:
        domain = self.batch.domain
        start = domain.nominal_levels()
        return AdrSampler(start, domain.varied, self.batch.count, _ADR_NARROW, _ADR_WIDEN)

    def environment(self, sampler: UniformSampler) -> ArmVectorEnv:
        self.batch.sampler = sampler
        return self._env

    def warm_start(self, learner: Learner) -> bool:
        updates = self._experiment.train.warm_start
        if updates:
            warm_start(learner, self.batch, updates)
        return updates > 0

    def policy(self, learner: Learner) -> NetworkPolicy:
        """The learner's actor as it is now."""
        return NetworkPolicy(self._experiment, *learner.agent.actor.export())

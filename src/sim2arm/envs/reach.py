"""The reach task on a batch of simulated arms: the logic behind both Gymnasium environments."""

from os import PathLike
from typing import Literal

import numpy as np
from gymnasium.spaces import Box

from sim2arm.arm.parameters import PARAMETER_COUNT
from sim2arm.control import observation
from sim2arm.control.observation import GOAL, TARGET
from sim2arm.envs.kernels import act_all, observe_rows, reward_all
from sim2arm.errors import InputError, unknown_name
from sim2arm.experiment import Experiment, load_experiment
from sim2arm.randomization.domain import Domain
from sim2arm.randomization.samplers import UniformSampler
from sim2arm.sim.engines import Engine, make_simulator
from sim2arm.sim.jit import as_records
from sim2arm.tasks.reward import shaping

ExperimentSource = Experiment | str | PathLike[str] | None
DomainName = Literal["training", "test", "nominal"]

# With `roaming`: how starts and goals differ from the task's, as they will on a robot.
_START_AT_GOAL = 0.3
_START_ANYWHERE = 0.1
_GOAL_ANYWHERE = 0.2
_GOAL_CHANGES = 8  # chances in an episode
_GOAL_CHANGE_PROBABILITY = 0.3
_MAX_OBSERVATION = 1e6


class ReachBatch:
    """`count` arms, their goals and their observers.

    With `roaming`, episodes also start wherever a goal can leave the arm, some goals lie outside
    the task's region, and goals change in mid-episode.
    """

    def __init__(
        self,
        source: ExperimentSource,
        count: int,
        engine: Engine,
        domain: DomainName,
        roaming: bool,
    ) -> None:
        experiment = source if isinstance(source, Experiment) else load_experiment(source)
        self.experiment, self.task, self.count = experiment, experiment.reach, count
        self.domain = _domain(experiment, domain)
        self.sampler = UniformSampler(PARAMETER_COUNT)
        self.roaming = roaming and experiment.task.goal is None
        self.simulator = make_simulator(experiment, engine, count, self.domain.max_delay)
        size = observation.observation_size(self.task)
        self.observation_space = Box(-_MAX_OBSERVATION, _MAX_OBSERVATION, (size,), np.float32)
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)

        self.goal = np.zeros((count, 3))
        self.torque = np.zeros((count, 2))
        self.distance = np.zeros(count)
        self.context = np.zeros((count, self.domain.varied.sum()), np.float32)
        self.goal_changed = np.zeros(count, bool)
        self.memory = np.zeros((count, observation.memory_size(self.task)))
        self._age = np.zeros(count, int)
        self._steps_on_goal = np.zeros(count, int)
        self._action_change = np.zeros(count)
        self._all = np.arange(count)
        self._tick = 0
        self._body = as_records(self.task.body)
        self._scale = as_records(observation.normaliser(self.task))
        self._shaping = as_records(shaping(self.task, experiment.train.reward))

    def empty_observations(self) -> np.ndarray:
        """An array (count, observation size) for `reset` to fill."""
        return np.empty((self.count, *self.observation_space.shape), np.float32)

    def reset(
        self,
        random: np.random.Generator,
        rows: np.ndarray,
        out: np.ndarray,
        position: np.ndarray | None = None,
        goal: np.ndarray | None = None,
    ) -> None:
        """Draw new dynamics, and starts and goals unless given, for `rows`; observe into `out`."""
        parameters = self.domain.quantile(self.sampler.draw(random, rows))
        seeds = random.integers(2**63, size=len(rows))
        position = self._draw_starts(random, len(rows)) if position is None else position
        self.simulator.reset(parameters, position, seeds, rows=rows)
        self.context[rows] = self.domain.standardize(parameters)
        self._age[rows] = self._steps_on_goal[rows] = 0
        self._aim(rows, self._draw_goals(random, len(rows)) if goal is None else goal)
        self._observe(rows, out, fresh=True)

    def step(
        self, random: np.random.Generator, action: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Apply actions (count, 2); return observations, rewards, terminated and truncated."""
        action = np.ascontiguousarray(action, float)
        if action.shape != (self.count, 2):
            raise InputError(
                f"an action has one value a joint, and this has the shape {action.shape}"
            )
        if not act_all(self._scale, action, self.memory, self.torque, self._action_change):
            raise InputError(f"the action is not finite: {action}")
        simulator, settings, reward = self.simulator, self.task.settings, np.empty(self.count)
        simulator.step(self.torque)
        reward_all(
            self._body,
            self._scale,
            self._shaping,
            settings.reward == "quadratic",
            simulator.parameters,
            simulator.state,
            self.memory,
            self.torque,
            self._action_change,
            self.distance,
            reward,
        )
        self._tick += 1
        self._age += 1
        self._steps_on_goal += self.distance <= self.task.tolerance
        terminated = self.distance <= (settings.stop_distance or -1.0)
        truncated = self._age >= self.task.steps
        self.goal_changed[:] = False
        if self.roaming and self._tick % max(1, self.task.steps // _GOAL_CHANGES) == 0:
            self.goal_changed[:] = ~truncated & (
                random.random(self.count) < _GOAL_CHANGE_PROBABILITY
            )
            rows = np.flatnonzero(self.goal_changed)
            self._aim(rows, self._draw_goals(random, len(rows)))
        out = self.empty_observations()
        self._observe(self._all, out, fresh=False)
        return out, reward, terminated, truncated

    def share_on_goal(self, rows: np.ndarray) -> np.ndarray:
        """The fraction of these episodes so far that the tip spent within the tolerance."""
        return self._steps_on_goal[rows] / np.maximum(self._age[rows], 1)

    def _draw_starts(self, random: np.random.Generator, count: int) -> np.ndarray:
        starts = self.task.sample_starts(random, count)
        if not self.roaming:
            return starts
        x, y, _ = self.task.arm.to_plane(self.task.sample_goals(random, count)).T
        at_goal = np.transpose(self.task.target_pose(x, y, *starts.T))
        choice = random.random((count, 1))
        starts = np.where(choice < _START_AT_GOAL, at_goal, starts)
        return np.where(choice > 1 - _START_ANYWHERE, self.task.sample_poses(random, count), starts)

    def _draw_goals(self, random: np.random.Generator, count: int) -> np.ndarray:
        goals = self.task.sample_goals(random, count)
        if self.roaming:
            anywhere = self.task.tip(self.task.sample_poses(random, count))
            chosen = (random.random(count) < _GOAL_ANYWHERE) & self.task.can_hold(anywhere)
            goals[chosen] = anywhere[chosen]
        return goals

    def _aim(self, rows: np.ndarray, goal: np.ndarray) -> None:
        self.goal[rows] = goal
        x, y, _ = self.task.arm.to_plane(self.goal[rows]).T
        target = self.task.target_pose(x, y, *self.simulator.measured[rows, :2].T)
        self.memory[rows, TARGET], self.memory[rows, TARGET + 1] = target
        self.memory[rows, GOAL], self.memory[rows, GOAL + 1] = x, y

    def _observe(self, rows: np.ndarray, out: np.ndarray, fresh: bool) -> None:
        lab, measured = self.task.settings.observation == "lab", self.simulator.measured
        observe_rows(self._body, self._scale, lab, fresh, rows, measured, self.memory, out)


def _domain(experiment: Experiment, name: DomainName) -> Domain:
    domains = {
        "training": experiment.training_domain,
        "test": experiment.test_domain,
        "nominal": experiment.nominal_domain,
    }
    if name not in domains:
        raise InputError(unknown_name("domain", name, domains))
    return domains[name]

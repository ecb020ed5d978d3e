"""The task on a batch of simulated arms: the logic behind both Gymnasium environments."""

import numpy as np
from gymnasium.spaces import Box

from sim2arm.control import observation
from sim2arm.control.adaptation.adapter import BatchAdapter
from sim2arm.control.adaptation.estimation.prior import model_for_agent
from sim2arm.control.adaptation.limits import limits_for
from sim2arm.control.policy import Policy
from sim2arm.envs.experiments import ExperimentSource, environment_experiment
from sim2arm.envs.goals import BatchGoals
from sim2arm.envs.kernels import act_all, observe_rows, reward_all
from sim2arm.errors import InputError
from sim2arm.experiment.schema import DomainName
from sim2arm.randomization.samplers import UniformSampler
from sim2arm.sim.engines import Engine, make_simulator
from sim2arm.sim.jit import as_records
from sim2arm.tasks.episode import EpisodeLoop
from sim2arm.tasks.reward import Reward, Step, read_only, shaping
from sim2arm.tasks.roaming import roaming_starts
from sim2arm.tasks.task import Task

__all__ = ["ArmBatch", "DomainName", "ExperimentSource"]


class ArmBatch:
    """`count` arms, their goals and their observers.

    With `roaming`, episodes also start wherever a goal can leave the arm, some goals lie outside
    the task's region, and goals change in mid-episode. Any gripper's payload then comes and goes
    at random.

    Version 0 of the environments has neither the estimator nor the limit filter. A `kind` replaces
    the experiment's task, and names the default experiment.
    """

    def __init__(
        self,
        source: ExperimentSource,
        count: int,
        engine: Engine,
        domain: DomainName,
        roaming: bool,
        version: int = 1,
        kind: str | None = None,
    ) -> None:
        experiment = environment_experiment(source, version, kind)
        self.experiment = experiment
        self.task = experiment.loaded_task
        self.count = count
        self.domain = experiment.domain(domain)
        self.sampler = UniformSampler(self.domain.dimensions)
        self.roaming = roaming and self.task.has_many_goals
        self.simulator = make_simulator(experiment, engine, count, self.domain.max_delay)
        size = observation.observation_size(self.task)
        bound = observation.MAX_VALUE
        self.observation_space = Box(-bound, bound, (size,), np.float32)
        self.action_space = Box(-1.0, 1.0, (2,), np.float32)

        self.torque = np.zeros((count, 2))
        self.distance = np.zeros(count)
        self.context = np.zeros((count, self.domain.varied.sum()), np.float32)
        self.memory = np.zeros((count, observation.memory_size(self.task)))
        self.loop = EpisodeLoop(self.task, self.simulator, plain_goals=self.roaming)
        deployed = experiment if version else None
        self.goals = BatchGoals(self.loop, self.memory, self.roaming, deployed)
        self.goal_changed = self.goals.changed
        self.episode_steps = self.task.steps
        self._age = np.zeros(count, int)
        self._steps_on_goal = np.zeros(count, int)
        self._action_change = np.zeros(count)
        self._all = np.arange(count)
        self._body = as_records(self.task.body)
        self._normaliser = observation.normaliser(self.task)
        self._scale = as_records(self._normaliser)
        weights = shaping(self.task, experiment.train.reward)
        self._shaping = as_records(weights)
        self._layout = self.task.settings.observation
        self.adapter = None
        if version:
            model = model_for_agent(experiment)
            self.adapter = BatchAdapter(model, limits_for(experiment), Policy.adaptive_gains, count)
        self._reward = Reward(experiment.train.reward)
        has_terms = bool(experiment.train.reward.terms)
        self._has_own_reward = has_terms or type(self.task).reward is not Task.reward
        is_shaped = experiment.task.reward == "shaped"
        self._reward_span = is_shaped * (weights.hold + weights.approach + 2 * weights.distance)

    def empty_observations(self) -> np.ndarray:
        """An array (count, observation size) for `reset` to fill."""
        return np.empty((self.count, *self.observation_space.shape), np.float32)

    def reset(
        self, random: np.random.Generator, rows: np.ndarray, out: np.ndarray, **fixed: np.ndarray
    ) -> None:
        """Draw new episodes for `rows`, and observe into `out`.

        `fixed` may give their `position`, and any waypoint by its name.
        """
        count = len(rows)
        episodes = np.zeros(count, self.task.episode_dtype)
        episodes["parameters"] = self.domain.quantile(self.sampler.draw(random, rows))
        episodes["seed"] = random.integers(2**63, size=count)
        if "position" in fixed:
            episodes["start"] = fixed["position"]
        elif self.roaming:
            episodes["start"] = roaming_starts(self.task, random, count, self.goals.box)
        else:
            episodes["start"] = self.task.sample_starts(random, count)
        gripping = self.goals.draw_gripping(random, count)
        points = self.goals.draw(random, count, fixed)
        for index, name in enumerate(self.task.waypoints):
            episodes[name] = points[:, min(index, points.shape[1] - 1)]
        self.task.draw(random, episodes)
        self.loop.reset(rows, episodes, gripping)
        self._describe(rows)
        self._age[rows] = self._steps_on_goal[rows] = 0
        self.goals.begin(rows, points)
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
        self._act(action)
        simulator = self.simulator
        settings = self.task.settings
        reward = np.empty(self.count)
        self.loop.step(self.torque)
        reward_all(
            self._body,
            self._scale,
            self._shaping,
            settings.reward == "quadratic",
            simulator.parameters,
            simulator.state,
            self.goals.planar,
            self.memory,
            self.torque,
            self._action_change,
            self.distance,
            reward,
        )
        if self._has_own_reward:
            arrays = map(read_only, (reward, self.distance, self.torque, self._action_change))
            reward = self._reward(Step(self.loop, self._reward_span, *arrays))
        self._age += 1
        self._steps_on_goal += self.distance <= self.task.tolerance
        terminated = self.distance <= (settings.stop_distance or -1.0)
        truncated = self._age >= self.episode_steps
        if len(regripped := self.goals.step(random, truncated)):
            self._describe(regripped)
        out = self.empty_observations()
        self._observe(self._all, out, fresh=False)
        return out, reward, terminated, truncated

    def share_on_goal(self, rows: np.ndarray) -> np.ndarray:
        """The fraction of these episodes so far that the tip spent within the tolerance."""
        return self._steps_on_goal[rows] / np.maximum(self._age[rows], 1)

    def classical_actions(self) -> np.ndarray:
        """What adaptive computed torque would do now, as actions (count, 2)."""
        assert self.adapter
        torque = np.array(self.adapter.steer())
        if self.task.settings.observes_estimate:
            holding = self.adapter.state["holding"].T
        else:
            holding = np.array(observation.nominal_holding(self.memory.T))
        return ((torque - holding).T / self.task.torque_scale).clip(-1.0, 1.0)

    def _act(self, action: np.ndarray) -> None:
        if not act_all(self._scale, action, self.memory, self.torque, self._action_change):
            raise InputError(f"the action is not finite: {action}")
        if self.adapter is None:
            return
        wanted = self.torque[:, 0], self.torque[:, 1]
        if self.task.settings.observes_estimate:
            wanted = self.adapter.act((action[:, 0], action[:, 1]))
        sent = self.adapter.send(wanted)
        self.torque[:, 0], self.torque[:, 1] = sent
        if not self.task.settings.observes_estimate:
            observation.note_sent(self._normaliser, self.memory.T, *sent)

    def _describe(self, rows: np.ndarray) -> None:
        # An empty gripper may lie below the payload's range.
        self.context[rows] = self.domain.standardize(self.simulator.parameters[rows]).clip(-1, 1)

    def _observe(self, rows: np.ndarray, out: np.ndarray, fresh: bool) -> None:
        measured = self.simulator.measured
        adapter = self.adapter
        target = self.memory[:, observation.TARGET : observation.TARGET + 2]
        if adapter and fresh:
            adapter.restart(rows, measured[rows], target[rows])
        elif adapter:
            adapter.read(tuple(measured.T), (target[:, 0], target[:, 1]))
        if adapter is None or not self.task.settings.observes_estimate:
            lab = self._layout == "lab"
            observe_rows(self._body, self._scale, lab, fresh, rows, measured, self.memory, out)
        elif fresh:
            self.memory[rows, observation.ACTION : observation.ACTION + 2] = 0.0
            out[rows] = adapter.state["observation"][rows, : out.shape[1]]
        else:
            out[:] = adapter.observe()

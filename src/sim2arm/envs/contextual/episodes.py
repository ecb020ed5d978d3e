"""A batch of episodes of a contextual task, as an agent sees and steers them."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from sim2arm.envs.contextual.gymnasium_systems import GymnasiumSystems
from sim2arm.envs.contextual.settings import SHIPPED_PARAMETERS, TaskSettings
from sim2arm.envs.contextual.systems import Systems
from sim2arm.errors import InputError

_FULL_ACTION = 0.9  # on a curve, full effort comes before tanh saturates
_FINE_CHANGE = 0.1  # of the usual change: larger ones are scaled logarithmically
_CHANGE_SPAN = 3.0


def make_systems(settings: TaskSettings, count: int) -> Systems:
    """`count` copies of the task. Only the walker's module needs MuJoCo."""
    if settings.task not in SHIPPED_PARAMETERS:
        example = {name: values[0] for name, values in settings.domains.items()}
        return GymnasiumSystems(settings.task, example, count)
    module = import_module(f"sim2arm.envs.contextual.{settings.task}")
    return getattr(module, settings.task.title())(count)


class Scales(NamedTuple):
    """The usual size of each observation, and of its change over a decision."""

    observation: np.ndarray
    change: np.ndarray


class Episodes:
    """`count` episodes side by side. An agent's observation is a state followed by a history.

    `returns` and `costs` are the task's own, summed from each episode's start to its end.
    """

    def __init__(
        self, settings: TaskSettings, count: int, scales: Scales | None, steps: int | None = None
    ) -> None:
        self.interface = settings.interface
        self.systems = make_systems(settings, count)
        self.state_size = self.systems.observation_size
        self.action_size = self.systems.action_size
        self._entry_size = self.state_size + self.action_size
        self.history_size = self.interface.history * self._entry_size
        self.steps = min(steps or self.systems.episode_steps, self.systems.episode_steps)
        self._scales = scales
        self._action_scale = np.array(self.interface.action_scale or 1.0)
        if self._action_scale.shape not in ((), (self.action_size,)):
            raise InputError(
                f"interface.action_scale needs {self.action_size} values, one an action"
            )
        self._columns = [list(settings.domains).index(n) for n in self.systems.parameter_names]
        self.raw_observations = np.zeros((count, self.state_size))
        self._history = np.zeros((count, self.history_size), np.float32)
        self.age = np.zeros(count, int)  # in the task's steps
        self.returns = np.zeros(count)
        self.costs = np.zeros(count)
        self.steps_taken = 0

    @property
    def ended(self) -> np.ndarray:
        """Which episodes are over, for any reason."""
        return self.systems.terminated | self.systems.truncated | (self.age >= self.steps)

    def start(self, random: np.random.Generator, rows: np.ndarray, domains: np.ndarray) -> None:
        """Begin `rows` anew, in `domains` (len(rows), parameters as the settings order them)."""
        self.systems.parameters[rows] = domains[:, self._columns]
        self.systems.start(random, rows)
        self.raw_observations[rows] = self.systems.observe()[rows]
        for array in (self._history, self.age, self.returns, self.costs):
            array[rows] = 0

    def step(self, random: np.random.Generator, actions: np.ndarray) -> np.ndarray:
        """Take one decision (count, actions in [-1, 1]), and return the training rewards."""
        interface = self.interface
        efforts = np.asarray(actions, float)
        if curve := interface.action_curve:
            efforts = np.sinh(curve * efforts) / np.sinh(curve * _FULL_ACTION)
        efforts = efforts.clip(-1, 1) * self._action_scale
        training_rewards = np.zeros(len(efforts))
        for _ in range(interface.action_repeat):
            active = ~self.ended
            rewards, costs = self.systems.step(random, efforts)
            self.returns += active * rewards
            self.costs += active * costs
            training_rewards += active * (rewards - interface.cost_weight * costs)
            self.age += active
            self.steps_taken += int(np.count_nonzero(active))
        previous = self.raw_observations
        self.raw_observations = self.systems.observe()
        if self.history_size:
            self._push_history(previous, actions)
        return interface.reward_scale * training_rewards

    def observe(self) -> np.ndarray:
        """The agent's observations, (count, state_size + history_size)."""
        state = (
            self.raw_observations / self._scales.observation
            if self._scales
            else self.raw_observations
        )
        return np.concatenate([state, self._history], axis=1, dtype=np.float32)

    def play(
        self,
        random: np.random.Generator,
        domains: np.ndarray,
        policy: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """The return and the cost (2, count) of one whole episode in each of `domains`."""
        self.start(random, np.arange(len(domains)), domains)
        while not self.ended.all():
            self.step(random, policy(self.observe()))
        return np.array([self.returns, self.costs])

    def _push_history(self, previous: np.ndarray, actions: np.ndarray) -> None:
        entry = previous
        if self._scales:
            change = (self.raw_observations - previous) / (_FINE_CHANGE * self._scales.change)
            entry = np.arcsinh(change, dtype=np.float32) / _CHANGE_SPAN
        self._history = np.concatenate(
            [entry, actions, self._history[:, : -self._entry_size]], axis=1, dtype=np.float32
        )


def measure_scales(settings: TaskSettings, domains: np.ndarray) -> tuple[Scales | None, int]:
    """The scales under random actions in `domains`, unless features are raw; and the steps used."""
    if settings.interface.features == "raw":
        return None, 0
    random = np.random.default_rng(0)
    count = max(len(domains), 16)
    episodes = Episodes(settings, count, None)
    episodes.start(random, np.arange(count), np.resize(domains, (count, domains.shape[1])))
    observations: list[np.ndarray] = []
    changes: list[np.ndarray] = []
    while len(changes) < 100 and (active := ~episodes.ended).any():
        previous = episodes.raw_observations
        episodes.step(random, random.uniform(-1, 1, (count, episodes.action_size)))
        observations.append(episodes.raw_observations[active])
        changes.append((episodes.raw_observations - previous)[active])
    sizes = (np.sqrt(np.square(np.concatenate(s)).mean(axis=0)) for s in (observations, changes))
    return Scales(*(np.where(size > 1e-9, size, 1.0) for size in sizes)), episodes.steps_taken

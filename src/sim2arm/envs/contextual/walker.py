"""dm_control's walker-walk, with gravity and friction to choose."""

import numpy as np

from sim2arm.envs.contextual.systems import Systems
from sim2arm.envs.contextual.walker_model import walker_links
from sim2arm.envs.contextual.walker_physics import LINKS, advance
from sim2arm.envs.contextual.walker_solver import COORDINATES

_STANDING_HEIGHT = 1.2  # m
_WALKING_SPEED = 1.0  # m/s


class Walker(Systems):
    """A planar biped under `gravity` m/s^2, with every sliding friction times `friction`."""

    parameter_names = ("gravity", "friction")
    observation_size = 2 * LINKS + 1 + COORDINATES
    action_size = LINKS - 1
    episode_steps = 1000

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._links = walker_links()
        self.states = np.zeros((count, 3, COORDINATES))  # MuJoCo's qpos, qvel and qacc

    def start(self, random: np.random.Generator, rows: np.ndarray) -> None:
        low, high = self._links["range"].clip(-np.pi, np.pi).T
        self.states[rows] = 0
        self.states[rows, 0, 2:] = random.uniform(low, high, (len(rows), LINKS))

    def step(self, random: np.random.Generator, actions: np.ndarray) -> tuple[np.ndarray, float]:
        speeds = advance(self._links, self.states, actions, self.parameters)
        crouch = np.maximum(1 - self._height() / _STANDING_HEIGHT, 0)
        standing = 0.1 ** ((2 * crouch) ** 2)
        upright = (1 + np.cos(self.states[:, 0, 2])) / 2
        moving = np.clip(speeds / _WALKING_SPEED, 0, 1)
        return (3 * standing + upright) / 4 * (5 * moving + 1) / 6, 0.0

    def observe(self) -> np.ndarray:
        """The cosine and sine of each link's pitch, the torso's height, and the velocities."""
        pitches = self.states[:, 0, 2:] * self._links["sign"]
        for link in range(1, LINKS):
            pitches[:, link] += pitches[:, self._links["parent"][link]]
        turns = np.stack([np.cos(pitches), np.sin(pitches)], axis=2).reshape(self.count, -1)
        return np.column_stack([turns, self._height(), self.states[:, 1]])

    def _height(self) -> np.ndarray:
        return self._links["hinge"][0, 1] + self.states[:, 0, 0]

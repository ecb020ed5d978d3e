"""Gymnasium's Pendulum-v1, with the mass, length and starts of the CARL benchmark."""

import numpy as np

from sim2arm.envs.contextual.systems import Systems

MAX_TORQUE = 2.0  # N m
_GRAVITY = 10.0
_PERIOD = 0.05
_MAX_SPEED = 8.0


class Pendulum(Systems):
    """A rod of `mass` kg and `length` m, to swing up. Its angle is 0 when upright."""

    parameter_names = ("mass", "length")
    observation_size = 3
    action_size = 1
    episode_steps = 200

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.angle = np.zeros(count)
        self.speed = np.zeros(count)

    def start(self, random: np.random.Generator, rows: np.ndarray) -> None:
        self.angle[rows] = random.uniform(0, np.pi, len(rows))
        self.speed[rows] = random.uniform(0, 1, len(rows))

    def step(self, random: np.random.Generator, actions: np.ndarray) -> tuple[np.ndarray, float]:
        mass, length = self.parameters.T
        torque = MAX_TORQUE * actions[:, 0]
        wrapped_angle = (self.angle + np.pi) % (2 * np.pi) - np.pi
        rewards = -(wrapped_angle**2 + 0.1 * self.speed**2 + 0.001 * torque**2)
        gravity_acceleration = 3 * _GRAVITY / (2 * length) * np.sin(self.angle)
        acceleration = gravity_acceleration + 3.0 / (mass * length**2) * torque
        self.speed = np.clip(self.speed + acceleration * _PERIOD, -_MAX_SPEED, _MAX_SPEED)
        self.angle = self.angle + self.speed * _PERIOD
        return rewards, 0.0

    def observe(self) -> np.ndarray:
        return np.array([np.cos(self.angle), np.sin(self.angle), self.speed]).T

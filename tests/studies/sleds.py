"""A user's own environment, which can also be told to fail."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np


class Sled(gymnasium.Env):
    """Push it to 0. A negative `gain` reverses the push, so a policy has to find out."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gymnasium.spaces.Box(0.0, 10.0, (1,), np.float64)

    def __init__(self, gain, trouble=0.0):
        self.gain, self.trouble = gain, trouble

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.uniform(-1, 1, 1)
        return self.place, {}

    def step(self, action):
        if self.trouble == 1:
            raise ZeroDivisionError("<b>the sled broke</b>")
        if self.trouble == 2:
            os._exit(77)
        if self.trouble == 3:  # it says that it has begun, and waits for as long as it is told to
            gate = Path(os.environ["SLED_GATE"])
            while gate.exists():
                gate.with_name(f"waiting-{os.getpid()}").touch()
                time.sleep(0.02)
        self.place = self.place + self.gain * (action - 5) / 10
        distance = float(abs(self.place[0]))
        return self.place, -distance, distance > 3, False, {"cost": float(distance > 1)}


gymnasium.register("Sled-v0", Sled, max_episode_steps=20)
